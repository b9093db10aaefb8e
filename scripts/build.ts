import { rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import packageJson from "../package.json";
import { messageOf } from "../src/util/errors.ts";
import { thirdPartyNotices } from "./release/notices.ts";
import { hostTarget, installTarget, TARGETS } from "./release/targets.ts";

const USAGE = `Usage: bun run build [--verbose] [--all | TARGET... | --types]

With no target, builds dist/phi for this machine. With targets, fills dist/release with their binaries, checksums and
third-party notices. Targets: ${Object.keys(TARGETS).join(", ")}.

  --types    Write the library's declarations to dist/types
  --verbose  Show the compiler's notes`;

const ROOT = join(import.meta.dir, "..");
const RELEASE = join(ROOT, "dist/release");

const FLAGS = [
  "--compile",
  "--minify",
  "--format=esm",
  "--splitting",
  // Otherwise a checkout's .env and bunfig.toml would be loaded, and its code run, before phi starts.
  "--no-compile-autoload-dotenv",
  "--no-compile-autoload-bunfig",
];

// Extensions written in TypeScript run on the binary's own runtime, which must load them and the packages they import.
const NATIVE = ["--aot", "--aot-allow-code-from-disk"];
const BYTECODE = ["--bytecode", "--compile-autoload-package-json"];

async function compile(flags: string[], modules?: string): Promise<void> {
  await $`${process.execPath} build ${FLAGS} ${flags} src/fronts/cli/main.ts`
    .cwd(ROOT)
    .env({ ...process.env, NODE_PATH: modules })
    .quiet(!options.verbose);
}

/** Returns the files that the binary was made from. */
async function buildTarget(name: string): Promise<string[]> {
  const target = TARGETS[name]!;
  const folder = join(ROOT, ".cache/targets", name);
  const metafile = join(folder, "bundle.json");
  const outputs = [`--outfile=${RELEASE}/phi-${name}`, `--metafile=${metafile}`];
  // --aot cannot compile for another system.
  const native = name === hostTarget();
  if (native) await compile([...NATIVE, ...outputs]);
  else {
    const modules = await installTarget(target, folder);
    const runtime = join(modules, target.runtime, "bin/bun");
    await compile([...BYTECODE, `--target=bun-${name}`, `--compile-executable-path=${runtime}`, ...outputs], modules);
  }
  console.log(`dist/release/phi-${name} (${native ? "machine code" : "bytecode"})`);
  const bundle = (await Bun.file(metafile).json()) as Bun.BuildMetafile;
  return Object.values(bundle.outputs).flatMap(({ inputs }) => Object.keys(inputs));
}

async function buildRelease(names: string[]): Promise<void> {
  const unknown = names.find((name) => !Object.hasOwn(TARGETS, name));
  if (unknown) throw new Error(`Unknown target ${unknown}.\n\n${USAGE}`);
  rmSync(RELEASE, { recursive: true, force: true });
  const inputs: string[] = [];
  for (const name of names) inputs.push(...(await buildTarget(name)));
  await Bun.write(join(RELEASE, "THIRD-PARTY-NOTICES.txt"), thirdPartyNotices(ROOT, inputs));

  let sums = "";
  for (const file of [...names.map((name) => `phi-${name}`), "THIRD-PARTY-NOTICES.txt"]) {
    sums += `${Bun.SHA256.hash(await Bun.file(join(RELEASE, file)).bytes(), "hex")}  ${file}\n`;
  }
  await Bun.write(join(RELEASE, "SHA256SUMS"), sums);
}

/** The package runs from its sources. With these, a user's compiler need not check them under the user's options. */
async function buildTypes(): Promise<void> {
  const entries = Object.values(packageJson.exports).flatMap((entry) =>
    typeof entry === "string" ? [] : entry.default,
  );
  rmSync(join(ROOT, "dist/types"), { recursive: true, force: true });
  await $`${process.execPath} build --dts --target=bun --packages=external --root=. --outdir=dist/types ${entries}`
    .cwd(ROOT)
    .quiet(!options.verbose);
}

const flag = { type: "boolean" } as const;
const { values: options, positionals } = parseArgs({
  options: { all: flag, types: flag, verbose: flag, help: flag },
  allowPositionals: true,
});

try {
  if (options.help) console.log(USAGE);
  else if (options.types) await buildTypes();
  else if (options.all || positionals.length > 0) await buildRelease(options.all ? Object.keys(TARGETS) : positionals);
  else await compile([...NATIVE, "--outfile=dist/phi"]);
} catch (error) {
  console.error(error instanceof $.ShellError ? error.stderr.toString() : messageOf(error));
  process.exitCode = 1;
}
