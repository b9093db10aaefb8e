import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { $, Glob } from "bun";

const ROOT = join(import.meta.dir, "../..");

const read = (path) => readFileSync(join(ROOT, path), "utf8");

test("the reference and the schemas are current", async () => {
  const { exitCode, stderr } = await $`${process.execPath} scripts/reference.ts --check`.cwd(ROOT).nothrow().quiet();
  expect({ exitCode, stderr: stderr.toString() }).toEqual({ exitCode: 0, stderr: "" });
});

test("the reference lists exactly the PHI_ variables that the source names", () => {
  const variablesIn = (text) => new Set(text.match(/\bPHI_[A-Z0-9_]+/g));
  const source = [...new Glob("{src,providers,tools}/**/*.ts").scanSync(ROOT)].map(read).join("\n");
  const section = /^## Environment$[^]*?^## /m.exec(read("docs/reference.md"))[0];
  expect(variablesIn(section)).toEqual(variablesIn(source));
});
