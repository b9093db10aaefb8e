use sdk::phi::{FunctionSpec, Model, ModelEvent, ToolCallSpec, Usage};
use sdk_recent as sdk;

mod probe;

/// A model that has the prompt shouted, in two fragments, and then reports the result.
fn parrot() -> Model {
    Model::served("parrot", |request, emit| {
        let last = request.messages.last().ok_or("no messages")?;
        if last.role == "tool" {
            return emit(ModelEvent {
                content: format!("{} (think: {})", last.content, request.think),
                usage: Some(Usage { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10, ..Default::default() }),
                ..Default::default()
            });
        }
        for (name, arguments) in [("shout", "{\"text\":".to_string()), ("", format!("{:?}}}", last.content))] {
            let function = FunctionSpec { name: name.into(), arguments };
            emit(ModelEvent { tool_calls: vec![ToolCallSpec { function, ..Default::default() }], ..Default::default() })?;
        }
        Ok(())
    })
    .think_enabled(true)
    .think_level("high")
}

fn main() -> Result<(), sdk::phi::Error> {
    let mut extension = probe::extension();
    extension.register_model(parrot());
    extension.run()
}
