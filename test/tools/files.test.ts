import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { pdf, png, workbench } from "../support/tools.ts";

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const SHIFT_JIS = Buffer.concat([Buffer.from("93fa967b8cea", "hex"), Buffer.from("\nx=1\n")]);

const ENCODINGS = [
  ["UTF-8 with a BOM", (text) => Buffer.from(`\ufeff${text}`)],
  ["UTF-16LE", utf16],
  ["UTF-16BE", (text) => utf16(text).swap16()],
];

test.each(ENCODINGS)("a CRLF file in %s is read, edited and written back as it was saved", async (_, encode) => {
  await using bench = workbench({ "a.ps1": encode("é=1\r\nb=2\r\n") });
  const path = "a.ps1";
  expect(await bench.text("read", { path })).toBe("[2 lines]\n   1 | é=1\n   2 | b=2");
  await bench.call("edit", { path, old_text: "é=1", new_text: "é=3\n語" });
  expect(readFileSync(bench.path(path))).toEqual(encode("é=3\r\n語\r\nb=2\r\n"));
  await bench.call("write", { path, content: "é=3\nb=4\n" });
  expect(readFileSync(bench.path(path))).toEqual(encode("é=3\r\nb=4\r\n"));
});

test("write keeps each line's own ending in a file that mixes them", async () => {
  await using bench = workbench({ file: "a\r\nb\nc\r\n" });
  await bench.call("write", { path: "file", content: "a\nb\nnew\nc\n" });
  expect(bench.read("file")).toBe("a\r\nb\nnew\r\nc\r\n");
});

test("read says why a Shift-JIS file is garbled, and does not for a real replacement character", async () => {
  await using bench = workbench({ legacy: SHIFT_JIS, fine: "\ufffd\n" });
  expect(await bench.text("read", { path: "legacy" })).toMatch(/not UTF-8.*Shift-JIS/);
  expect(await bench.text("read", { path: "fine" })).toBe("[1 line]\n   1 | \ufffd");
});

const plot = {
  output_type: "display_data",
  data: { "image/png": png(99, 99).toBase64().repeat(99), "text/plain": ["<Figure>"] },
};
const cell = (source, outputs = []) => ({ cell_type: "code", metadata: {}, outputs, source });
const NOTEBOOK = `${JSON.stringify({ cells: [cell(['t = "a"\n', "plot(t)"], [plot]), cell("last()")], scale: "ONE" }, null, 1).replace('"ONE"', "1.0")}\n`;

test.each([
  ["a legacy encoding", "file", SHIFT_JIS, "\ufffd\ufffd\nx=2\n", "not UTF-8"],
  ["a PDF", "a.pdf", pdf("Hi"), "Hello\n", "not a text file"],
  ["an image", "a.png", png(1, 1), "x", "not a text file"],
  ["a notebook's outputs", "a.ipynb", NOTEBOOK, '{"cells": []}', "outputs"],
  ["the rest of a line", "file", "x".repeat(20_000), "xx[... line cut; it has 20000 bytes. Use bash]", "left text out"],
  ["line numbers", "file", "dist/\n", "   1 | dist/\n   2 | out/\n", "line numbers"],
  ["line numbers, a header and a new line", "file", "dist/\n", "[1 line]\n   1 | dist/\nout/\n", "line numbers"],
  ["line numbers with no padding", "file", "dist/\n", "1 | dist/\nout/", "line numbers"],
])("write refuses what would damage a file: %s", async (_, path, before, content, reason) => {
  await using bench = workbench({ [path]: before });
  await expect(bench.call("write", { path, content })).rejects.toThrow(reason);
  expect(readFileSync(bench.path(path))).toEqual(Buffer.from(before));
});

test("edit refuses line numbers too, but a table and a compiler's message are text", async () => {
  await using bench = workbench({ file: "a\n" });
  const edit = (old_text, new_text) => bench.call("edit", { path: "file", old_text, new_text });
  await expect(edit("a", "   1 | b")).rejects.toThrow("line numbers");
  await expect(edit("   1 | a", "b")).rejects.toThrow("line numbers");
  for (const content of ["1 | one\n2 | two\n", "error: x\n --> a.rs:1\n     |\n   1 | let x\n     | ^\n"]) {
    await bench.call("write", { path: "other", content });
    expect(bench.read("other")).toBe(content);
  }
});

test("a write over a file that was not read says what is gone, or where it is kept", async () => {
  const long = Array.from({ length: 99 }, (_, i) => `line ${i}\n`).join("");
  await using bench = workbench({ ".gitignore": "node_modules/\n.env\n", long });
  expect(await bench.text("write", { path: ".gitignore", content: "dist/" })).toMatch(
    /^Wrote 1 line to .gitignore, in place of its 2 lines.*\n.*put back:\nnode_modules\/\n\.env$/,
  );
  const [, copy] = /old content is in (\S+)/.exec(await bench.text("write", { path: "long", content: "" }));
  expect(readFileSync(copy, "utf8")).toBe(long);
  expect(await bench.text("write", { path: "new", content: "a\n" })).toBe("Wrote 1 line to new");
});

test("a PDF is read as its pages' text, and a damaged one is an error", async () => {
  await using bench = workbench({ spec: pdf("Retries: 3", ""), "bad.pdf": "%PDF-1.4 and no more" });
  expect(await bench.text("read", { path: "spec" })).toMatch(/Page 1 of 2]\n.*Retries: 3\n.*Page 2 of 2]\n.*scanned/);
  await expect(bench.call("read", { path: "bad.pdf" })).rejects.toThrow("Cannot take the text from bad.pdf");
});

test("a notebook is read as its cells, and edited as it was shown", async () => {
  await using bench = workbench({ "a.ipynb": NOTEBOOK });
  expect((await bench.text("read", { path: "a.ipynb" })).replace(/^ +\d+ \| /gm, "")).toBe(
    '[8 lines]\n[Cell 1: code]\nt = "a"\nplot(t)\n[Output]\n<Figure>\n[image/png, not shown]\n[Cell 2: code]\nlast()',
  );
  await bench.call("edit", { path: "a.ipynb", old_text: '"a"\nplot', new_text: '"b"\ndraw' });
  expect(bench.read("a.ipynb")).toBe(NOTEBOOK.replace('\\"a', '\\"b').replace("plot(", "draw("));
  const broken = bench.call("edit", { path: "a.ipynb", old_text: '"cells": [', new_text: "" });
  await expect(broken).rejects.toThrow("broken");
});

test.each([
  ["Shot at 9.41\u202fAM.txt", "Shot at 9.41 AM.txt", "\\u202f"],
  ["cafe\u0301/menu.txt", "café/menu.txt", "e\\u0301"],
])("%j is found by a name that looks the same, and gets no twin", async (name, typed, spelled) => {
  await using bench = workbench({ [name]: "hello\n" });
  const text = await bench.text("read", { path: typed });
  expect([text.includes(spelled), text.endsWith("hello")]).toEqual([true, true]);
  await expect(bench.call("edit", { path: typed, old_text: "h", new_text: "j" })).rejects.toThrow(spelled);
  await expect(bench.call("write", { path: typed, content: "" })).rejects.toThrow(spelled);
  expect(existsSync(bench.path(typed))).toBe(false);
});

test.each([
  ["util.ts", 'Did you mean "src/util.ts"?'],
  ["src/utils.ts", 'Did you mean "src/util.ts"?'],
  ["no/such/thing", "Look for it with ls."],
  ["src", "List it with ls."],
])("a read of %s says what to do next", async (path, advice) => {
  await using bench = workbench({ "src/util.ts": "" });
  await expect(bench.call("read", { path })).rejects.toThrow(advice);
});

test("an edit that misses over an invisible character names it", async () => {
  await using bench = workbench({ file: "price = 10\u00a0EUR\n" });
  await expect(bench.call("edit", { path: "file", old_text: "10 EUR", new_text: "" })).rejects.toThrow("10\\u00a0EUR");
});

test.each(["~", "$HOME", "${TMPDIR}"])("a path that starts with %s makes no folder of that name", async (start) => {
  await using bench = workbench();
  const path = `${start}/notes.txt`;
  await expect(bench.call("write", { path, content: "" })).rejects.toThrow(`Only bash expands ${start}.`);
  await expect(bench.call("read", { path })).rejects.toThrow(`Only bash expands ${start}.`);
  expect(existsSync(bench.path(start))).toBe(false);
});

test("write gives the full path for $TMPDIR, and takes a route such as $id as it is", async () => {
  await using bench = workbench();
  const scratch = bench.call("write", { path: "$TMPDIR/a.py", content: "" });
  await expect(scratch).rejects.toThrow(`${bench.workspace.tempDir()}/a.py`);
  await bench.call("write", { path: "$id/route.tsx", content: "a" });
  expect(bench.read("$id/route.tsx")).toBe("a");
});
