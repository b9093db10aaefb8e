import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  type WriteFileOptions,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder that holds `files` (path → content). Declare it with `using`, which removes it. */
export function scratch(files: Record<string, string | Uint8Array> = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "phi-test-")));
  const path = (...parts: string[]) => join(dir, ...parts);
  const write = (name: string, content: string | Uint8Array, options?: WriteFileOptions) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content, options);
    return path(name);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return {
    dir,
    path,
    write,
    read: (name: string) => readFileSync(path(name), "utf8"),
    [Symbol.dispose]: () => rmSync(dir, { recursive: true, force: true }),
  };
}
