import { describe, expect, test } from "bun:test";
import { BACKENDS } from "../../providers/backends.ts";
import { defaultModelId, model } from "../../providers/index.ts";
import { textOf } from "../../src/core/messages.ts";
import { VERSION } from "../../src/util/version.ts";
import { AWS_KEYS, call, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { backendAt, chat, failureOf, modelAt } from "../support/providers.ts";

async function requestOf(configAt) {
  await using server = modelServer([call("weather", {}, { thinking: "Hm." }), say("Sunny.")]);
  await chat(configAt(server)).roundTrip();
  return server.requests[1];
}

test.each(PROTOCOL_NAMES)("over %s, phi names itself", async (protocol) => {
  expect((await requestOf((server) => modelAt(server, protocol))).headers["user-agent"]).toBe(`phi/${VERSION}`);
});

describe("Vertex", () => {
  const PROJECT = { GOOGLE_CLOUD_PROJECT: "acme", GOOGLE_CLOUD_LOCATION: "us-east5" };

  test("Claude is asked in Anthropic's protocol, and has Anthropic's price", async () => {
    const name = "vertex/claude-sonnet-5-6";
    const request = await requestOf((server) => backendAt(server, name, { apiKey: "ya29.token" }, PROJECT));
    expect(request.path).toBe(
      "/v1/projects/acme/locations/us-east5/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict",
    );
    expect(request.messages[1].reasoning).toHaveLength(1);
    expect(model(name, {}, {}).cost).toEqual(model("anthropic/claude-sonnet-5-6", {}, {}).cost);
  });

  test("Claude with an API key says what to do, and sends nothing", async () => {
    await using server = modelServer([]);
    const error = await failureOf(chat(backendAt(server, "vertex/claude-sonnet-5-6", {}, PROJECT)).next());
    expect(error).toMatchObject({ kind: "usage", message: expect.stringContaining("needs a project and a login") });
  });

  test("GOOGLE_GENAI_USE_VERTEXAI takes GOOGLE_API_KEY there", () => {
    const env = { GOOGLE_API_KEY: "key", GOOGLE_GENAI_USE_VERTEXAI: "True" };
    expect(model(defaultModelId(env), {}, env)).toMatchObject({ provider: "vertex", apiKey: "key" });
    expect(defaultModelId({ ...env, GOOGLE_GENAI_USE_VERTEXAI: "false" })).toStartWith("google/");
  });
});

test.each([
  ["gpt-6.2-sol", "/openai/deployments/blue", "/openai/v1/responses", "blue"],
  ["gpt-6.2-sol", "/models", "/openai/v1/responses", "gpt-6.2-sol"],
  ["gpt-6.2-sol", "/api/projects/p", "/api/projects/p/openai/v1/responses", "gpt-6.2-sol"],
  ["claude-sonnet-5-6", "", "/anthropic/v1/messages", "claude-sonnet-5-6"],
  ["blue", "/anthropic/v1/messages", "/anthropic/v1/messages", "blue"],
  ["DeepSeek-V4", "/", "/openai/v1/chat/completions", "DeepSeek-V4"],
  ["blue", "/models/chat/completions?api-version=1", "/openai/v1/chat/completions", "blue"],
])("on Azure, %s at an endpoint that ends in %j goes to %s as %s", async (id, end, path, deployment) => {
  const request = await requestOf((server) => backendAt(server, `azure/${id}`, { baseUrl: server.url + end }));
  expect(request).toMatchObject({ path, model: deployment });
});

test("Bedrock takes a region in place of a base URL", () => {
  const env = { AWS_ACCESS_KEY_ID: AWS_KEYS.accessKeyId, AWS_REGION: "us-east-1" };
  const config = model("bedrock/m", { baseUrl: "eu-west-3" }, env);
  expect([config.baseUrl, config.compat.region]).toEqual([undefined, "eu-west-3"]);
});

test("the key of Z.ai's Coding Plan works at zai-coding, and zai says so at once", async () => {
  await using server = modelServer([say("Hi")], { account: { codingPlan: true } });
  const ask = (backend) => {
    const baseUrl = server.url + new URL(BACKENDS[backend].baseUrl).pathname;
    return chat(backendAt(server, `${backend}/glm-5.3`, { baseUrl })).next();
  };
  expect(await failureOf(ask("zai"))).toMatchObject({ kind: "quota", message: expect.stringContaining("zai-coding") });
  expect(textOf(await ask("zai-coding"))).toBe("Hi");
});

test.each([
  ["openai/gpt-6.2-sol", ({ body }) => body.prompt_cache_key],
  ["openai-chat/gpt-5.5", ({ body }) => body.prompt_cache_key],
  ["mistral/mistral-medium-latest", ({ body }) => body.prompt_cache_key],
  ["openrouter/acme/m", ({ headers }) => headers["x-session-id"]],
])("%s gets one cache key for all sessions that begin alike", async (name, keyOf) => {
  await using server = modelServer(() => say("Hi"));
  for (const fields of [{}, { sessionId: "another" }, { system: "Be long." }, { cache: "disabled" }]) {
    await chat(backendAt(server, name), fields).next();
  }
  const [first, same, other, none] = server.requests.map(keyOf);
  expect([typeof first, same === first, other === first, none]).toEqual(["string", true, false, undefined]);
});
