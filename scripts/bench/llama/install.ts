import { join } from "node:path";
import { installed } from "../install.ts";

export const MODEL = "SmolLM3-3B";
const SOURCE_VERSION = "0.3.38";

function python(): string {
  const create = 'python3 -m venv "$0" && "$0/bin/pip" install --quiet gguf==0.19.0 huggingface_hub';
  return join(
    installed("gguf-0.19.0", (dir) => ["sh", "-c", create, dir]),
    "bin/python",
  );
}

/** The first call takes about eight minutes of CPU time to compile, and needs CMake and a C++ compiler. */
export function serverProgram(): string {
  const build = join(import.meta.dir, "build.sh");
  const folder = installed(`llama-cpp-${SOURCE_VERSION}`, (dir) => ["bash", build, python(), SOURCE_VERSION, dir]);
  return join(folder, "llama-server");
}

/** The first call downloads 6.2 GB. */
export function weights(): string {
  const convert = join(import.meta.dir, "convert.py");
  const file = (dir: string): string => join(dir, "model.gguf");
  return file(installed(`${MODEL}-bf16`, (dir) => [python(), convert, `HuggingFaceTB/${MODEL}`, file(dir)]));
}
