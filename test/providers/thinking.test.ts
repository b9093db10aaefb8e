import { describe, expect, test } from "bun:test";
import { textOf, toolCallsOf } from "../../src/core/messages.ts";
import { agentWith } from "../support/agent.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { backendAt, chat, eventStream, rawServer } from "../support/providers.ts";

const PROFILE = "bedrock/arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1";

async function firstRequest(name, thinking, overrides?, env?) {
  await using server = modelServer([say("Hi")]);
  await chat(backendAt(server, name, overrides, env), { thinking }).next();
  return server.requests[0];
}

describe("the level", () => {
  test.each([
    "anthropic/claude-sonnet-5-6",
    "anthropic/claude-opus-5",
    "anthropic/claude-haiku-5-5",
    "openai/gpt-6.2-sol",
    "openai/gpt-5.5",
    "google/gemini-4-argon",
    "deepseek/deepseek-v4-pro",
    "mistral/mistral-medium-latest",
    "qwen/qwen3.8-max",
    "minimax/MiniMax-M3",
    "zai/glm-5.3",
    "xai/grok-4.7",
    "groq/openai/gpt-oss-120b",
    "vllm/m",
    "llamacpp/m",
    "bedrock/global.moonshotai.kimi-k3.1",
  ])("of %s is left to the vendor unless one is given", async (name) => {
    const setsLevel = /effort|budget|thinkingLevel|enable_thinking|"disabled"/;
    expect((await firstRequest(name, undefined)).raw).not.toMatch(setsLevel);
    expect((await firstRequest(name, "high")).raw).toMatch(setsLevel);
  });

  const onBedrock = (additionalModelRequestFields) => ({ additionalModelRequestFields });

  test.each([
    ["minimax/MiniMax-M4", "low", { thinking: { type: "adaptive" }, output_config: { effort: "low" } }],
    ["minimax/MiniMax-M3", "medium", { thinking: { type: "enabled", budget_tokens: 8192 } }],
    ["qwen/qwen3.8-max", "low", { enable_thinking: true, reasoning_effort: "low" }],
    ["bedrock/global.moonshotai.kimi-k3.1", "low", onBedrock({ reasoning_effort: "low" })],
    ["bedrock/global.zai.glm-5.3", "max", onBedrock({ reasoning_effort: "max" })],
    ["bedrock/global.openai.gpt-6-sol", "off", onBedrock({ reasoning: { effort: "none" } })],
    ["bedrock/global.openai.gpt-6.2-sol", "off", onBedrock({ reasoning: { effort: "low" } })],
    [PROFILE, "high", { ...onBedrock({ output_config: { effort: "high" } }), inferenceConfig: { maxTokens: 32_000 } }],
  ])("reaches %s as %s", async (name, thinking, expected) => {
    expect((await firstRequest(name, thinking)).body).toMatchObject(expected);
  });

  test("of a renamed deployment follows its base model", async () => {
    const { body } = await firstRequest("anthropic/team-default", "high", { baseModel: "claude-sonnet-5-6" });
    expect(body).toMatchObject({ model: "team-default", thinking: { type: "adaptive" }, max_tokens: 128_000 });
  });

  test.each([
    ["us-east-1", { type: "adaptive", display: "summarized" }],
    ["us-gov-west-1", { type: "adaptive" }],
  ])("on Bedrock in %s is %j", async (AWS_REGION, expected) => {
    const { body } = await firstRequest("bedrock/us.anthropic.claude-sonnet-5-5", "high", {}, { AWS_REGION });
    expect(body.additionalModelRequestFields.thinking).toEqual(expected);
  });
});

test("an agent's level and temperature can be changed between runs", async () => {
  await using server = modelServer(() => say("Hi"));
  await using agent = agentWith(backendAt(server, "vllm/m"));
  await agent.ask();
  Object.assign(agent, { thinking: "off", temperature: 0.7 });
  await agent.ask();
  expect(server.requests.map(({ body }) => [body.chat_template_kwargs, body.temperature])).toEqual([
    [undefined, undefined],
    [{ enable_thinking: false }, 0.7],
  ]);
});

describe("what goes back", () => {
  async function secondRequest(name, options = {}) {
    await using server = modelServer([call("weather", {}, { thinking: "Look it up.", ...options }), say("Sunny.")]);
    const talk = chat(backendAt(server, name));
    await talk.roundTrip();
    expect(talk.notices).toEqual([]);
    return server.requests[1];
  }

  test.each(["azure/gpt-6.2-sol", "mistral/mistral-medium-latest", PROFILE])("%s gets its reasoning", async (name) => {
    expect((await secondRequest(name)).messages[1].reasoning).toMatchObject([{ text: "Look it up." }]);
  });

  test("GPT on Bedrock gets all the pieces of its redacted reasoning", async () => {
    const { body } = await secondRequest("bedrock/global.openai.gpt-6-sol", { chunkSize: 5 });
    expect(atob(body.messages[1].content[0].reasoningContent.redactedContent)).toHaveLength(33);
  });

  test("Gemini behind a gateway gets the signature of its call", async () => {
    const { body } = await secondRequest("local/gemini-4-argon");
    expect(body.messages[2].tool_calls[0].extra_content.google.thought_signature).not.toContain("skip");
  });

  test("Kimi gets the call ids that it made, and another model gets ones that it takes", async () => {
    const id = "functions.weather:0";
    await using server = modelServer([call("weather", {}, { id }), say("Sunny."), say("Yes.")]);
    const talk = chat(backendAt(server, "together/moonshotai/Kimi-K2"));
    await talk.roundTrip();
    expect(server.requests[1].messages.slice(1)).toMatchObject([{ calls: [{ id }] }, { callId: id }]);
    talk.model = backendAt(server, "anthropic/claude-sonnet-5-6");
    expect(textOf(await talk.next())).toBe("Yes.");
    expect(toolCallsOf(talk.messages[1])[0].id).toBe(id);
  });

  const signed = { type: "thinking", thinking: "One two", signature: "s" };
  const pieces = ["One ", "two"].map((thinking) => ({ thinking_blocks: [{ type: "thinking", thinking }] }));
  const item = { type: "reasoning", encrypted_content: "e", summary: [] };

  test.each([
    ["blocks", [...pieces, { thinking_blocks: [{ ...signed, thinking: "" }] }], { thinking_blocks: [signed] }],
    ["blocks that end with all their text", [...pieces, { thinking_blocks: [signed] }], { thinking_blocks: [signed] }],
    ["items, without their ids", [{ reasoning_items: [{ ...item, id: "rs_1" }] }], { reasoning_items: [item] }],
  ])("LiteLLM gets its %s", async (_, deltas, expected) => {
    const chunks = [...deltas, { content: "Hi" }].map((delta) => ({ choices: [{ delta }] }));
    using server = rawServer(() => eventStream(...chunks, "[DONE]"));
    await chat(backendAt(server, "litellm/m")).roundTrip();
    expect(server.requests[1].body.messages[2]).toEqual({ role: "assistant", content: "Hi", ...expected });
  });
});
