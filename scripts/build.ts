import { join } from "node:path";
import { $ } from "bun";

const root = join(import.meta.dir, "..");

const FLAGS = [
  "--compile",
  "--minify",
  "--aot",
  // Extensions written in TypeScript run on the binary's own runtime.
  "--aot-allow-code-from-disk",
  "--format=esm",
  "--splitting",
  // Otherwise a checkout's .env and bunfig.toml would be loaded, and its code run, before phi starts.
  "--no-compile-autoload-dotenv",
  "--no-compile-autoload-bunfig",
];

await $`${process.execPath} build ${FLAGS} src/cli/main.ts --outfile dist/phi`.cwd(root);
