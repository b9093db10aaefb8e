import { expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import * as z from "zod";
import { Agent } from "../../../src/agent/agent.ts";
import { ProviderError } from "../../../src/core/errors.ts";
import { textBlock, userMessage } from "../../../src/core/messages.ts";
import { defineTool } from "../../../src/core/tool.ts";
import { usageOf } from "../../../src/core/usage.ts";
import { metrics } from "../../../src/features/metrics/recorder.ts";
import { MetricsStore } from "../../../src/features/metrics/store.ts";
import { FileSessionStore } from "../../../src/session/file-store.ts";
import { openSession } from "../../../src/session/session.ts";
import { record } from "../../support/metrics.ts";
import { scratch } from "../../support/scratch.ts";

const say = (text, usage = { input: 1000, output: 100 }) => ({
  content: [textBlock(text)],
  stopReason: "stop",
  usage: usageOf(usage),
});
const call = (name, usage) => ({
  ...say("", usage),
  content: [{ type: "toolCall", id: "1", name, arguments: {} }],
  stopReason: "toolUse",
});

function scripted(replies, cost = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }) {
  async function stream() {
    const reply = replies.shift();
    if (reply instanceof Error) throw reply;
    return reply;
  }
  return { api: "scripted", provider: "test", id: "model", cost, stream };
}

const tool = (name, run) => defineTool({ name, description: name, input: z.object({}), run });

async function run({ prompt = "Go", figures, ...options }) {
  let latest;
  const hooks = [metrics({ store: false, env: {}, ...figures, onRecord: (each) => (latest = each) })];
  await using agent = new Agent({
    env: {},
    retry: { initialDelayMs: 1 },
    ...options,
    hooks: [...hooks, ...(options.hooks ?? [])],
  });
  const notices = [];
  agent.subscribe((event) => void (event.type === "notice" && notices.push(event.message)));
  const result = await agent.prompt(prompt).result;
  return { record: latest, result, notices };
}

test("cost covers cached, reasoning, sub-agent and side usage, each at its own price", async () => {
  const cheap = scripted([say("Found", { input: 20_000, output: 2000 })], { input: 1, output: 5 });
  const delegate = tool("delegate", async (_input, { run, signal }) => {
    await run.runChild({
      agentId: "helper",
      prompt: "Look",
      systemPrompt: "",
      tools: [],
      model: cheap,
      signal,
      onEvent() {},
    });
    return "Found";
  });
  const model = scripted([
    call("delegate", { input: 200, cacheRead: 800, cacheWrite: 4000, output: 200, reasoning: 50 }),
    say("Done", { input: 100, cacheRead: 5000, output: 40 }),
    say("Judged", { input: 1000, output: 10 }),
  ]);
  const judge = {
    onStopping: async (_ending, run) => void (await run.complete({ system: "", messages: [userMessage("Good?")] })),
  };
  const { record, result } = await run({ model, tools: [delegate], hooks: [judge] });
  // In millionths of a dollar: 600 + 240 + 15,000 + 3,000, and the helper's 20,000 + 10,000;
  // then 300 + 1,500 + 600, and the judge's 3,000 + 150.
  expect(record.turns.map((turn) => turn.estimated_cost)).toEqual([0.04884, 0.00555]);
  expect(record).toMatchObject({
    estimated_cost: 0.05439,
    total_input_tokens: 31_100,
    total_cache_read_tokens: 5800,
    total_cache_write_tokens: 4000,
    total_output_tokens: 2250,
    total_reasoning_tokens: 50,
  });
  expect(result.cost).toBeCloseTo(0.05439, 9);
});

test("an unknown price is null until PHI_COST_PER_1K_TOKENS gives one", async () => {
  const unpriced = () => ({ ...scripted([say("Hi", { input: 500, cacheRead: 500, output: 250 })]), cost: undefined });
  expect((await run({ model: unpriced() })).record.estimated_cost).toBeNull();
  const env = { PHI_COST_PER_1K_TOKENS: " 0.002, 0.008", PHI_NODE_ID: "runner-1" };
  expect((await run({ model: unpriced(), figures: { env } })).record).toMatchObject({
    estimated_cost: 0.004,
    node_id: "runner-1",
  });
});

test("turns record retries, failed tools, plans, errors and custom data", async () => {
  const broken = tool("broken", async (_input, { run }) => {
    await run.emit({ type: "plan_updated", objective: "", plan: [] });
    throw new Error("No");
  });
  const { record } = await run({
    model: scripted([new ProviderError("server", "Busy"), call("broken"), new ProviderError("auth", "Bad key")]),
    tools: [broken],
    prompt: `${"x".repeat(79)}😀`,
    figures: { custom: { product: "triage" }, turnCustom: ({ turnIndex }) => ({ turnIndex }) },
  });
  expect(record).toMatchObject({ outcome: "failed", error_count: 1, tool_fail_rate: 1, custom: { product: "triage" } });
  expect(record.turns).toMatchObject([
    {
      turn_number: 1,
      llm_calls: 2,
      outcome: "tool_calls",
      tools_used: ["broken"],
      plan_updates: 1,
      error_message: null,
    },
    { turn_number: 2, outcome: "error", plan_updates: 0, error_message: "Bad key", custom: { turnIndex: 1 } },
  ]);
  expect(record.turns[0].user_input).toBe(`${"x".repeat(79)}...`);
});

test("a later run extends the stored record, with or without a log", async () => {
  using home = scratch();
  const env = { PHI_HOME: home.dir };
  await run({ model: scripted([say("1")]), sessionId: "a", figures: { env, store: true, custom: { x: 1, y: 1 } } });
  await using session = await openSession(new FileSessionStore(home.path("sessions")), { id: "a" });
  const figures = { env, store: true, session, custom: { y: 2 } };
  const { record } = await run({ model: scripted([say("2")]), sessionId: "a", hooks: [session.hooks], figures });
  expect(record).toMatchObject({ total_turns: 2, custom: { x: 1, y: 2 } });
  expect(await new MetricsStore(env).load("a")).toEqual(record);
  expect(statSync(home.path("sessions/a/session_metrics.json")).mode & 0o077).toBe(0);
});

test("a failure of metrics is a notice and no more", async () => {
  using home = scratch({ file: "", "sessions/a/session_metrics.json": '{"format":2}' });
  const turnCustom = () => JSON.parse("{");
  for (const figures of [
    { env: { PHI_HOME: home.path("file") } },
    { env: { PHI_HOME: home.dir } },
    { store: false, turnCustom },
  ]) {
    const { result, notices } = await run({
      model: scripted([say("Hi")]),
      sessionId: "a",
      figures: { store: true, ...figures },
    });
    expect([result.outcome, result.text, notices.length]).toEqual(["completed", "Hi", 1]);
  }
  expect(home.read("sessions/a/session_metrics.json")).toBe('{"format":2}');
});

test("a record from another machine is listed, and stored once however often it comes", async () => {
  using home = scratch();
  const store = new MetricsStore({ PHI_HOME: home.dir });
  const [earlier, later] = [
    record({ node_id: "first" }),
    record({ node_id: "second", updated_at: "2027-02-01T00:00:00Z" }),
  ];
  for (const each of [earlier, later, earlier]) await store.saveForeign(each, "the result");
  expect(await Array.fromAsync(store.totals())).toMatchObject([{ session_id: "a", node_id: "second" }]);
  await expect(store.saveForeign(record({ session_id: "../b" }), "the result")).rejects.toThrow("the result");
  expect(existsSync(home.path("b"))).toBe(false);
});
