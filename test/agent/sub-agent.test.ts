import { expect, test } from "bun:test";
import { defaultTools, explore, ProviderError, subAgent, summarizeWithModel } from "../../src/index.ts";
import {
  agentWith,
  call,
  echo,
  endless,
  hang,
  lifecycleFaults,
  results,
  say,
  scripted,
  texts,
  together,
  tool,
  using,
} from "../support/agent.ts";
import { scratch } from "../support/scratch.ts";

const helper = (model, more) => subAgent({ name: "helper", description: "Helps.", model, tools: [echo], ...more });
const delegate = call("helper", { task: "Look" });

test("a sub-agent has a fresh history, no sub-agents, and reports through its parent's events", async () => {
  const model = scripted(call("echo"), say("Found"), say("Again"));
  const tools = [helper(model, { tools: [echo, explore()] })];
  await using agent = agentWith([delegate, delegate, say("Done")], { tools, sessionId: "s" });
  const result = await agent.ask();

  expect([results(result), result.turns]).toEqual([["Found", "Again"], 6]);
  expect(texts(model.requests[2].messages)).toEqual(["Look"]);
  expect(model.requests[0].tools).toEqual([echo]);
  const nested = agent
    .eventsOf("user_event")
    .map(({ event }) => event.event)
    .filter(({ loopId }) => loopId === "s.1.1");
  expect(nested[0]).toMatchObject({ agentId: "helper", parentLoopId: "s.1" });
  expect(lifecycleFaults(nested)).toEqual([]);
});

test("it inherits the options of its parent's requests", async () => {
  const model = scripted(say("Found"));
  const options = { temperature: 0.3, maxTokens: 777, thinking: "low", cache: "disabled" };
  await using agent = agentWith([delegate, say("Done")], { tools: [helper(model)], ...options });
  await agent.ask();
  expect(model.requests[0]).toMatchObject(options);
});

test("it is read-only exactly when all its tools are", () => {
  expect([explore(), helper(), helper(undefined, { tools: defaultTools() })].map(({ readOnly }) => readOnly)).toEqual([
    true,
    true,
    false,
  ]);
});

test("its failure or limit is an error result with its last words", async () => {
  const failing = scripted(
    together(say("So far: a"), call("echo")),
    call("echo"),
    new ProviderError("quota", "Spent."),
  );
  const tools = [
    helper(failing),
    helper(
      endless(() => call("echo")),
      { name: "looper" },
    ),
  ];
  await using agent = agentWith([together(delegate, call("looper", { task: "Go" })), say("Done")], { tools });
  expect(results(await agent.ask())).toEqual([
    "helper did not finish. Spent.\n\nIts last words:\nSo far: a",
    "looper did not finish. Reached the limit of 10 turns.",
  ]);
});

test("the parent's mode, gates and masking hold for it", async () => {
  using folder = scratch({ key: "sk-0123456789abcdef" });
  const model = scripted(
    together(call("write", { path: "a", content: "" }), call("ls"), call("read", { path: "key" })),
    say("No"),
  );
  await using agent = agentWith([delegate, say("Done")], {
    ...{ cwd: folder.dir, safety: { mode: "read-only", secrets: ["sk-0123456789abcdef"] } },
    tools: [helper(model, { tools: defaultTools() })],
    hooks: [{ gateTool: ({ tool }) => (tool.name === "ls" ? { block: "Not ls" } : undefined) }],
  });
  await agent.ask();
  expect(results(model.requests[1])).toEqual([
    expect.stringContaining("Denied"),
    "Not ls",
    expect.stringContaining("[masked:"),
  ]);
  expect(agent.safety.takeDenials()).toMatchObject([{ tool: "write" }]);
});

test.each([
  ["abort", {}, "aborted"],
  ["time limit", { maxDurationMs: 300 }, "maxDuration"],
])("the parent's %s reaches its tools", async (name, limits, stopReason) => {
  let signal;
  const stuck = tool(
    "echo",
    (_input, context) => ((signal = context.signal), name === "abort" && void agent.abort(), hang()),
  );
  await using agent = agentWith([delegate], { tools: [helper(scripted(call("echo")), { tools: [stuck] })], limits });
  expect((await agent.ask()).stopReason).toBe(stopReason);
  expect(signal.aborted).toBe(true);
});

test("sub-agents that run side by side do not pass the parent's turn limit together", async () => {
  const model = endless(() => call("echo"));
  await using agent = agentWith([together(...Array(8).fill(delegate))], {
    tools: [helper(model)],
    limits: { maxTurns: 12 },
  });
  expect(await agent.ask()).toMatchObject({ stopReason: "maxTurns", turns: 12 });
  expect(model.requests).toHaveLength(11);
});

test("the bill is the sum of the parent's, the sub-agent's and the summary's, each at its own price", async () => {
  const child = {
    ...scripted(using({ input: 4000, output: 500 }, say("Found ".repeat(900)))),
    cost: { input: 1, output: 5 },
  };
  const steps = [
    using({ input: 1000, cacheWrite: 2000, output: 100 }, delegate),
    using({ input: 6000, cacheRead: 2000, output: 1000 }, call("echo")),
    using({ input: 700, output: 300 }, say("Notes")),
    using({ input: 500, output: 20 }, say("Done")),
  ];
  const model = { ...scripted(...steps), cost: { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 } };
  const compaction = { maxContextTokens: 10_000, keepFirst: 1, keepRecent: 2, summarize: summarizeWithModel };
  await using agent = agentWith(model, { tools: [helper(child), echo], compaction });
  const { text, usage, cost } = await agent.ask();

  // In millionths of a dollar. Turn 1: 3,000 + 7,500 + 1,500, and the sub-agent's 4,000 + 2,500.
  // Turn 2: 18,000 + 600 + 15,000. Turn 3: the summary's 2,100 + 4,500, then 1,500 + 300.
  expect(text).toBe("Done");
  expect(agent.eventsOf("turn_end").map((turn) => Math.round(turn.cost * 1e6))).toEqual([18_500, 33_600, 8400]);
  expect(cost).toBeCloseTo(0.0605, 9);
  expect(usage).toEqual({
    input: 12_200,
    output: 1920,
    reasoning: 0,
    cacheRead: 2000,
    cacheWrite: 2000,
    totalTokens: 18_120,
  });
});

test.each([
  ["an abort", {}, (agent) => void agent.abort()],
  ["the time limit", { limits: { maxDurationMs: 200 } }, () => {}],
  ["the tool's timeout", { toolTimeoutMs: 200 }, () => {}],
])("after %s, a sub-agent's events still end inside its call", async (_, options, interrupt) => {
  const stuck = tool("stuck", () => (interrupt(agent), hang()));
  const tools = [helper(scripted(call("stuck", {})), { tools: [stuck] })];
  const hooks = [{ subAgents: true, onStop: () => Bun.sleep(5) }];
  await using agent = agentWith([call("helper", { task: "Wait" }), say("Done.")], { tools, hooks, ...options });
  await agent.ask();
  expect(lifecycleFaults(agent.eventsOf("user_event").map(({ event }) => event.event))).toEqual([]);
  expect(lifecycleFaults(agent.events)).toEqual([]);
});

test("the wait behind another sub-agent's approval does not count toward the time limit", async () => {
  const model = endless(({ messages }) => (messages.length === 1 ? call("echo", {}) : say("Found.")));
  const tools = [helper(model, { limits: { maxDurationMs: 1000 } })];
  let asked = 0;
  const safety = {
    policy: ({ name }) => (name === "echo" ? { title: "", message: "", riskLevel: "safe" } : undefined),
    approve: () => Bun.sleep(asked++ === 0 ? 1100 : 0).then(() => "allow_once"),
  };
  const both = together(call("helper", { task: "A" }), call("helper", { task: "B" }));
  await using agent = agentWith([both, say("Done.")], { tools, safety });
  expect(results(await agent.ask())).toEqual(["Found.", "Found."]);
});
