import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { applyPatch } from "diff";
import * as fc from "fast-check";
import { replaceText } from "../../tools/replace.ts";
import { workbench } from "../support/tools.ts";

const latin1 = (text) => Buffer.from(text, "latin1");

test.each([
  ["dollar patterns are literal", "a b", "a", "$& $$ $' $1", "$& $$ $' $1 b"],
  ["CRLF is matched and kept", "a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"],
  ["CRLF in the arguments follows an LF file", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
  ["a match may start or end with an ending", "a\r\nb\r\nc", "\nb\n", "\n", "a\r\nc"],
  ["other lines keep their endings", "a\nb\r\nc\n", "b", "x\ny", "a\nx\r\ny\r\nc\n"],
  ["the last line follows the one before", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["a BOM stays", "\ufeffone\n", "one", "two", "\ufefftwo\n"],
  ["text need not be ASCII", "à 語 😀\n", "語 😀", "é", "à é\n"],
  ["bytes that are not UTF-8 survive", latin1("café\nx=1\n"), "x=1", "x=2", latin1("café\nx=2\n")],
])("%s", async (_, before, old_text, new_text, after) => {
  await using bench = workbench({ file: before });
  await bench.call("edit", { path: "file", old_text, new_text });
  expect(readFileSync(bench.path("file"))).toEqual(Buffer.from(after));
});

test.each([
  ["a\nb\na\n", "a", "matches 2 places in file (lines 1, 3)"],
  ["}\n}\n}\n", "}\n}", "matches 2 places"],
  ["alpha\n", "something else", "The whole file is:\n   1 | alpha"],
  ["alpha\n".repeat(30), "something else", "read the file again"],
  ["a\rb\r", "a\nb", "lone CR"],
  ["new", "new", "are the same"],
  [Buffer.from("a", "utf16le"), "a", "UTF-16"],
  ["0\n1\nif (x) {\n\tsay(“hi”);  \n}\n", 'if (x) {\n    say("hi");\n}', "   3 | if (x) {\n   4 | \tsay(“hi”);  \n"],
  ["a\nb\nconst total = price * count;\n", "const total = price * amount;", "   3 | const total = price * count;"],
  ["a\nb\nconst total = 1;\n", "   3 | const total = 1;", "Leave out the line numbers"],
])("in %j, %j is refused", async (before, old_text, message) => {
  await using bench = workbench({ file: before });
  await expect(bench.call("edit", { path: "file", old_text, new_text: "new" })).rejects.toThrow(message);
  expect(readFileSync(bench.path("file"))).toEqual(Buffer.from(before));
});

test("encodings are not mixed", async () => {
  await using bench = workbench({ file: latin1("café x") });
  await expect(bench.call("edit", { path: "file", old_text: "x", new_text: "é" })).rejects.toThrow("is not UTF-8");
});

test("edit and write give a diff that applies", async () => {
  await using bench = workbench();
  const created = await bench.call("write", { path: "new/file", content: "é\nb\né\n" });
  expect(created.text).toBe("Wrote 3 lines to new/file");
  expect(applyPatch("", created.details.diff)).toBe("é\nb\né\n");
  const edited = await bench.call("edit", { path: "new/file", old_text: "é", new_text: "c", replace_all: true });
  expect(edited.text).toBe("Replaced 2 occurrences in new/file, starting at line 1");
  expect(applyPatch("é\nb\né\n", edited.details.diff)).toBe(bench.read("new/file"));
});

test("a change too large to compare is still written", async () => {
  const lines = (word) => Array.from({ length: 20_000 }, (_, i) => `${word} ${i}\n`).join("");
  await using bench = workbench({ file: lines("old") });
  expect((await bench.call("write", { path: "file", content: lines("new") })).details).toEqual({});
  expect(bench.read("file")).toBe(lines("new"));
});

const text = (minLength) => fc.string({ unit: fc.constantFrom("a", "b", "\n", "$", "é", "😀"), minLength });

test("replacing all is split and join, in either line ending", () => {
  const property = fc.property(
    text(0),
    text(1),
    text(0),
    fc.constantFrom("\n", "\r\n"),
    (around, oldText, newText, ending) => {
      fc.pre(oldText !== newText);
      const content = `${around}${oldText}${around}${oldText}\n`;
      const saved = (lf) => lf.replaceAll("\n", ending);
      const { after } = replaceText(Buffer.from(saved(content)), { path: "file", oldText, newText, all: true });
      expect(after.toString()).toBe(saved(content.split(oldText).join(newText)));
    },
  );
  void fc.assert(property, { seed: 3, numRuns: 500 });
});

test("no byte outside the match changes", () => {
  const bytes = fc.array(fc.constantFrom(10, 13, 32, 0xe9, 0xef, 0xbb, 0xbf, 0xff)).map((each) => Buffer.from(each));
  const property = fc.property(bytes, bytes, (start, end) => {
    const around = (middle) => Buffer.concat([start, Buffer.from(middle), end]);
    const { after } = replaceText(around("x\r\ny"), { path: "file", oldText: "x\ny", newText: "z", all: false });
    expect(after).toEqual(around("z"));
  });
  void fc.assert(property, { seed: 4, numRuns: 500 });
});
