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
  fc.nat(200_000),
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
  expect(captured(Buffer.from("\x1b[m".repeat(99)), temp.dir)).toBe("\x1b[m".repeat(99));
  expect(captured(Buffer.from("café\n".repeat(99), "latin1"), temp.dir)).toBe("caf\ufffd\n".repeat(99));
});

test("output that cannot be saved still gives its ends", () => {
  using temp = scratch();
  expect(captured(Buffer.alloc(100_000, "a"), temp.path("missing"))).toContain("of 100000 bytes cut ...]");
});
