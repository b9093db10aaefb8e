use sdk_early as sdk;

mod probe;

fn main() -> Result<(), sdk::phi::Error> {
    probe::extension().run()
}
