import { describe, expect, test } from "bun:test";
import { textBlock, textOf, userMessage } from "../../src/core/messages.ts";
import { call, fail, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { backendAt, chat, failureOf, image, PNG, weather } from "../support/providers.ts";

const CLAUDE = "anthropic/claude-sonnet-5-6";
const GPT = "openai/gpt-6.2-sol";
const twoReplies = () => [call("weather"), say("Sunny.")];

describe("a part that the account cannot have is given up once, with a notice", () => {
  test.each([
    ["groq/openai/gpt-oss-120b", { tokensPerMinute: 8000 }, "replies are limited to 39"],
    ["openrouter/anthropic/claude-sonnet-5.6", { affordableTokens: 5000 }, "replies are limited to 4000 tokens"],
    ["openrouter/anthropic/claude-sonnet-5.6", { routedWindow: 64_000 }, "replies are limited to 31"],
    [GPT, { unverified: true }, "to summarize the model's reasoning"],
    [GPT, { unknownFields: ["prompt_cache_key"] }, "the prompt cache key"],
    [GPT, { unknownFields: ["prompt_cache_breakpoint"] }, "the marks for the prompt cache"],
    ["mistral/mistral-medium-latest", { unknownFields: ["prompt_cache_key"] }, "the prompt cache key"],
    [CLAUDE, { unknownFields: ["cache_control"] }, "the marks for the prompt cache"],
    [CLAUDE, { unknownFields: ["eager_input_streaming"] }, "to stream the arguments"],
    ["bedrock/global.anthropic.claude-sonnet-5-5", { unknownFields: ["anthropic_beta"] }, "to stream the arguments"],
    ["google/gemini-4-argon", { unknownFields: ["includeThoughts"] }, "to summarize the model's reasoning"],
  ])("%s with %j", async (name, account, notice) => {
    await using server = modelServer(twoReplies(), { account });
    const talk = chat(backendAt(server, name));
    expect(textOf(await talk.roundTrip())).toBe("Sunny.");
    expect(server.refused).toHaveLength(1);
    expect(talk.notices).toEqual([expect.stringContaining(notice)]);
  });

  test.each([
    ["cerebras/gpt-oss-120b", 429, "Tokens per minute limit exceeded - too many tokens processed.", 8192],
    ["bedrock/global.anthropic.claude-sonnet-5-5", 429, "Too many tokens, please wait before trying again.", 32_000],
    [CLAUDE, 400, "max_tokens: 128000 > 64000, which is the maximum allowed for claude-sonnet-5-6", 64_000],
    ["google/gemini-4-argon", 400, "maxOutputTokens of 128000 is not in the range from 1 to 65537 (exclusive)", 65_536],
  ])("%s answers %d: %s", async (name, status, message, cap) => {
    await using server = modelServer([fail(status, { message }), ...twoReplies()]);
    await chat(backendAt(server, name)).roundTrip();
    expect(server.requests.slice(1).map(({ raw }) => Number(/"max\w+":(\d+)/.exec(raw)[1]))).toEqual([cap, cap]);
  });

  test.each([
    ["openai/gpt-4.5-unlisted", {}, "encrypted reasoning"],
    [CLAUDE, { temperature: 0.2 }, "no temperature"],
    ["openai-chat/gpt-6-sol", {}, "no reasoning beside tools"],
  ])("%s with %j", async (name, fields, notice) => {
    await using server = modelServer(twoReplies(), { expectRejections: true });
    const talk = chat(backendAt(server, name), fields);
    expect(textOf(await talk.roundTrip())).toBe("Sunny.");
    expect([server.rejections.length, ...talk.notices]).toEqual([1, expect.stringContaining(notice)]);
  });

  test("a thinking budget, by a deployment whose name hides that it is a new Claude", async () => {
    const refusal = fail(400, { message: '"thinking.type.enabled" is not supported for this model.' });
    await using server = modelServer([refusal, ...twoReplies()]);
    await chat(backendAt(server, "anthropic/team-default"), { thinking: "high" }).roundTrip();
    expect(server.requests.map(({ body }) => body.thinking.type)).toEqual(["enabled", "adaptive", "adaptive"]);
  });

  test("several parts in turn, and another job learns them for itself", async () => {
    const account = { unverified: true, unknownFields: ["prompt_cache_key"] };
    await using server = modelServer(() => say("Hi"), { account });
    for (const refusals of [2, 4]) {
      const talk = chat(backendAt(server, GPT));
      await talk.roundTrip();
      expect([server.refused.length, talk.notices.length]).toEqual([refusals, 2]);
    }
  });

  test("what did not help is neither reported nor remembered", async () => {
    const refusal = fail(400, { message: "prompt_cache_key: no" });
    await using server = modelServer([refusal, refusal, say("Hi")]);
    const talk = chat(backendAt(server, GPT));
    expect((await failureOf(talk.next())).kind).toBe("invalid_request");
    await talk.next();
    expect(server.requests.map(({ body }) => "prompt_cache_key" in body)).toEqual([true, false, true]);
    expect(talk.notices).toEqual([]);
  });

  test("a history that nearly fills a smaller window is an overflow, for compaction to cure", async () => {
    await using server = modelServer([], { account: { routedWindow: 32_000 } });
    const talk = chat(backendAt(server, "openrouter/anthropic/claude-sonnet-5.6"), { system: "abc ".repeat(20_000) });
    expect([(await failureOf(talk.next())).kind, server.refused.length]).toEqual(["overflow", 1]);
  });

  test("a prompt that no cap makes fit a minute's allowance is spent quota, not an overflow", async () => {
    await using server = modelServer([], { account: { tokensPerMinute: 1000 } });
    const talk = chat(backendAt(server, "groq/openai/gpt-oss-120b"), { system: "Be brief. ".repeat(500) });
    expect(await failureOf(talk.next())).toMatchObject({ kind: "quota", retryable: false });
    expect(server.refused).toHaveLength(1);
  });
});

describe("a tool's schema", () => {
  test("in an older draft is rewritten", async () => {
    const properties = {
      size: { type: "int", minimum: 0, exclusiveMinimum: true, required: true },
      note: { type: "String", description: null, required: false },
    };
    await using server = modelServer([say("Hi")]);
    await chat(backendAt(server, CLAUDE), {
      tools: [{ ...weather, parameters: { type: "object", properties } }],
    }).next();
    expect(server.requests[0].tools[0].parameters).toEqual({
      type: "object",
      properties: { size: { type: "integer", exclusiveMinimum: 0 }, note: { type: "string" } },
      required: ["size"],
    });
  });

  test("that is refused all the same costs only that tool", async () => {
    const parameters = { type: "object", properties: { size: { type: "number", minimum: "small" } } };
    await using server = modelServer(twoReplies(), { expectRejections: true });
    const talk = chat(backendAt(server, CLAUDE), { tools: [weather, { ...weather, name: "odd", parameters }] });
    await talk.roundTrip();
    expect(server.requests.map(({ tools }) => tools.map(({ name }) => name))).toEqual([["weather"], ["weather"]]);
    expect([server.rejections.length, ...talk.notices]).toEqual([1, expect.stringContaining("the tool odd")]);
  });
});

describe("an image", () => {
  const withImage = () => ({ messages: [userMessage([textBlock("Look"), image])] });
  const imagesIn = ({ messages }) => messages.flatMap(({ images }) => images).length;

  test("is left out for a model that turns out to read only text, as are later ones", async () => {
    await using server = modelServer(twoReplies(), { account: { textOnly: true } });
    const talk = chat(backendAt(server, "local/m"), withImage());
    await talk.next();
    talk.answer([image]);
    await talk.next();
    expect([server.refused.length, server.requests[1].lastResult]).toEqual([1, expect.stringContaining("left out")]);
  });

  test("that a tool read does not fail the job", async () => {
    const steps = [call("read", { path: "a.png" }), say("I cannot see it.")];
    await using server = modelServer(steps, { account: { textOnly: true } });
    using box = project({ "a.png": Buffer.from(PNG, "base64") }, server.env("openai-completions"));
    expect(await box.phi(["run", "Look"])).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining("takes no images"),
    });
  });

  test.each([
    [400, "Could not process image"],
    [400, "Bad request"],
    [413, "Payload too large"],
    [500, "failed to decode image"],
  ])("that gets a %d (%s) is left out, and earlier ones stay", async (status, message) => {
    await using server = modelServer([call("weather"), fail(status, { message }), ...twoReplies()]);
    const talk = chat(backendAt(server, CLAUDE), withImage());
    await talk.next();
    talk.answer([image]);
    await talk.roundTrip();
    expect(server.requests.map(imagesIn)).toEqual([1, 2, 1, 1]);
  });

  test("is worth waiting for under a rate limit", async () => {
    await using server = modelServer([fail(429, { message: "Rate limit reached on input-images per min" })]);
    expect((await failureOf(chat(backendAt(server, GPT), withImage()).next())).kind).toBe("rate_limit");
  });
});

test("the cap leaves room for OpenRouter's higher count of the input", async () => {
  const usage = { input: 20_000 };
  await using server = modelServer([say("Hi", { usage }), say("Bye")], { account: { routedWindow: 32_000 } });
  const limits = { contextWindow: 32_000, maxOutputTokens: 32_000 };
  const talk = chat(backendAt(server, "openrouter/acme/m", limits), { system: "abc ".repeat(usage.input) });
  expect(textOf(await talk.roundTrip())).toBe("Bye");
});
