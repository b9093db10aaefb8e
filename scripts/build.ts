import { appendFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import packageJson from "../package.json";
import { messageOf } from "../src/util/errors.ts";
import { thirdPartyNotices } from "./release/notices.ts";
import { sourceHash } from "./release/source-hash.ts";
import { hostTarget, installTarget, TARGETS } from "./release/targets.ts";

const USAGE = `Usage: bun run build [--verbose] [--all | TARGET... | --types | --order]

With no target, builds dist/phi for this machine, unless it is up to date. With targets, fills dist/release with their binaries, checksums and
third-party notices. Targets: ${Object.keys(TARGETS).join(", ")}.

  --types    Write the library's declarations to dist/types
  --order    Record anew which code a start runs, by which the binary is laid out
  --verbose  Show the compiler's notes; always builds`;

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
const AOT = ["--aot", "--aot-allow-code-from-disk"];
/** The code that a start runs. Laid out together, it takes fewer pages of memory. One that is out of date only helps less. */
const START_ORDER = join(ROOT, "scripts/release/start.order");
const NATIVE = [...AOT, `--aot-order=${START_ORDER}`];
const BYTECODE = ["--bytecode", "--compile-autoload-package-json"];

async function compile(flags: string[], modules?: string): Promise<void> {
  await $`${process.execPath} build ${FLAGS} ${flags} src/fronts/cli/main.ts`
    .cwd(ROOT)
    .env({ ...process.env, NODE_PATH: modules })
    .quiet(!options.verbose);
}

/** The compiler prints nothing for a good while, so a terminal gets a count of the seconds, and a log a dot for each. */
async function withProgress(label: string, work: () => Promise<void>): Promise<void> {
  const started = performance.now();
  const seconds = (): number => Math.round((performance.now() - started) / 1000);
  const write = (text: string): void => void process.stderr.write(text);
  const live = process.stderr.isTTY;
  write(`${label} `);
  using _ticks = setInterval(() => write(live ? `\r${label} ${seconds()}s ` : "."), 1000);
  await work().finally(() => write(live ? `\r${label} ${seconds()}s\n` : ` ${seconds()}s\n`));
}

async function recordStart(): Promise<void> {
  const [{ modelServer, say }, { project }] = await Promise.all([
    import("../test/support/model-server/index.ts"),
    import("../test/support/phi.ts"),
  ]);
  await using server = modelServer([say("Done.")]);
  using box = project({}, { ...server.env(), BUN_AOT_ORDER_OUT: START_ORDER });
  const binary = box.home.path("phi");
  await withProgress("Recording a start", () => compile([...AOT, "--aot-record-order", `--outfile=${binary}`]));
  await $`${binary} run --json go`.cwd(box.dir).env(box.env).quiet();
}

/** Does nothing if dist/phi is what the last build made of the same sources. */
async function buildHere(): Promise<void> {
  const [binary, stampFile] = [join(ROOT, "dist/phi"), Bun.file(join(ROOT, ".cache/build-stamp"))];
  const sources = sourceHash(ROOT);
  const stamp = (): string => `${sources} ${statSync(binary, { throwIfNoEntry: false })?.mtimeMs}`;
  if (!options.verbose && (await stampFile.text().catch(() => "")) === stamp()) {
    return void process.stderr.write("dist/phi is up to date.\n");
  }
  await withProgress("Compiling dist/phi to machine code", () => compile([...NATIVE, "--outfile=dist/phi"]));
  await Bun.write(stampFile, stamp());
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
  await Bun.write(join(RELEASE, "LICENSE"), Bun.file(join(ROOT, "LICENSE")));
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
  // Each feature adds its settings to the options of `runJob`, and declarations keep no trace of an `import()`.
  const features = new Bun.Glob("features/*/index.d.ts").scanSync(join(ROOT, "dist/types/src"));
  const imports = Array.from(features, (file) => `import "./${file.replace(/\.d\.ts$/, ".js")}";\n`);
  appendFileSync(join(ROOT, "dist/types/src/index.d.ts"), imports.sort().join(""));
}

const flag = { type: "boolean" } as const;
const { values: options, positionals } = parseArgs({
  options: { all: flag, types: flag, order: flag, verbose: flag, help: flag },
  allowPositionals: true,
});

try {
  if (options.help) console.log(USAGE);
  else if (options.order) await recordStart();
  else if (options.types) await buildTypes();
  else if (options.all || positionals.length > 0) await buildRelease(options.all ? Object.keys(TARGETS) : positionals);
  else await buildHere();
} catch (error) {
  console.error(error instanceof $.ShellError ? error.stderr.toString() : messageOf(error));
  process.exitCode = 1;
}
