import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { model } from "../../providers/index.ts";
import { ProviderError } from "../../src/core/errors.ts";
import { textOf, toolCallsOf } from "../../src/core/messages.ts";
import { bodyOf, modelFor, recordings } from "../support/providers-recordings.ts";
import { chat, rawServer } from "../support/providers.ts";

function opaqueIn(value) {
  if (typeof value === "string") return [value];
  if (value?.details) return value.details.flatMap(opaqueIn);
  return [value?.signature ?? value?.redacted ?? value?.encrypted_content].filter(Boolean);
}

/** Serves the pieces one write at a time, and gives the outcome in the shape of `expected.json`. */
async function decode(file, protocol, pieces) {
  using server = rawServer(
    () =>
      new Response(async function* () {
        for (const piece of pieces) {
          yield piece;
          if (pieces.length > 1) await Bun.sleep(1);
        }
      }),
  );
  try {
    const reply = await chat(model(modelFor(file, protocol), { baseUrl: server.url, apiKey: "dummy" }, {})).next();
    const { totalTokens: _, ...usage } = reply.usage ?? {};
    return {
      protocol,
      text: textOf(reply),
      thinking: reply.content.map((block) => block.thinking ?? "").join(""),
      opaque: reply.content.flatMap((block) => opaqueIn(block.opaque)),
      toolCalls: toolCallsOf(reply).map(({ id, name, arguments: args }) => ({ id, name, arguments: args })),
      rawStop: reply.rawStopReason,
      stop: reply.stopReason,
      usage: reply.usage && usage,
    };
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    return { stop: "error", message: error.message };
  }
}

function wanted(expected) {
  if (expected.error) return { stop: "error", message: expect.stringContaining(expected.error.message) };
  return { ...expected, toolCalls: expected.toolCalls.map((call) => ({ ...call, id: call.id ?? expect.any(String) })) };
}

test.skipIf(recordings.length === 0)("all 25 recordings are there (needs PHI_TEST_DATA)", () => {
  expect(recordings).toHaveLength(25);
});

for (const [file, expected] of recordings) {
  describe(file, () => {
    const { protocol } = expected;
    const body = bodyOf(file, protocol);
    const offset = fc.noBias(fc.integer({ min: 1, max: body.length - 1 }));

    test("decodes", async () => {
      expect(await decode(file, protocol, [body])).toEqual(wanted(expected));
    });

    test("decodes when split at any bytes", async () => {
      const insideCharacter = body.findIndex((byte) => byte >= 0xc0) + 1;
      for (const offsets of await fc.sample(fc.array(offset, { minLength: 8, maxLength: 16 }), {
        seed: 1,
        numRuns: 3,
      })) {
        const cuts = [...new Set([0, insideCharacter, ...offsets])].sort((a, b) => a - b);
        const pieces = cuts.map((start, index) => body.subarray(start, cuts[index + 1]));
        expect(await decode(file, protocol, pieces)).toEqual(wanted(expected));
      }
    });

    test("cut short, it is an error unless the stop reason had come and nothing of the answer is missing", async () => {
      const text = body.toString("latin1");
      const eventEnds = [...text.matchAll(/\n\r?\n/g)].map((match) => match.index + match[0].length);
      if (protocol === "bedrock") for (let at = 0; at < body.length;) eventEnds.push((at += body.readUInt32BE(at)));
      for (const cut of [0, ...eventEnds.slice(-12), ...(await fc.sample(offset, { seed: 2, numRuns: 12 }))]) {
        const { stop, ...outcome } = await decode(file, protocol, [body.subarray(0, cut)]);
        if (stop === "error") continue;
        expect(cut).toBeGreaterThan(text.indexOf(`"${expected.rawStop}"`));
        if (expected.error) expect(stop).toBe("length");
        else expect({ ...outcome, stop, usage: expected.usage }).toEqual(wanted(expected));
      }
    });
  });
}
