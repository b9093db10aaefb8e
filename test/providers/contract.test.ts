import { describe, expect, test } from "bun:test";
import { textBlock, textOf, toolCallsOf, userMessage } from "../../src/core/messages.ts";
import { THINKING_LEVELS } from "../../src/core/provider.ts";
import { spendOf } from "../../src/core/usage.ts";
import {
  call,
  closeEarly,
  fail,
  failMidStream,
  modelServer,
  PROTOCOL_NAMES,
  reply,
  REQUEST_ID,
  reset,
  say,
  stall,
} from "../support/model-server/index.ts";
import { chat, failureOf, image, modelAt, PNG, weather } from "../support/providers.ts";

const PARIS = { city: "Paris" };
const joined = (deltas, type) => deltas.flatMap((each) => (each.type === type ? [each.delta] : [])).join("");
/** Gemini's reasoning goes back as a signature on a call. */
const reasoningIn = (request) => [
  ...request.messages.flatMap((message) => message.reasoning),
  ...request.raw.matchAll(/"thoughtSignature":"(?!skip)/g),
];

test("the server knows all seven protocols", () => {
  expect(PROTOCOL_NAMES).toHaveLength(7);
});

describe.each(PROTOCOL_NAMES)("%s", (protocol) => {
  const google = protocol.startsWith("google");
  const open = (server, fields?) => chat(modelAt(server, protocol), fields);

  describe("replies", () => {
    test("text and thinking stream as deltas", async () => {
      await using server = modelServer([say("Grüße 😀 to you", { thinking: "Let me see.", chunkSize: 2 })]);
      const talk = open(server, { thinking: "medium" });
      const answer = await talk.next();
      expect(answer.stopReason).toBe("stop");
      expect(textOf(answer)).toBe("Grüße 😀 to you");
      expect(answer.content[0]).toMatchObject({ type: "thinking", thinking: "Let me see." });
      expect(joined(talk.deltas, "text")).toBe("Grüße 😀 to you");
      expect(joined(talk.deltas, "thinking")).toBe("Let me see.");
      expect(talk.deltas.length).toBeGreaterThan(10);
      expect(server.requests[0]).toMatchObject({ protocol, system: "Be brief.", tools: [weather] });
    });

    test("parallel calls go round", async () => {
      const calls = [PARIS, { city: "Oslo" }].map((args) => ({ name: "weather", args }));
      await using server = modelServer([reply({ text: "Looking.", calls, chunkSize: 3 }), say("Fine.")]);
      const talk = open(server);
      const answer = await talk.next();
      expect(answer.stopReason).toBe("toolUse");
      expect(toolCallsOf(answer).map((each) => each.arguments)).toEqual([PARIS, { city: "Oslo" }]);
      talk.answer();
      await talk.next();
      const [, asked, ...results] = server.requests[1].messages;
      expect(asked.calls).toMatchObject(calls);
      expect(results.map((result) => result.callId)).toEqual(asked.calls.map((each) => each.id));
      expect(results[1].text).toContain("Sunny");
    });

    test("cached tokens are priced apart, and reasoning only once", async () => {
      await using server = modelServer([
        say("Hi", { usage: { input: 200, cacheRead: 800, output: 200, reasoning: 50 } }),
      ]);
      const { usage } = await open(server).next();
      expect(usage).toMatchObject({ input: 200, cacheRead: 800, cacheWrite: 0, output: 200, totalTokens: 1200 });
      expect(spendOf(usage, { input: 10, cacheRead: 1, output: 100 }).cost).toBeCloseTo(0.0228, 10);
    });

    test("usage that is not reported is unknown", async () => {
      await using server = modelServer([say("Hi", { usage: null })]);
      expect((await open(server).next()).usage).toBeUndefined();
    });

    test.each([
      ["length", { stopReason: "length" }],
      ["refusal", { stopReason: "guardRail", errorMessage: expect.any(String) }],
      ["moon_phase", { stopReason: "error", errorMessage: expect.stringContaining("moon_phase") }],
    ])("the stop reason %s is not an answer", async (stop, expected) => {
      await using server = modelServer([say("Half", { stop })]);
      expect(await open(server).next()).toMatchObject(expected);
    });

    // Google's calls arrive whole or not at all.
    test.each(google ? [] : [undefined, "length"])("cut arguments are never repaired (stop: %s)", async (stop) => {
      await using server = modelServer([call("weather", '{"city":"Par', { stop }), say("Sorry.")]);
      const talk = open(server);
      expect(toolCallsOf(await talk.next())).toMatchObject([
        { arguments: {}, invalid: expect.stringContaining("limit") },
      ]);
      await talk.next();
      expect(server.requests[1].messages[1].calls[0].args).toEqual({});
    });

    test("an id that the model uses again is made unique", async () => {
      await using server = modelServer(() => call("weather", PARIS, { id: "call_0" }));
      const talk = open(server);
      const ids = new Set();
      for (let turn = 0; turn < 3; turn++) {
        ids.add(toolCallsOf(await talk.next())[0].id);
        talk.answer();
      }
      expect(ids.size).toBe(3);
    });

    test("no delta is passed on while the listener is behind", async () => {
      await using server = modelServer([say("abcdef", { chunkSize: 1 })]);
      const log = [];
      const onDelta = async ({ delta }) => {
        log.push(delta);
        await Bun.sleep(1);
        log.push(".");
      };
      await open(server).next({ onDelta });
      expect(log.join("")).toBe("a.b.c.d.e.f.");
    });
  });

  describe("requests", () => {
    test("no tools and no system prompt", async () => {
      await using server = modelServer([call("weather", PARIS), say("A summary.")]);
      const talk = open(server);
      await talk.next();
      talk.answer();
      Object.assign(talk, { tools: [], system: " " });
      expect(textOf(await talk.next())).toBe("A summary.");
      expect(server.requests[1].system).toBe("");
    });

    test.each([false, true])("images in a prompt and in results (error: %p)", async (isError) => {
      const calls = [{ name: "weather" }, { name: "weather" }];
      await using server = modelServer([reply({ calls }), say("I see.")]);
      const talk = open(server, { messages: [userMessage([textBlock("Look"), image])] });
      await talk.next();
      talk.answer([image], isError);
      await talk.next();
      const seen = server.requests[1].messages.flatMap((message) => message.images);
      expect(seen).toEqual(Array(3).fill({ mimeType: "image/png", data: PNG }));
    });

    test("every thinking level is accepted", async () => {
      await using server = modelServer(() => say("Hi"));
      for (const thinking of THINKING_LEVELS) await open(server, { thinking }).next();
      expect(server.requests).toHaveLength(THINKING_LEVELS.length);
    });

    test("an output schema reaches the model", async () => {
      await using server = modelServer(() => say('{"verdict":1}'));
      const schema = {
        type: "object",
        properties: { verdict: { type: "integer", minimum: 1 } },
        required: ["verdict"],
      };
      await open(server, { tools: [], output: { type: "json_schema", name: "answer", schema } }).next();
      expect(server.requests[0].raw).toContain("verdict");
    });

    test("half an emoji is never sent", async () => {
      const half = "cut \ud83d";
      await using server = modelServer([call("weather", JSON.stringify({ city: half })), say("Fine.")]);
      const talk = open(server, {
        system: half,
        messages: [userMessage(half)],
        tools: [{ ...weather, description: half }],
      });
      await talk.next();
      talk.answer([textBlock(half)]);
      await talk.next();
      expect(server.requests[1].lastResult).toContain("cut \ufffd");
    });

    test("awkward names and schemas are adapted, and calls are mapped back", async () => {
      const parameters = {
        $schema: "http://json-schema.org/draft-07/schema#",
        oneOf: [
          { type: "object", properties: { "filter[id]": { type: "array" }, kind: { const: "a" } } },
          { type: "object", properties: { rows: { type: "array", items: { type: ["object", "null"] } } } },
        ],
      };
      const echo = ({ tools: [tool] }) => call(tool.name, { [Object.keys(tool.parameters.properties)[0]]: [7] });
      await using server = modelServer([echo, say("Fine.")]);
      const talk = open(server, { tools: [{ name: "3d.files/list", description: "", parameters }] });
      expect(toolCallsOf(await talk.next())).toMatchObject([
        { name: "3d.files/list", arguments: { "filter[id]": [7] } },
      ]);
      talk.answer();
      await talk.next();
      const { tools, messages } = server.requests[1];
      expect(messages[1].calls[0].name).toBe(tools[0].name);
      expect(tools[0].parameters.properties).toContainKeys(Object.keys(messages[1].calls[0].args));
    });

    test("each request begins with the one before", async () => {
      await using server = modelServer(() => call("weather", PARIS, { thinking: "Again.", text: "Once more." }));
      const talk = open(server, { thinking: "low", cache: "disabled" });
      for (let turn = 0; turn < 4; turn++) {
        await talk.next();
        talk.answer();
      }
      const wire = server.requests.map(({ body }) => JSON.stringify(body.messages ?? body.input ?? body.contents));
      for (let turn = 1; turn < 4; turn++) expect(wire[turn]).toStartWith(wire[turn - 1].slice(0, -1));
    });
  });

  describe("reasoning", () => {
    async function afterThinking(server) {
      const talk = open(server, { thinking: "high" });
      await talk.next();
      talk.answer();
      return talk;
    }
    const thinker = () => modelServer(() => call("weather", PARIS, { thinking: "Paris, then." }));

    test("survives saving and loading", async () => {
      await using server = thinker();
      const talk = await afterThinking(server);
      talk.messages = JSON.parse(JSON.stringify(talk.messages));
      talk.tools = structuredClone(talk.tools);
      await talk.next();
      expect(reasoningIn(server.requests[1])).toHaveLength(1);
    });

    test("is kept when one reply follows another", async () => {
      await using server = modelServer(() => say("More.", { thinking: "Hm." }));
      const talk = open(server, { thinking: "high" });
      for (let turn = 0; turn < 3; turn++) await talk.next();
      expect(reasoningIn(server.requests[2])).toHaveLength(2);
    });

    test.each([
      ["the system prompt", (talk) => (talk.system = "Be thorough.")],
      ["the tools", (talk) => (talk.tools = [weather, { ...weather, name: "forecast" }])],
      ["an earlier message", (talk) => (talk.messages[0] = userMessage("A summary"))],
    ])("is dropped when %s changes, and kept again from there on", async (_, change) => {
      await using server = thinker();
      const talk = await afterThinking(server);
      change(talk);
      await talk.next();
      talk.answer();
      await talk.next();
      expect(server.requests.map((request) => reasoningIn(request).length)).toEqual([0, 0, 1]);
    });

    test.each(PROTOCOL_NAMES.filter((other) => other !== protocol))("stays behind on a switch to %s", async (other) => {
      await using server = thinker();
      const talk = await afterThinking(server);
      talk.model = modelAt(server, other);
      await talk.next();
      expect(server.requests[1]).toMatchObject({ protocol: other, lastResult: expect.stringContaining("Sunny") });
      expect(server.requests[1].raw).not.toContain("Paris, then.");
    });
  });

  describe("failures", () => {
    test.each([
      [400, "invalid_request", false],
      [401, "auth", false],
      [403, "auth", false],
      [408, "server", true],
      [429, "rate_limit", true],
      [500, "server", true],
      [529, "server", true],
    ])("%d is %s, and the SDK does not retry", async (status, kind, retryable) => {
      await using server = modelServer([fail(status, { message: "In the vendor's words" })]);
      const error = await failureOf(open(server).next());
      expect(error).toMatchObject({ kind, retryable, status });
      expect(error.message).toContain("In the vendor's words");
      if (!google) expect(error.message).toContain(REQUEST_ID);
    });

    test("a request that is too large is an overflow", async () => {
      await using server = modelServer([], { contextWindow: 10 });
      expect(await failureOf(open(server).next())).toMatchObject({ kind: "overflow" });
    });

    test("an error in mid-reply can be retried", async () => {
      await using server = modelServer([failMidStream({ text: "Half" })]);
      const error = await failureOf(open(server).next());
      expect(error).toMatchObject({ kind: "server", retryable: true, message: expect.stringContaining("Overloaded") });
    });

    test.each([
      ["closes early", closeEarly({ calls: [{ name: "weather", args: PARIS }] }), "broken_stream"],
      ["is reset", reset({ text: "Half" }), "broken_stream"],
      ["never starts", reset(), "network"],
    ])("a stream that %s is no answer", async (_, step, kind) => {
      await using server = modelServer([step]);
      expect(await failureOf(open(server).next())).toMatchObject({ kind, retryable: true });
    });

    test("pings are no progress, and an abort ends the wait", async () => {
      await using server = modelServer([stall({ text: "Half", pings: true })]);
      const controller = new AbortController();
      const reason = new Error("idle");
      let timer;
      const touch = () => {
        clearTimeout(timer);
        timer = setTimeout(() => controller.abort(reason), 150);
      };
      const stream = { signal: controller.signal, onDelta: touch, onActivity: touch };
      expect(await failureOf(open(server).next(stream))).toBe(reason);
    });

    test("a credential source is asked for each attempt", async () => {
      await using server = modelServer(() => say("Hi"));
      let issued = 0;
      const credentials = { current: () => `token-${++issued}`, invalidate() {} };
      const talk = chat(modelAt(server, protocol, { credentials }));
      await talk.next();
      await talk.next();
      expect(Object.values(server.requests[1].headers).join()).toContain("token-2");
    });
  });
});
