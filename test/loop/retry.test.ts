import { expect, test } from "bun:test";
import { fallback, ProviderError, usageOf } from "../../src/index.ts";
import { agentWith, call, endless, hang, lifecycleFaults, say, scripted, using } from "../support/agent.ts";
import * as wire from "../support/model-server/index.ts";
import { modelAt } from "../support/providers.ts";

const failures = (count, kind, details) => Array.from({ length: count }, () => new ProviderError(kind, "No.", details));

test("waits double up to the cap, with jitter, and a failed reply stays out of the next request", async () => {
  const retry = { retries: 4, initialDelayMs: 10, maxDelayMs: 40 };
  await using agent = agentWith([...failures(5, "server"), say("Back")], { retry });
  expect(await agent.ask()).toMatchObject({ outcome: "failed", error: { kind: "server" } });
  const shares = agent.eventsOf("retry").map(({ delayMs }, index) => delayMs / [10, 20, 40, 40][index]);
  expect(shares.map((share) => share >= 0.8 && share <= 1.2)).toEqual([true, true, true, true]);

  expect((await agent.continue().result).text).toBe("Back");
  expect([agent.messages.length, agent.requests[5].messages.length]).toEqual([3, 1]);
});

test.each([
  ["rate_limit", { retryAfterMs: 1 }, 4],
  ["rate_limit", { retryAfterMs: 301_000 }, 1],
  ["broken_stream", {}, 4],
  ["unreachable", {}, 3],
  ["quota", {}, 1],
  ["auth", {}, 1],
  ["invalid_request", {}, 1],
])("%s %j is tried %d times", async (kind, details, attempts) => {
  await using agent = agentWith(failures(9, kind, details));
  expect((await agent.ask()).error.kind).toBe(kind);
  expect(agent.requests).toHaveLength(attempts);
});

test("a silent stream is cancelled and tried again, and what it sends later is dropped", async () => {
  let first;
  const silent = (_request, stream) => ((first = stream), hang());
  const second = () => (first.onDelta({ type: "text", delta: "late" }), say("Whole"));
  await using agent = agentWith([silent, second], { retry: { idleTimeoutMs: 20, initialDelayMs: 0 } });
  expect((await agent.ask()).text).toBe("Whole");
  expect(first.signal.aborted).toBe(true);
  expect(agent.eventsOf("message_update").map(({ delta }) => delta.delta)).toEqual(["Whole"]);
});

test("abort ends a wait between attempts", async () => {
  await using agent = agentWith(failures(1, "rate_limit", { retryAfterMs: 59_000 }));
  agent.subscribe((event) => void (event.type === "retry" && setTimeout(() => void agent.abort())));
  expect((await agent.ask()).stopReason).toBe("aborted");
  expect(lifecycleFaults(agent.events)).toEqual([]);
});

test("an outage that comes as the time runs out ends the run at its limit", async () => {
  const late = () => {
    Bun.sleepSync(250);
    throw new ProviderError("server", "No.", { retryAfterMs: 0 });
  };
  await using agent = agentWith([late, hang], { limits: { maxDurationMs: 200 } });
  expect((await agent.ask()).stopReason).toBe("maxDuration");
});

test("a fallback takes over, and what failed attempts used is billed at their own price", async () => {
  const spare = { ...scripted(using({ output: 1000 }, say("Spare"))), cost: { input: 1, output: 2 } };
  const first = {
    ...scripted(...failures(1, "quota", { usage: usageOf({ input: 1000 }) })),
    cost: { input: 5, output: 9 },
  };
  await using agent = agentWith(first, { hooks: [fallback([spare])] });
  const { text, cost } = await agent.ask();
  expect(text).toBe("Spare");
  expect(cost).toBeCloseTo(0.007, 9);
});

test.each([
  [["stale-key-1", "fresh-key-2"], "completed"],
  [["stale-key-1", "stale-key-2", "fresh-key-2"], "failed"],
])("a refused key is replaced once, outside the retry count: %j", async (keys, outcome) => {
  await using server = wire.modelServer([wire.say("In")], { apiKey: "fresh-key-2", expectRejections: true });
  let current = 0;
  const credentials = { current: () => keys[current], invalidate: () => void current++ };
  await using agent = agentWith(modelAt(server, "anthropic-messages", { credentials }), { retry: { retries: 0 } });
  expect((await agent.ask()).outcome).toBe(outcome);
  expect(current).toBe(1);
});

test.each([
  [{ maxTurns: 3 }, "maxTurns", 3],
  [{ maxTotalTokens: 400 }, "maxTokens", 4],
  [{ maxCost: 0.005 }, "maxCost", 5],
])("the limits %j end the run as %s, and start anew for the next", async (limits, stopReason, turns) => {
  const step = () => using({ input: 90, output: 10, cacheRead: 1000 }, call("echo"));
  await using agent = agentWith(endless(step, { cost: { input: 1, output: 1 } }), { limits });
  expect(await agent.ask()).toMatchObject({ stopReason, outcome: "max_turns", turns });
  expect((await agent.continue().result).turns).toBe(turns);
});

test("a cost limit is refused for a model with no price, before any call", async () => {
  await using agent = agentWith({ ...scripted(), cost: undefined }, { limits: { maxCost: 1 } });
  expect((await agent.ask()).error.message).toContain("price of scripted/model is unknown");
  expect(agent.requests).toEqual([]);
});

test("the wait for an approval does not count toward the time limit", async () => {
  const safety = {
    policy: () => ({ title: "Allow?", message: "", riskLevel: "sensitive" }),
    approve: () => Bun.sleep(1100).then(() => "allow_once"),
  };
  await using agent = agentWith([call("echo"), say("Done")], { safety, limits: { maxDurationMs: 1000 } });
  expect((await agent.ask()).text).toBe("Done");
});
