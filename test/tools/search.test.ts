import { describe, expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { MAX_RESULT_BYTES } from "../../src/util/text.ts";
import { workbench } from "../support/tools.ts";

const PROJECT = {
  ".gitignore": "dist/\n*.gen.ts\n",
  ".env.example": "needle\n",
  "a.ts": "needle\n",
  "a.gen.ts": "needle\n",
  "dist/a.ts": "needle\n",
  "node_modules/x/a.ts": "needle\n",
  "src/b.js": "needle\n",
  "src/deep/er/c.ts": "needle\n",
};
const paths = (text) => text.split("\n").filter((line) => !/^\[|^\d+:/.test(line));

describe.each([
  ["a plain folder", {}],
  ["a repository", { ".git/HEAD": "needle\n" }],
])("in %s", (_, git) => {
  test.each([
    [".", "*.ts", ["a.ts", "src/deep/er/c.ts"]],
    [".", "**/*.{js,example}", [".env.example", "src/b.js"]],
    [".", "./src/*", ["src/b.js"]],
    [".", "src/", ["src/b.js", "src/deep/er/c.ts"]],
    [".", "{src/*.js,a.ts}", ["a.ts", "src/b.js"]],
    ["src", "!*.ts", ["src/b.js"]],
    ["src", "**", ["src/b.js", "src/deep/er/c.ts"]],
    ["src", "deep/**/*.ts", ["src/deep/er/c.ts"]],
    ["src", "src/*.js", ["src/b.js"]],
    ["dist", "*", ["dist/a.ts"]],
    ["node_modules/x", "*", ["node_modules/x/a.ts"]],
  ])("both tools find the same files in %s for %s", async (path, glob, expected) => {
    await using bench = workbench({ ...PROJECT, ...git });
    expect(paths(await bench.text("ls", { path, pattern: glob }))).toEqual(expected);
    expect(paths(await bench.text("grep", { pattern: "needle", path, glob }))).toEqual(expected);
  });

  test("ls goes three levels down and includes dotfiles", async () => {
    await using bench = workbench({ ...PROJECT, ...git });
    expect(await bench.text("ls")).toBe(".env.example\n.gitignore\na.ts\nsrc/b.js\nsrc/deep/er/ (1 file)\n[5 files]");
  });
});

test("a .gitignore above the repository does not apply", async () => {
  await using bench = workbench({ ".gitignore": "*\n", "repo/.git/HEAD": "", "repo/a": "" });
  expect(paths(await bench.text("ls", { path: "repo" }))).toEqual(["repo/a"]);
});

test("neither symlinks nor a ripgrep config are followed, and outside paths are given in full", async () => {
  await using outside = workbench({ file: "needle\n", rc: "--follow\n--invert-match\n" });
  await using bench = workbench({ a: "needle\n" }, { RIPGREP_CONFIG_PATH: outside.path("rc") });
  symlinkSync(outside.dir, bench.path("link"));
  expect(await bench.text("grep", { pattern: "needle" })).toBe("a\n1:needle");
  expect(await bench.text("grep", { pattern: "needle", path: outside.dir })).toBe(`${outside.path("file")}\n1:needle`);
});

test("of many files, grep shows the first by path and ls the shallowest", async () => {
  const names = Array.from({ length: 1500 }, (_, i) => `folder/${String(i).padStart(4, "0")}${"n".repeat(200)}`);
  await using bench = workbench(Object.fromEntries([...names, "top"].map((name) => [name, "x\nx\n"])));
  const found = await bench.text("grep", { pattern: "x", limit: 3 });
  expect(paths(found)).toEqual([names[0], names[1]]);
  expect(found).toContain("more matches, in 1501 files");
  expect(await bench.text("ls", { pattern: "*", limit: 2 })).toStartWith(`${names[0]}\ntop\n[2 of 1501 files`);

  for (const text of [
    await bench.text("grep", { pattern: "x", limit: 1e6 }),
    await bench.text("ls", { pattern: "*", limit: 1e6 }),
  ]) {
    expect(Buffer.byteLength(text)).toBeWithin(MAX_RESULT_BYTES - 4096, MAX_RESULT_BYTES);
    const shown = [...new Set(paths(text))].filter((name) => name !== "top");
    expect(shown).toEqual(names.slice(0, shown.length));
  }
});

test.each([
  [{ pattern: "absent" }, "No matches."],
  [{ pattern: "two$" }, "-a\n2:two"],
  [{ pattern: "TWO", ignoreCase: true, context: 1, path: "-a" }, "-a\n1-one\n2:two\n3-"],
  [{ pattern: "--f(", literal: true }, "-a\n4:--f(x)"],
  [{ pattern: "one|two", limit: 2 }, "-a\n1:one\n2:two"],
  [{ pattern: "one|two", limit: 1 }, expect.stringMatching(/^-a\n1:one\n\[There are more/)],
  [{ pattern: "long" }, expect.stringMatching(/^b\n1:long.{400,600}$/)],
  [{ pattern: "o", filesOnly: true }, "-a\nb"],
  [{ pattern: "blob", path: "c" }, expect.stringContaining("binary file matches")],
])("grep %j", async (args, expected) => {
  await using bench = workbench({ "-a": "one\r\ntwo\r\n\r\n--f(x)", b: "long".repeat(9999), c: "blob\0" });
  expect(await bench.text("grep", args)).toEqual(expected);
});

test.each([
  ["grep", { pattern: "f(" }, /unclosed group[^]*set literal/],
  ["grep", { pattern: "a\\nb" }, "within a line"],
  ["grep", { pattern: "x", path: "missing" }, "Cannot search missing: no such file"],
  ["grep", { pattern: "x", path: "fifo" }, "not a regular file"],
  ["ls", { pattern: "[" }, "glob"],
])("%s %j is an error", async (tool, args, message) => {
  await using bench = workbench();
  await bench.workspace.exec({ command: "mkfifo fifo" });
  await expect(bench.call(tool, args)).rejects.toThrow(message);
});

test("grep reads what ripgrep prints on a machine with one core", async () => {
  await using bench = workbench({ a: "x\n", b: "x\r\n", c: "x" });
  const search = (request) => bench.workspace.search({ ...request, args: [...request.args, "--threads=1"] });
  const { text } = await bench.call("grep", { pattern: "x" }, { workspace: { ...bench.workspace, search } });
  expect(text).toBe("a\n1:x\nb\n1:x\nc\n1:x");
});

test("a search can be ended early or aborted", async () => {
  await using bench = workbench({ file: "x\n".repeat(1e6) });
  const request = { path: ".", args: ["--regexp=x"] };
  let chunks = 0;
  await bench.workspace.search({ ...request, onOutput: () => ++chunks < 1 });
  expect(chunks).toBe(1);
  const abort = new AbortController();
  const search = bench.workspace.search({ ...request, signal: abort.signal, onOutput: () => abort.abort() });
  await expect(search).rejects.toThrow("aborted");
});

test("ls names the folders that it does not open, with how much is in them", async () => {
  const java = (kind, count) => Array.from({ length: count }, (_, i) => [`src/${kind}/java/com/acme/A${i}.java`, ""]);
  const pages = Array.from({ length: 300 }, (_, i) => [`docs/${i}.md`, ""]);
  await using bench = workbench(
    Object.fromEntries([["pom.xml", ""], ...java("main", 12), ...java("test", 1), ...pages]),
  );
  expect((await bench.text("ls")).split("\n")).toEqual([
    "docs/ (300 files)",
    "pom.xml",
    "src/main/java/com/acme/ (12 files)",
    "src/test/java/com/acme/ (1 file)",
    "[314 files]",
  ]);
  expect(await bench.text("ls", { path: "src/test/java" })).toBe("src/test/java/com/acme/A0.java\n[1 file]");
  expect(await bench.text("ls", { path: "docs", limit: 1 })).toBe(
    "docs/0.md\n[300 files; 299 more entries did not fit. Give a pattern, or raise limit]",
  );
  expect(await bench.text("ls", { path: "pom.xml" })).toBe("pom.xml\n[1 file]");
});

test("a tracked file is found though .gitignore matches it, and an untracked one is named if nothing else is", async () => {
  const files = { ".gitignore": "*.out\ngen/\n", a: "x\n", "t/[w].out": "x\n", "gen/in/b": "x\n", "gen/c": "x y\n" };
  await using bench = workbench(files);
  await bench.workspace.exec({ command: "git init -q && git add -f t gen/in" });
  expect(await bench.text("grep", { pattern: "^x" })).toBe("a\n1:x\ngen/in/b\n1:x\nt/[w].out\n1:x");
  expect(await bench.text("grep", { pattern: "^x", path: "t" })).toBe("t/[w].out\n1:x");
  expect(await bench.text("grep", { pattern: "^x", glob: "!*.out", filesOnly: true })).toBe("a\ngen/in/b");
  expect(await bench.text("ls", { pattern: "*.out" })).toBe("t/[w].out\n[1 file]");
  expect(await bench.text("grep", { pattern: "y" })).toStartWith("No matches.\n[Among ignored files: gen/c.");
  expect(await bench.text("ls", { pattern: "c" })).toStartWith("[0 files]\n[Among ignored files: gen/c.");
});

test.each([
  ["UTF-8", (text) => text],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
])("grep shows a match that lies far into a long line of %s", async (_, encode) => {
  await using bench = workbench({ "app.min.js": encode(`first\n${"é;".repeat(9000)}needle()${"b;".repeat(9000)}\n`) });
  const text = await bench.text("grep", { pattern: "needle" });
  expect(text).toMatch(/^app.min.js\n2:\[.*]\n[é;]+needle\(\)[b;]+ \[.*]$/);
  expect(text.length).toBeLessThan(600);
});
