import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder that holds `files` (path → content). Declare it with `using`, which removes it. */
export function scratch(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "phi-test-")));
  const path = (...parts) => join(dir, ...parts);
  const write = (name, content, options?) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), content, options);
    return path(name);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  return {
    dir,
    path,
    write,
    read: (name) => readFileSync(path(name), "utf8"),
    [Symbol.dispose]: () => rmSync(dir, { recursive: true, force: true }),
  };
}
