import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { MAX_OUTPUT_BYTES, OutputCapture } from "../../src/workspace/output.ts";
import { scratch } from "../support/scratch.ts";

function captured(bytes, tempDir, chunkSize = 4096) {
  using capture = new OutputCapture(() => tempDir);
  for (let at = 0; at < bytes.length; at += chunkSize) capture.add(bytes.subarray(at, at + chunkSize));
  return capture.text();
}

const size = fc.oneof(
  fc.nat(600_000),
  fc.integer({ min: -8, max: 8 }).map((n) => MAX_OUTPUT_BYTES + n),
);
const chunkSize = fc.integer({ min: 50, max: 100_000 });

test("text is whole, or cut between characters with all of it saved, however it arrives", () => {
  using temp = scratch();
  const unit = fc.string({ unit: fc.constantFrom("a", "\n", "é", "語", "😀"), minLength: 1 });
  const property = fc.property(unit, size, chunkSize, (unit, size, chunkSize) => {
    const unitBytes = Buffer.byteLength(unit);
    const whole = unit.repeat(size / unitBytes) + "x".repeat(size % unitBytes);
    const text = captured(Buffer.from(whole), temp.dir, chunkSize);
    if (size <= MAX_OUTPUT_BYTES) return text === whole;
    const [head, spill, tail] = text.split(/\n\[\.\.\. \d+ of \d+ bytes cut; all of it is in (\S+) \.\.\.\]\n/);
    expect(Buffer.byteLength(text)).toBeWithin(MAX_OUTPUT_BYTES - 1024, MAX_OUTPUT_BYTES + 1);
    return whole.startsWith(head) && whole.endsWith(tail) && readFileSync(spill, "utf8") === whole;
  });
  void fc.assert(property, { seed: 1, numRuns: 100 });
});

test("any bytes give well-formed text with no NUL that fits", () => {
  using temp = scratch();
  const property = fc.property(fc.uint8Array({ minLength: 1 }), fc.nat(60), size, (noise, letters, size) => {
    const text = captured(Buffer.alloc(size, Buffer.concat([noise, Buffer.alloc(letters, "a")])), temp.dir);
    return text.isWellFormed() && !text.includes("\0") && Buffer.byteLength(text) <= MAX_OUTPUT_BYTES;
  });
  void fc.assert(property, { seed: 2, numRuns: 100 });
});

test("binary output is a notice, but text with NULs, colours or Latin-1 is shown", () => {
  using temp = scratch();
  expect(captured(Buffer.alloc(99_999), temp.dir)).toStartWith("[99999 bytes of binary output");
  expect(captured(Buffer.from("./a.txt\0".repeat(99)), temp.dir)).toBe("./a.txt␀".repeat(99));
  expect(captured(Buffer.from("\x1b[m".repeat(99)), temp.dir)).toBe("");
  expect(captured(Buffer.from("café\n".repeat(99), "latin1"), temp.dir)).toBe("caf\ufffd\n".repeat(99));
});

test("output that cannot be saved still gives its ends", () => {
  using temp = scratch();
  expect(captured(Buffer.alloc(100_000, "a"), temp.path("missing"))).toContain("of 100000 bytes cut ...]");
});

test.each([
  ["colours", "\x1b[1;32mok\x1b[0m \x1b]8;;http://a\x07link\x1b]8;;\x07\n", "ok link\n"],
  ["CRLF", "a\r\nb\r\n", "a\nb\n"],
  ["a shorter frame", "12345\rab\n", "ab345\n"],
  ["an erased line", "working\r\x1b[Kdone\n\x1b[2K\x1b[1Gx", "done\nx"],
  ["a spinner", "wait |\b/\b-\b.\n", "wait .\n"],
  ["lines that are redrawn", "a 1%\nb 1%\n\x1b[2A\x1b[2Ka 9%\n\x1b[2Kb 9%\n", "a 9%\nb 9%\n"],
  ["a cleared screen", "error\n\x1b[2J\x1b[Hwatching\n", "error\nwatching\n"],
  [
    "a progress bar of 2,000 frames",
    `start\n${Array.from({ length: 2000 }, (_, i) => `\r[${"#".repeat(20)}] ${i + 1}/2000`).join("")}\nend\n`,
    `start\n[${"#".repeat(20)}] 2000/2000\nend\n`,
  ],
])("output is shown as a terminal shows it: %s", (_, output, shown) => {
  using temp = scratch();
  expect(captured(Buffer.from(output), temp.dir)).toBe(shown);
});

test("long output fits in 24 KB, and most of that is its end", () => {
  using temp = scratch();
  const lines = Array.from({ length: 3000 }, (_, i) => `test_${i} \x1b[32mPASSED\x1b[0m\n`);
  const text = captured(Buffer.from(`${lines.join("")}1 failed\n`), temp.dir);
  const [head, tail] = text.split(/\[\.\.\. .* \.\.\.]/);
  expect(text.length).toBeLessThan(24_000);
  expect([head.slice(0, 14), tail.slice(-9)]).toEqual(["test_0 PASSED\n", "1 failed\n"]);
  expect(tail.length).toBeGreaterThan(4 * head.length);
});
