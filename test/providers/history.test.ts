import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { model, registerProvider } from "../../providers/index.ts";
import { textBlock, textOf, toolCallsOf, userMessage } from "../../src/core/messages.ts";
import { agentWith, echo } from "../support/agent.ts";
import { call, fail, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { chat, failureOf, image, modelAt, PNG, weather } from "../support/providers.ts";

const assistant = (...content) => ({
  role: "assistant",
  content,
  stopReason: "stop",
  api: "a",
  provider: "b",
  model: "c",
});
const toolCall = (id, name = "weather") => ({ type: "toolCall", id, name, arguments: {} });
const result = (toolCallId, text) => ({
  role: "toolResult",
  toolCallId,
  toolName: "other",
  content: [textBlock(text)],
  isError: false,
});

/** A conversation with an adapter that notes the requests that reach it. */
function spied(fields, overrides = {}) {
  const seen = [];
  const api = crypto.randomUUID();
  registerProvider(api, () => async (request) => {
    seen.push(request);
    return { content: [textBlock("Hi")], stopReason: "stop" };
  });
  return Object.assign(chat(model("acme/m", { api, ...overrides }, {}), fields), { seen });
}

const text = fc.constantFrom("", " \n", "hello", "half \ud83d").map(textBlock);
const id = fc.constantFrom("", "a", "b", "abcdefghi", "call|with spaces", "x".repeat(200));
const input = fc.array(fc.oneof(text, fc.constantFrom(image, { ...image, data: "bm90IGFuIGltYWdl" })), {
  maxLength: 3,
});
const block = fc.oneof(
  text,
  fc.constant({ type: "thinking", thinking: "Hm.", opaque: { signature: "foreign" } }),
  fc.tuple(id, fc.constantFrom("weather", "gone.tool", "")).map(([callId, name]) => toolCall(callId, name)),
);
const anyHistory = fc.array(
  fc.oneof(
    input.map(userMessage),
    fc.array(block, { maxLength: 4 }).map((content) => assistant(...content)),
    fc.record({ toolCallId: id, content: input, isError: fc.boolean() }).map((fields) => ({ ...result(), ...fields })),
  ),
  { maxLength: 8 },
);

test.each([
  ...PROTOCOL_NAMES.map((protocol) => [protocol, undefined]),
  ["anthropic-messages", "claude-haiku-4-5"],
  ["bedrock-converse-stream", "global.anthropic.claude-haiku-4-5-20251001-v1:0"],
  ["google-generative-ai", "gemini-2.5-pro"],
])("any history becomes one that %s accepts (%s), and is left as it was", async (protocol, modelId) => {
  await using server = modelServer(() => say("Fine."));
  for (const messages of await fc.sample(anyHistory, { seed: 3, numRuns: 60 })) {
    const before = JSON.stringify(messages);
    await chat(modelAt(server, protocol, { id: modelId }), { messages: [...messages], thinking: "low" }).next();
    expect(JSON.stringify(messages)).toBe(before);
  }
});

test("a late result joins its call, a missing one is made up, and an orphan is dropped", async () => {
  const messages = [
    userMessage("Go"),
    assistant(toolCall("a"), toolCall("b")),
    userMessage("Hurry"),
    result("b", "B"),
    result("z", "Z"),
  ];
  const talk = spied({ messages });
  await talk.next();
  expect(talk.seen[0].messages.slice(2)).toMatchObject([
    { toolCallId: "a", isError: true },
    { toolCallId: "b", toolName: "weather", content: [{ text: "B" }] },
    { role: "user", content: [{ text: "Hurry" }] },
  ]);
});

test("old messages are not worked on again", async () => {
  const talk = spied();
  for (let turn = 0; turn < 3; turn++) {
    await talk.next();
    talk.say("More");
  }
  talk.seen[1].messages.forEach((message, index) => expect(talk.seen[2].messages[index]).toBe(message));
  expect(talk.seen[2].tools).toBe(talk.seen[0].tools);
});

test("an image gets its true type, or a note if it is none or the model is blind", async () => {
  const content = [
    { ...image, mimeType: "image/jpeg" },
    { ...image, data: "AAAA" },
  ];
  const [sighted, blind] = [true, false].map((images) => spied({ messages: [userMessage(content)] }, { images }));
  await sighted.next();
  await blind.next();
  expect(sighted.seen[0].messages[0].content).toMatchObject([{ mimeType: "image/png", data: PNG }, { type: "text" }]);
  expect(textOf(blind.seen[0].messages[0])).toContain("reads only text");
});

test("the output cap leaves room for the input", async () => {
  const limits = { contextWindow: 10_000, maxOutputTokens: 8000 };
  const talks = [
    spied({}, limits),
    spied({ maxTokens: 100 }, limits),
    spied({ messages: [userMessage("word ".repeat(3000))] }, limits),
    spied({}),
  ];
  for (const talk of talks) await talk.next();
  const [roomy, asked, crowded, unknown] = talks.map((talk) => talk.seen[0].maxTokens);
  expect([roomy, asked, unknown]).toEqual([8000, 100, undefined]);
  expect(crowded).toBeWithin(3000, 10_000 - 3750);
});

test.each([
  [["low", "high"], "off", "low"],
  [["off", "high"], "minimal", "high"],
  [["low", "high"], "max", "high"],
  [[], "high", undefined],
  [undefined, "off", "off"],
  [["low", "high"], undefined, undefined],
  [undefined, "high", "high"],
])("with the levels %j, %s becomes %s", async (thinkingLevels, thinking, sent) => {
  const talk = spied({ thinking }, { thinkingLevels });
  await talk.next();
  expect(talk.seen[0].thinking).toBe(sent);
});

test("reasoning that the vendor refuses is dropped once and for all", async () => {
  const step = call("weather", {}, { thinking: "Hm." });
  const refusal = fail(400, { message: "messages.1.content.0: Invalid `signature` in `thinking` block" });
  await using server = modelServer([step, refusal, step, say("Done.")]);
  const talk = chat(modelAt(server, "anthropic-messages"));
  for (let turn = 0; turn < 3; turn++) {
    await talk.next();
    talk.answer();
  }
  const kept = server.requests.map(({ messages }) => messages.flatMap((message) => message.reasoning).length);
  expect(kept).toEqual([0, 1, 0, 1]);
  expect(talk.notices).toHaveLength(1);
});

test("a request with no reasoning in it is not sent twice", async () => {
  await using server = modelServer([fail(400, { message: "Invalid signature" })]);
  expect(await failureOf(chat(modelAt(server, "anthropic-messages")).next())).toMatchObject({
    kind: "invalid_request",
  });
});

test("schemas are put in the forms that every vendor reads", async () => {
  const parameters = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    $defs: { Add: { properties: { op: { const: "add" }, rows: { type: "array" } }, required: ["op", "rows"] } },
    oneOf: [
      { $ref: "#/$defs/Add" },
      { properties: { op: { const: "drop" }, type: { type: ["object", "null"], properties: {} } }, required: ["op"] },
    ],
  };
  const talk = spied({ tools: [{ ...weather, parameters }] });
  await talk.next();
  expect(talk.seen[0].tools[0].parameters).toEqual({
    $defs: expect.any(Object),
    type: "object",
    properties: {
      op: { anyOf: [{ enum: ["add"] }, { enum: ["drop"] }] },
      rows: { type: "array", items: {} },
      type: { anyOf: [{ type: "object", properties: {} }, { type: "null" }] },
    },
    required: ["op"],
  });
});

test("a tool whose schema has no end is left out by name, and the others stay", async () => {
  const endless = { type: "object", properties: {} };
  endless.properties.child = endless;
  const talk = spied({ tools: [{ ...weather, name: "tree", parameters: endless }, weather] });
  await talk.next();
  await talk.next();
  expect(talk.seen[0].tools).toEqual([weather]);
  expect(talk.notices).toEqual([expect.stringContaining("tree is left out")]);
});

test.each([
  ["[1]", "not a JSON object"],
  [`{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, "deep|valid JSON"],
  ["null", undefined],
  [" ", undefined],
])("argument text that is no usable object becomes {} (%#)", async (args, reason) => {
  await using server = modelServer([call("weather", args)]);
  const [made] = toolCallsOf(await chat(modelAt(server, "openai-completions")).next());
  expect(made.arguments).toEqual({});
  expect(made.invalid).toEqual(reason && expect.stringMatching(reason));
});

test.each(PROTOCOL_NAMES)(
  "over %s, a call made with no tools on offer costs reasoning only where it must",
  async (api) => {
    await using server = modelServer([call("guess", {}, { thinking: "Worth a try." }), say("Done.")]);
    const keepsReasoning = async (target, tools) => {
      await using agent = agentWith(modelAt(target, api), { tools, thinking: "low" });
      expect([(await agent.ask()).text, agent.notices()]).toEqual(["Done.", []]);
      return JSON.stringify(target.requests[1].body).includes("Worth a try.");
    };
    await using other = modelServer([call("guess", {}, { thinking: "Worth a try." }), say("Done.")]);
    const usually = await keepsReasoning(other, [echo]);
    expect(await keepsReasoning(server, [])).toBe(usually && api !== "bedrock-converse-stream");
  },
);
