import { describe, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import * as fc from "fast-check";
import { decode, encode, WireError } from "../../../src/features/extensions/protocol/codec.ts";
import {
  decodeHeader,
  encodeFrame,
  FrameReader,
  MAX_PAYLOAD_BYTES,
} from "../../../src/features/extensions/protocol/frames.ts";
import { MESSAGES } from "../../../src/features/extensions/protocol/messages.ts";

const bytes = (hex) => Buffer.from(hex, "hex");
const readAll = (...chunks) => {
  const reader = new FrameReader(MAX_PAYLOAD_BYTES);
  return chunks.flatMap((chunk) => [...reader.read(chunk)]);
};

function problemOf(work) {
  try {
    work();
    return "none";
  } catch (error) {
    if (error instanceof WireError) return error.kind;
    throw error;
  }
}

const vectorFile = `${process.env.PHI_TEST_DATA}/specs/pxb-vectors.json`;
const hasVectors = existsSync(vectorFile);

test.skipIf(!hasVectors)("the test vectors in PHI_TEST_DATA are all used", () => {
  const sections = Object.keys(JSON.parse(readFileSync(vectorFile, "utf8")));
  expect(sections).toEqual(["about", "payloads", "frames", "decodeOnly", "invalidPayloads", "headers", "transcripts"]);
});

if (hasVectors) {
  describe("test vectors", () => {
    const vectors = JSON.parse(readFileSync(vectorFile, "utf8"));
    const transcribed = vectors.transcripts.flatMap(({ name, frames }) =>
      frames.map((frame, index) => ({ ...frame, name: `${name} ${index}` })),
    );

    test.each(vectors.payloads)("payload $name", ({ message, fields, hex }) => {
      expect(encode(message, fields).toString("hex")).toBe(hex);
      expect(decode(message, bytes(hex))).toEqual(fields);
    });

    test.each([...vectors.frames, ...transcribed])("frame $name", ({ message, flags, id, fields, hex }) => {
      const callId = flags & 1 ? id : undefined;
      expect(encodeFrame(message, fields, { id: callId }).toString("hex")).toBe(hex);
      const frames = readAll(bytes(hex)).map((frame) => [frame.name, frame.id, decode(frame.name, frame.payload)]);
      expect(frames).toEqual([[message, callId, fields]]);
    });

    test.each(vectors.decodeOnly)("lenient $name", ({ message, fields, hex }) => {
      expect(decode(message, bytes(hex))).toEqual(fields);
    });

    test.each(vectors.invalidPayloads)("invalid $name", ({ message, hex, error }) => {
      expect(problemOf(() => decode(message, bytes(hex)))).toBe(error);
    });

    test.each(vectors.headers)("header $name", ({ limit, hex, header, error }) => {
      if (error) expect(problemOf(() => decodeHeader(bytes(hex), limit))).toBe(error);
      else expect(decodeHeader(bytes(hex), limit)).toEqual(header);
    });
  });
}

const u16 = fc.nat(0xffff);
const u32 = fc.integer({ min: 0, max: 0xffffffff });
const values = {
  str: fc.oneof(fc.string({ maxLength: 40, size: "max" }), fc.string({ unit: "binary" })),
  u16,
  u32,
  "u32?": u32,
  bool: fc.boolean(),
  "bool?": fc.boolean(),
  "u16[]": fc.array(u16),
};
const anyMessage = fc.oneof(
  ...Object.entries(MESSAGES).map(([name, [, types]]) =>
    fc.tuple(fc.constant(name), fc.record(Object.fromEntries(Object.entries(types).map(([k, t]) => [k, values[t]])))),
  ),
);
const damage = fc.record({ edits: fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 4 }), cut: fc.nat(12) });

function damaged(original, { edits, cut }) {
  for (const [at, byte] of edits) original[at % original.length] = byte;
  return original.subarray(0, original.length - cut);
}

test("every message survives any split of the stream", async () => {
  const property = fc.property(fc.array(anyMessage), fc.array(fc.nat(60)), (messages, sizes) => {
    const stream = Buffer.concat(messages.map(([name, fields], id) => encodeFrame(name, fields, { id })));
    let at = 0;
    const chunks = [...sizes, stream.length].map((size) => stream.subarray(at, (at += size)));
    const read = readAll(...chunks).map(({ name, id, payload }) => [name, decode(name, payload), id]);
    expect(read).toEqual(messages.map((message, id) => [...message, id]));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a damaged or random payload gives only the declared errors", async () => {
  const seen = new Set();
  const property = fc.property(anyMessage, damage, fc.uint8Array(), ([name, fields], harm, noise) => {
    seen.add(problemOf(() => decode(name, damaged(encode(name, fields), harm))));
    seen.add(problemOf(() => decode(name, Buffer.from(noise))));
  });
  await fc.assert(property, { seed: 2, numRuns: 10_000 });
  expect(seen).toEqual(new Set(["none", "badTag", "badWire", "truncated"]));
});

test("a damaged stream gives only the declared errors", async () => {
  const seen = new Set();
  const property = fc.property(anyMessage, damage, ([name, fields], harm) => {
    seen.add(problemOf(() => readAll(damaged(encodeFrame(name, fields), harm))));
  });
  await fc.assert(property, { seed: 3, numRuns: 3000 });
  expect(seen).toEqual(new Set(["none", "badMagic", "payloadTooLarge"]));
});

test("a print shorter than a header is caught without waiting for more", () => {
  expect(() => readAll(Buffer.from("hi\n"))).toThrow('not a PXB frame ("hi\\n")');
});

test("half a surrogate pair is sent as a replacement character", () => {
  expect(decode("Notify", encode("Notify", { message: "a\ud83d", status: "b" }))).toMatchObject({
    message: "a\ufffd",
    status: "b",
  });
});

test("the largest payload is sent and read, and one byte more is refused", () => {
  const detail = "x".repeat(MAX_PAYLOAD_BYTES - 7);
  const frame = encodeFrame("ToolDetailResult", { detail });
  const chunks = Array.from({ length: 4097 }, (_, index) => frame.subarray(index * 4096, (index + 1) * 4096));
  expect(readAll(...chunks).map(({ payload }) => payload.length)).toEqual([MAX_PAYLOAD_BYTES]);
  expect(problemOf(() => encodeFrame("ToolDetailResult", { detail: `${detail}x` }))).toBe("payloadTooLarge");
});
