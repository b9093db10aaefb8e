import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { EventStreamCodec } from "@smithy/core/event-streams";
import { AwsClient } from "aws4fetch";
import { describe, expect, test } from "bun:test";
import OpenAI from "openai";
import {
  API_KEY,
  AWS_KEYS,
  call,
  closeEarly,
  fail,
  failMidStream,
  modelServer,
  reply,
  reset,
  say,
  stall,
} from "./index.ts";

// The clients here are the vendors' own, so that the server is checked against something other than phi.

const SCHEMA = { type: "object", properties: { path: { type: "string" } } };
const FIRST = reply({
  thinking: "Let me look.",
  text: "Reading 🙂",
  calls: [{ name: "read", args: { path: "a" } }],
  chunkSize: 3,
});
const MARKER = { type: "ephemeral" };

function post(url, body, headers = {}, signal?) {
  return fetch(url, { method: "POST", body: JSON.stringify(body), headers, signal });
}

function awsFrames(bytes) {
  const codec = new EventStreamCodec(
    (data) => Buffer.from(data).toString(),
    (text) => Buffer.from(text),
  );
  const events = [];
  for (let rest = Buffer.from(bytes); rest.length > 0; rest = rest.subarray(rest.readUInt32BE())) {
    events.push(JSON.parse(Buffer.from(codec.decode(rest.subarray(0, rest.readUInt32BE())).body).toString()));
  }
  return events;
}

const BEDROCK_PATH = `/model/${encodeURIComponent("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5-6")}/converse-stream`;

function responsesClient(base) {
  return {
    start: () => ({
      model: "gpt-6.2-sol",
      store: false,
      instructions: "Be brief.",
      tools: [{ type: "function", name: "read", parameters: SCHEMA, strict: false }],
      input: [{ role: "user", content: "Go" }],
    }),
    async turn(url, body) {
      const client = new OpenAI({ apiKey: API_KEY, baseURL: url + base, maxRetries: 0 });
      const events = await Array.fromAsync(await client.responses.create({ ...body, stream: true }));
      const { output } = events.at(-1).response;
      body.input.push(...output, { type: "function_call_output", call_id: output.at(-1).call_id, output: "found" });
    },
  };
}

function googleClient(options) {
  return {
    start: () => ({
      model: "gemini-4-argon",
      config: {
        systemInstruction: "Be brief.",
        tools: [{ functionDeclarations: [{ name: "read", parametersJsonSchema: SCHEMA }] }],
      },
      contents: [{ role: "user", parts: [{ text: "Go" }] }],
    }),
    async turn(baseUrl, body) {
      const client = new GoogleGenAI({ ...options, apiKey: API_KEY, httpOptions: { baseUrl } });
      const chunks = await Array.fromAsync(await client.models.generateContentStream(structuredClone(body)));
      const parts = chunks.flatMap((chunk) => chunk.candidates[0].content.parts).filter((part) => !part.thought);
      const called = parts.find((part) => part.functionCall);
      const functionResponse = { id: called.functionCall.id, name: "read", response: { output: "found" } };
      const text = parts.map((part) => part.text).join("");
      body.contents.push({ role: "model", parts: [{ text }, called] }, { role: "user", parts: [{ functionResponse }] });
    },
  };
}

/** `turn` sends the body, then appends the reply and a tool result to it. */
const CLIENTS = {
  "anthropic-messages": {
    start: () => ({
      model: "claude-sonnet-5-6",
      max_tokens: 2000,
      system: "Be brief.",
      tools: [{ name: "read", input_schema: SCHEMA }],
      messages: [{ role: "user", content: "Go" }],
    }),
    async turn(baseURL, body) {
      const { content } = await new Anthropic({ apiKey: API_KEY, baseURL, maxRetries: 0 }).messages
        .stream(body)
        .finalMessage();
      const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: "found" };
      body.messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    },
  },
  "openai-completions": {
    start: () => ({
      model: "test-model",
      tools: [{ type: "function", function: { name: "read", parameters: SCHEMA } }],
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Go" },
      ],
    }),
    async turn(url, body) {
      const client = new OpenAI({ apiKey: API_KEY, baseURL: `${url}/v1`, maxRetries: 0 });
      const { role, content, tool_calls } = await client.chat.completions.stream(body).finalMessage();
      body.messages.push(
        { role, content, tool_calls },
        { role: "tool", tool_call_id: tool_calls[0].id, content: "found" },
      );
    },
  },
  "openai-responses": responsesClient("/v1"),
  "azure-openai-responses": responsesClient("/openai/v1"),
  "google-generative-ai": googleClient({ vertexai: false }),
  "google-vertex": googleClient({ vertexai: true }),
  "bedrock-converse-stream": {
    start: () => ({
      system: [{ text: "Be brief." }],
      inferenceConfig: { maxTokens: 2000 },
      toolConfig: { tools: [{ toolSpec: { name: "read", inputSchema: { json: SCHEMA } } }] },
      messages: [{ role: "user", content: [{ text: "Go" }] }],
    }),
    async turn(url, body, keys = AWS_KEYS) {
      const client = new AwsClient({ ...keys, service: "bedrock", region: "us-east-1", retries: 0 });
      const response = await client.fetch(url + BEDROCK_PATH, { body: JSON.stringify(body) });
      if (!response.ok) throw new Error(await response.text());
      const events = awsFrames(await response.bytes());
      const joined = (pick) => events.map(({ delta = {} }) => pick(delta)).join("");
      const { toolUse } = events.find((event) => event.start).start;
      const reasoningText = {
        text: joined((d) => d.reasoningContent?.text),
        signature: joined((d) => d.reasoningContent?.signature),
      };
      const content = [
        { reasoningContent: { reasoningText } },
        { text: joined((d) => d.text) },
        { toolUse: { ...toolUse, input: JSON.parse(joined((d) => d.toolUse?.input)) } },
      ];
      const toolResult = { toolUseId: toolUse.toolUseId, content: [{ text: "found" }] };
      body.messages.push({ role: "assistant", content }, { role: "user", content: [{ toolResult }] });
    },
  },
};

describe.each(Object.entries(CLIENTS))("%s", (protocol, client) => {
  test("a tool round trip reads the same in every protocol", async () => {
    await using server = modelServer(() => FIRST);
    const body = client.start();
    for (let round = 0; round < 3; round++) await client.turn(server.url, body);
    expect(server.requests[1]).toMatchObject({
      protocol,
      system: "Be brief.",
      tools: [{ name: "read", parameters: SCHEMA }],
      lastResult: "found",
      messages: [
        { role: "user", text: "Go" },
        { role: "assistant", text: "Reading 🙂", calls: [{ name: "read", args: { path: "a" } }] },
        { role: "tool", text: "found", isError: false },
      ],
    });
  });

  test("a failure and an overflow reach the client with their messages", async () => {
    await using failing = modelServer([fail(403, { message: "Not for you" })]);
    await expect(client.turn(failing.url, client.start())).rejects.toThrow("Not for you");
    await using small = modelServer([], { contextWindow: 10 });
    await expect(client.turn(small.url, client.start())).rejects.toThrow(/too long|exceeds the|maximum context/);
    expect([small.overflows.length, small.requests.length]).toEqual([1, 0]);
  });
});

/** Each row spoils the valid second request of a conversation in one way. */
const REFUSALS = {
  "anthropic-messages": [
    ["without a result", (b) => (b.messages[2].content = "Next")],
    ["no open call", (b) => (b.messages[2].content[0].tool_use_id = "other")],
    ["must come first", (b) => b.messages[2].content.unshift({ type: "text", text: "Hi" })],
    ["Prefill", (b) => b.messages.push({ role: "assistant", content: "Well" })],
    ["non-whitespace", (b) => (b.messages[2].content[0].content = " ")],
    ["lone surrogate", (b) => (b.messages[2].content[0].content = "\ud83d")],
    ["tools: Too small", (b) => (b.tools = [])],
    ["tools.0.name", (b) => (b.tools[0].name = "a.b")],
    ["must be unique", (b) => Object.assign(b, { model: "other", tools: [b.tools[0], b.tools[0]] })],
    ["top level", (b) => (b.tools[0].input_schema = { ...SCHEMA, anyOf: [] })],
    ["property key", (b) => (b.tools[0].input_schema = { type: "object", properties: { $top: {} } })],
    ["different conversation", (b) => (b.system = "Be long.")],
    ["different conversation", (b) => (b.messages[0].content = "Stop")],
    ["Invalid `signature`", (b) => (b.messages[1].content[0].thinking = "Edited")],
    ["type.disabled", (b) => (b.thinking = { type: "disabled" })],
    ["type.adaptive", (b) => Object.assign(b, { model: "claude-haiku-4-5", thinking: { type: "adaptive" } })],
    [
      "greater than",
      (b) => Object.assign(b, { model: "claude-haiku-4-5", thinking: { type: "enabled", budget_tokens: 2000 } }),
    ],
    [
      "block_binding",
      (b) => (b.thinking = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } }),
    ],
    ["temperature", (b) => (b.temperature = 0)],
    ["cache markers", (b) => (b.system = Array(5).fill({ type: "text", text: "a", cache_control: MARKER }))],
    [
      "process image",
      (b) =>
        b.messages[2].content.push({
          type: "image",
          source: { type: "base64", media_type: "image/png", data: "AAAA" },
        }),
    ],
  ],
  "openai-completions": [
    ["without a result", (b) => b.messages.pop()],
    ["messages.3.content", (b) => (b.messages[3].content = [{ type: "image_url", image_url: { url: "data:," } }])],
    ["not valid JSON", (b) => (b.messages[2].tool_calls[0].function.arguments = "{")],
    ["must be unique", (b) => b.messages.push(b.messages[2], b.messages[3])],
    ["/v1/responses", (b) => (b.model = "gpt-5.6")],
    ["length of 9", (b) => (b.model = "mistral-medium-latest")],
  ],
  "openai-responses": [
    ["following item", (b) => delete b.input[2].id],
    ["required 'reasoning' item", (b) => b.input.splice(1, 1)],
    ["encrypted_content", (b) => delete b.input[1].encrypted_content],
    ["different prefix", (b) => (b.instructions = "Be long.")],
    ["no open call", (b) => (b.input[4].call_id = b.input[3].id)],
    ["effort 'none'", (b) => (b.reasoning = { effort: "none" })],
    ["max_output_tokens", (b) => (b.max_output_tokens = 15)],
    ["additionalProperties", (b) => (b.tools[0].strict = true)],
  ],
  "google-generative-ai": [
    ["missing a thought_signature", (b) => delete b.contents[1].parts[1].thoughtSignature],
    ["Corrupted", (b) => (b.contents[1].parts[0].thoughtSignature = b.contents[1].parts[1].thoughtSignature)],
    ["call's id", (b) => delete b.contents[2].parts[0].functionResponse.id],
    ["MINIMAL", (b) => (b.config.thinkingConfig = { thinkingLevel: "MINIMAL" })],
    ["thinking budget", (b) => (b.config.thinkingConfig = { thinkingBudget: 0 })],
    ["empty text", (b) => b.contents[2].parts.push({ text: "" })],
  ],
  "bedrock-converse-stream": [
    ["alternate", (b) => b.messages.push({ role: "user", content: [{ text: "More" }] })],
    ["toolConfig field", (b) => delete b.toolConfig],
    ["toolUse.input", (b) => (b.messages[1].content[2].toolUse.input = { a: { "": 1 } })],
    ["different conversation", (b) => (b.system = [{ text: "Be long." }])],
    ["maxTokens", (b) => delete b.inferenceConfig],
  ],
};

describe.each(Object.entries(REFUSALS))("%s refuses", (protocol, rows) => {
  test.each(rows)("%s", async (reason, spoil) => {
    const client = CLIENTS[protocol];
    await using server = modelServer(() => FIRST, { expectRejections: true });
    const body = client.start();
    await client.turn(server.url, body);
    spoil(body);
    await expect(client.turn(server.url, body)).rejects.toThrow(reason);
    expect(server.rejections).toMatchObject([{ status: 400 }]);
  });
});

test("a missing key, a wrong key and a wrong signature are refused", async () => {
  await using server = modelServer([], { apiKey: "another", expectRejections: true });
  await post(`${server.url}/v1/messages`, {});
  await post(`${server.url}/v1/responses`, {}, { authorization: `Bearer ${API_KEY}` });
  const client = CLIENTS["bedrock-converse-stream"];
  await expect(client.turn(server.url, client.start(), { ...AWS_KEYS, secretAccessKey: "wrong" })).rejects.toThrow(
    "does not match",
  );
  expect(server.rejections.map(({ status }) => status)).toEqual([401, 401, 403]);
});

const HELLO = { model: "m", stream: true, messages: [{ role: "user", content: "Hi" }] };

test("disposing throws once the script has run out", async () => {
  const server = modelServer([say("Once")]);
  const ask = () => post(`${server.url}/v1/chat/completions`, HELLO);
  expect([(await ask()).status, (await ask()).status]).toEqual([200, 400]);
  await expect(server[Symbol.asyncDispose]()).rejects.toThrow("no step for request 2");
});

test("faults take the place of the stream's end", async () => {
  const partial = { text: "Half" };
  await using server = modelServer([
    failMidStream(partial),
    closeEarly(partial),
    reset(partial),
    reset(),
    call("read", '{"pa'),
  ]);
  const ask = async () => (await post(`${server.url}/v1/chat/completions`, HELLO)).text();
  expect(await ask()).toMatch(/Half.*\n\ndata: {"error".*\n\n$/);
  expect(await ask()).toMatch(/Half.*"finish_reason":null}]}\n\n$/);
  await expect(ask()).rejects.toMatchObject({ code: "ECONNRESET" });
  await expect(ask()).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(await ask()).toContain(String.raw`"arguments":"{\"pa"`);
});

test("a stalled stream stays open, and does not hold up disposal", async () => {
  await using server = modelServer([stall(), stall({ pings: true })]);
  const ask = () => post(`${server.url}/v1/chat/completions`, HELLO);
  expect((await ask()).status).toBe(200);
  let text = "";
  for await (const chunk of (await ask()).body) {
    text += Buffer.from(chunk).toString();
    if (text.split("keep-alive").length > 3) break;
  }
  expect(text).not.toContain("[DONE]");
});
