import { describe, expect, test } from "bun:test";
import { model } from "../../providers/index.ts";
import { spendOf, usageOf } from "../../src/core/usage.ts";
import { agentWith } from "../support/agent.ts";
import { asksForFlex } from "../support/model-server/account.ts";
import { call, fail, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { backendAt } from "../support/providers.ts";

/** $1 at the standard tier, with `cost` as the price. */
const usage = { input: 100_000, output: 0 };
const cost = { input: 10, output: 10 };

async function costOf(name, reply, overrides = {}) {
  await using server = modelServer([say("Hi", { usage, ...reply })]);
  await using agent = agentWith(backendAt(server, name, { cost, ...overrides }));
  return (await agent.ask()).cost;
}

test.each([
  ["openrouter/acme/m", { cost: 0.37 }, 0.37],
  ["openrouter/acme/m", { cost: 0 }, 0],
  ["local/m", { cost: 0.37 }, 1],
  ["openai/gpt-6.2-sol", { tier: "priority" }, 2],
  ["openai/gpt-6.2-sol", { tier: "default" }, 1],
  ["openai-chat/gpt-5.4", { tier: "flex" }, 0.5],
  ["groq/m", { tier: "flex" }, 1],
])("a reply from %s that says %j costs $%d", async (name, reply, expected) => {
  expect(await costOf(name, reply)).toBe(expected);
});

test("a long prompt costs the same on Vertex as on the Gemini API, and Qwen has a price", () => {
  const priceOf = (name) => spendOf(usageOf({ input: 250_000 }), model(name, {}, {}).cost).cost;
  expect(["vertex", "google"].map((backend) => priceOf(`${backend}/gemini-3.1-pro-preview`))).toEqual([1, 1]);
  expect(priceOf("qwen/qwen3.8-max")).toBeGreaterThan(0);
});

describe("the flex tier", () => {
  const FLEX = { serviceTier: "flex" };

  test.each([
    "openai/gpt-6.2-sol",
    "openai-chat/gpt-5.4",
    "azure/gpt-6.2-sol",
    "google/gemini-4-argon",
    "vertex/gemini-4-argon",
    "bedrock/openai.gpt-oss-120b",
    "openrouter/acme/m",
    "litellm/m",
  ])("halves the price on %s", async (name) => {
    expect(await costOf(name, {}, FLEX)).toBe(0.5);
  });

  test("does not if the vendor served another", async () => {
    expect(await costOf("openai/gpt-6.2-sol", { tier: "default" }, FLEX)).toBe(1);
  });

  const steps = () => [call("echo", {}, { usage }), call("echo", {}, { usage }), say("Done", { usage })];

  test.each(["openai/gpt-6.2-sol", "google/gemini-4-argon"])(
    "of %s is asked for again after it was full",
    async (name) => {
      await using server = modelServer(steps(), { account: { flexIsFull: () => server.requests.length < 2 } });
      await using agent = agentWith(backendAt(server, name, { cost, ...FLEX }));
      expect((await agent.ask()).cost).toBe(2.5);
      expect(server.requests.map(asksForFlex)).toEqual([false, false, true]);
      expect([agent.notices(), agent.eventsOf("retry")]).toEqual([[expect.stringContaining("had no room")], []]);
    },
  );

  test("is not asked for again if the model has none", async () => {
    await using server = modelServer([fail(400, { message: "Flex is not available for this model." }), ...steps()]);
    await using agent = agentWith(backendAt(server, "openai/gpt-6.2-sol", { cost, ...FLEX }));
    expect((await agent.ask()).cost).toBe(3);
    expect(server.requests.map(asksForFlex)).toEqual([true, false, false, false]);
  });

  test.concurrent.each([
    ["openai-responses", "flex", { exitCode: 0, cost: 0.1 }, /^$/],
    ["openai-responses", "standard", { exitCode: 0, cost: 0.2 }, /^$/],
    ["anthropic-messages", "flex", { exitCode: 0, cost: 0.2 }, /has no flex tier/],
    ["openai-responses", "flx", { exitCode: 2 }, /flex/],
  ])("over %s, --service-tier %s ends as %j", async (protocol, tier, expected, said) => {
    await using server = modelServer([say("Hi", { usage })]);
    using box = project({}, server.env(protocol));
    const { result, stderr } = await box.phi(["run", "--json", "--service-tier", tier, "Go"]);
    expect(result).toMatchObject(expected);
    expect(result.error?.message ?? stderr).toMatch(said);
  });
});
