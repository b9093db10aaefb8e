import { describe, expect, test } from "bun:test";
import { BACKENDS } from "../../providers/backends.ts";
import { catalog } from "../../providers/catalog/index.ts";
import { defaultModelId, model } from "../../providers/index.ts";
import { textBlock, textOf, toolCallsOf } from "../../src/core/messages.ts";
import { THINKING_LEVELS } from "../../src/core/provider.ts";
import { call, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { chat, eventStream, failureOf, image, KEY_VARIABLES, modelAt, rawServer } from "../support/providers.ts";

const EVERY_KEY = Object.fromEntries(KEY_VARIABLES.map((name) => [name, `value-of-${name}`]));
const choice = (delta, finish_reason?) => ({ choices: [{ delta, finish_reason }] });

/** The request that a model is sent after one call and its result. The server's own answer does not matter. */
async function sent(name, { overrides, env = EVERY_KEY, ...fields } = {}) {
  using server = rawServer(() => new Response("", { status: 500 }));
  const talk = chat(model(name, { baseUrl: server.url, ...overrides }, env), fields);
  talk.messages.push({
    role: "assistant",
    content: [{ type: "toolCall", id: "toolu_1", name: "weather", arguments: {} }],
  });
  talk.answer([textBlock("Sunny"), image]);
  await failureOf(talk.next());
  return server.requests[0];
}

describe("naming a model", () => {
  test("a listed model has its price, window and levels", () => {
    expect(model("anthropic/claude-sonnet-5-6", {}, { ANTHROPIC_API_KEY: " key\r\n" })).toMatchObject({
      api: "anthropic-messages",
      apiKey: "key",
      contextWindow: 1_000_000,
      cost: { input: 2, output: 10, cacheRead: 0.1, cacheWrite: 2.5 },
    });
  });

  test("an unlisted model has an unknown price, not a zero one", () => {
    expect(model("groq/acme/next", {}, {})).toMatchObject({ provider: "groq", id: "acme/next" });
    expect(model("groq/acme/next", {}, {}).cost).toBeUndefined();
    expect(catalog().models.filter(({ name, cost }) => cost?.input <= 0 && !name.endsWith(":free"))).toEqual([]);
  });

  test.each([
    ["antropic/x", "Did you mean anthropic?"],
    ["constructor/x", "Unknown backend"],
    ["gpt-6.2-sol", "such as openai/gpt-6.2-sol"],
    ["openai/", "BACKEND/ID"],
  ])("%s is refused", (name, advice) => {
    expect(() => model(name, {}, {})).toThrow(advice);
  });

  test("the default is the first vendor with a key, and is in the table", () => {
    expect(defaultModelId({ HF_TOKEN: "x", AWS_ACCESS_KEY_ID: "x", ANTHROPIC_API_KEY: "" })).toBeUndefined();
    expect(defaultModelId({ GROQ_API_KEY: "x", OPENAI_API_KEY: "x" })).toBe("openai/gpt-6.2-sol");
    for (const [name, { defaultModel }] of Object.entries(BACKENDS)) {
      if (defaultModel) expect(model(`${name}/${defaultModel}`, {}, {}).contextWindow).toBeNumber();
    }
  });

  test.each([
    ["mistral/m", {}, "Set MISTRAL_API_KEY"],
    ["mistral/m", { apiKey: "a\nb" }, "line break"],
    ["local/m", { baseUrl: "localhost:1" }, "http://"],
    ["local/m", { headers: { "x-team": "a\r\nb" } }, "x-team"],
    ["acme/m", { api: "openai-completion" }, "Did you mean openai-completions?"],
  ])("%s with %j says what to fix, and sends nothing", async (name, overrides, advice) => {
    using server = rawServer(() => eventStream());
    const error = await failureOf(chat(model(name, { baseUrl: server.url, ...overrides }, {})).next());
    expect(error).toMatchObject({ kind: "usage", message: expect.stringContaining(advice) });
    expect(server.requests).toEqual([]);
  });
});

describe("every backend", () => {
  const overHttp = Object.entries(BACKENDS).filter(([name]) => name !== "extension");

  test.each(overHttp)("%s makes a round trip with its own key and no other", async (name, row) => {
    await using server = modelServer([call("weather", {}, { thinking: "Hm." }), say("Fine.")]);
    const talk = chat(model(`${name}/${row.defaultModel ?? "m"}`, { baseUrl: `${server.url}/v1` }, EVERY_KEY));
    if (name === "bedrock") talk.model.baseUrl = server.url;
    await talk.next();
    talk.answer();
    expect(textOf(await talk.next())).toBe("Fine.");
    const keys = JSON.stringify(server.requests[1].headers).match(/(?<=value-of-)\w+/g) ?? [];
    expect(keys).toEqual(row.keyVariables?.slice(0, 1) ?? []);
  });

  test.each([
    ["anthropic-messages", ["claude-haiku-4-5", "claude-opus-4-6", "claude-opus-5", "claude-haiku-5-5", "claude-new"]],
    ["openai-responses", ["gpt-4.1", "gpt-5.1", "gpt-5.4", "gpt-6-luna", "gpt-6-astra"]],
    ["google-generative-ai", ["gemini-2.5-flash", "gemini-2.5-pro", "gemini-3.5-flash", "gemini-3.1-pro-preview"]],
    [
      "bedrock-converse-stream",
      ["global.anthropic.claude-sonnet-4-6", "global.anthropic.claude-haiku-4-5-20251001-v1:0"],
    ],
  ])("each generation of %s takes every thinking level", async (protocol, ids) => {
    await using server = modelServer(() => say("Hi"));
    for (const id of ids) {
      for (const thinking of THINKING_LEVELS) await chat(modelAt(server, protocol, { id }), { thinking }).next();
    }
    expect(server.requests).toHaveLength(ids.length * THINKING_LEVELS.length);
  });
});

describe("what is sent", () => {
  test("the baseline is plain", async () => {
    const { body, headers } = await sent("local/m", { thinking: "high" });
    expect(body).toContainAllKeys(["model", "stream", "stream_options", "tools", "messages"]);
    expect(headers).not.toContainKey("authorization");
  });

  test.each([
    ["anthropic/claude-haiku-5-5", "high", { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
    ["anthropic/claude-haiku-5-5", "off", { thinking: { type: "disabled" } }],
    ["openai/gpt-6-luna", "off", { store: false, reasoning: { effort: "none" }, prompt_cache_key: expect.any(String) }],
    ["google/gemini-2.5-flash", "off", { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
    ["google/gemini-4-argon", "max", { generationConfig: { thinkingConfig: { thinkingLevel: "HIGH" } } }],
    ["bedrock/global.openai.gpt-6-sol", "low", { additionalModelRequestFields: { reasoning: { effort: "low" } } }],
    ["groq/openai/gpt-oss-120b", "high", { reasoning_effort: "high", max_completion_tokens: 65_536 }],
    ["openrouter/acme/m", "low", { reasoning: { effort: "low" } }],
    ["together/m", "low", { reasoning: { enabled: true } }],
    ["deepseek/deepseek-v4-pro", "off", { thinking: { type: "disabled" } }],
    ["deepseek/deepseek-v4-pro", "max", { thinking: { type: "enabled" }, reasoning_effort: "max" }],
    ["zai/glm-5.3", "low", { thinking: { type: "enabled", clear_thinking: false }, tool_stream: true }],
    ["qwen/qwen3.8-max", "off", { enable_thinking: false }],
    ["vllm/m", "off", { chat_template_kwargs: { enable_thinking: false } }],
  ])("%s, thinking %s", async (name, thinking, expected) => {
    expect((await sent(name, { thinking })).body).toMatchObject(expected);
  });

  test("Mistral gets short ids and no user message after a result", async () => {
    const { body } = await sent("mistral/m");
    expect(body.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "assistant", "user"]);
    expect(body.messages[3].tool_call_id).toMatch(/^[a-z\d]{9}$/i);
    expect(body).not.toContainKey("stream_options");
  });

  test("DeepSeek gets reasoning_content even where there was none", async () => {
    expect((await sent("deepseek/m")).body.messages[2].reasoning_content).toBe("");
  });

  test.each([
    ["anthropic/claude-sonnet-5-6", 4],
    ["openrouter/anthropic/claude-sonnet-5.6", 3],
    ["bedrock/global.anthropic.claude-sonnet-5-5", 3],
    ["bedrock/arn:aws:bedrock:eu-west-1:1:application-inference-profile/a1", 3],
    ["bedrock/global.openai.gpt-6-sol", 0],
    ["openrouter/qwen/qwen3.7-max", 3],
    ["litellm/claude-sonnet-5-6", 3],
    ["openrouter/acme/m", 0],
  ])("%s gets %d cache marks, unless caching is off", async (name, count) => {
    const marks = async (cache) =>
      JSON.stringify(await sent(name, { cache })).split(/cache_control|cachePoint/).length - 1;
    expect([await marks("auto"), await marks("disabled"), await marks({ system: true })]).toEqual([
      count,
      0,
      Math.min(count, 1),
    ]);
  });

  test.each(["anthropic", "local", "openai", "google", "bedrock"])(
    "%s is asked for JSON, and takes extra fields",
    async (name) => {
      const { body } = await sent(`${name}/m`, {
        output: { type: "json_object" },
        overrides: { compat: { extraBody: { top_k: 3 } } },
      });
      expect(JSON.stringify(body)).toMatch(/JSON object|application\/json/);
      expect(body.top_k).toBe(3);
    },
  );

  test.each([
    ["anthropic/m", { ANTHROPIC_AUTH_TOKEN: "t" }, "/v1/messages", { authorization: "Bearer t" }],
    ["openai/m", { OPENAI_API_KEY: "k", OPENAI_ORG_ID: "org" }, "/responses", { "openai-organization": "org" }],
    [
      "vertex/m",
      { GOOGLE_CLOUD_API_KEY: "k" },
      "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse",
      { "x-goog-api-key": "k" },
    ],
    [
      "vertex/m",
      { GOOGLE_CLOUD_API_KEY: "ya29.t", GOOGLE_CLOUD_PROJECT: "p", GOOGLE_CLOUD_LOCATION: "eu" },
      "/v1beta1/projects/p/locations/eu/publishers/google/models/m:streamGenerateContent?alt=sse",
      { authorization: "Bearer ya29.t" },
    ],
    [
      "bedrock/arn:aws:bedrock:eu-west-1:1:profile/x",
      { AWS_BEARER_TOKEN_BEDROCK: "AKID:secret:session", AWS_REGION: "us-west-2" },
      "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Aprofile%2Fx/converse-stream",
      {
        authorization: expect.stringMatching(/Credential=AKID\/\d+\/eu-west-1\/bedrock\//),
        "x-amz-security-token": "session",
      },
    ],
  ])("%s with %j", async (name, env, path, headers) => {
    expect(await sent(name, { env })).toMatchObject({ path, headers });
  });

  test.each(["/", "/openai/v1/", "/openai/deployments/d/chat/completions?api-version=1"])(
    "Azure's endpoint may end in %s",
    async (end) => {
      await using server = modelServer([say("Hi")]);
      await chat(modelAt(server, "azure-openai-responses", { baseUrl: server.url + end })).next();
      expect(server.requests[0].path).toBe("/openai/v1/responses");
    },
  );

  test.each(PROTOCOL_NAMES)("%s sends the model's headers", async (protocol) => {
    await using server = modelServer([say("Hi")]);
    await chat(modelAt(server, protocol, { headers: { "X-Team": "blue" } })).next();
    expect(server.requests[0].headers["x-team"]).toBe("blue");
  });
});

describe("loose Chat Completions streams", () => {
  async function decoded(...events) {
    using server = rawServer(() => eventStream(...events));
    return await chat(model("local/m", { baseUrl: server.url }, {})).next();
  }
  const piece = (fields, name, args) => choice({ tool_calls: [{ ...fields, function: { name, arguments: args } }] });

  test.each([
    [
      "every call at index 0",
      [piece({ index: 0, id: "a" }, "f", '{"n":1}'), piece({ index: 0, id: "b" }, "g", '{"n":2}')],
    ],
    ["no index", [piece({ id: "a" }, "f", '{"n"'), piece({}, "", ":1}"), piece({ id: "b" }, "g", { n: 2 })]],
    ["no id", [piece({ index: 0 }, "f", '{"n":1}'), piece({ index: 1 }, "g", '{"n":2}')]],
    [
      "interleaved, with names repeated",
      [
        piece({ index: 0, id: "a" }, "f", '{"n"'),
        piece({ index: 1, id: "b" }, "g", null),
        piece({ index: 0, id: "a" }, "f", ":1}"),
        piece({ index: 1, id: "" }, "g", '{"n":2}'),
      ],
    ],
  ])("%s", async (_, pieces) => {
    const reply = await decoded(...pieces, choice({}, "stop"));
    expect(reply.stopReason).toBe("toolUse");
    expect(toolCallsOf(reply)).toMatchObject([
      { name: "f", arguments: { n: 1 } },
      { name: "g", arguments: { n: 2 } },
    ]);
  });

  test("with no finish reason, only a proper close makes an answer", async () => {
    const usage = { prompt_tokens: 1, completion_tokens: 1 };
    expect(await decoded(choice({ content: "Hi" }), "[DONE]")).toMatchObject({ stopReason: "stop" });
    expect(await decoded(choice({ content: "Hi" }), { choices: [], usage })).toMatchObject({ stopReason: "stop" });
    expect(await failureOf(decoded({ ...choice({ content: "Hi" }), usage }))).toMatchObject({ kind: "broken_stream" });
  });

  test("a stream that stays open after its end is let go", async () => {
    const events = await eventStream(choice({ content: "Hi" }, "stop"), "[DONE]").bytes();
    using server = rawServer(
      () => new Response(new ReadableStream({ start: (controller) => controller.enqueue(events) })),
    );
    expect(textOf(await chat(model("local/m", { baseUrl: server.url }, {})).next())).toBe("Hi");
  });
});
