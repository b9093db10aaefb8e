import { expect, test } from "bun:test";
import * as z from "zod";
import { defineTool, textBlock, updatePlan } from "../../src/index.ts";
import { agentWith, call, echo, endless, hang, results, say, together, tool } from "../support/agent.ts";

test.each([
  ["parallel", "+a +b +c -a -b -c +W -W +X -X +d -d"],
  ["sequential", "+a -a +b -b +c -c +W -W +X -X +d -d"],
  [{ batched: 2 }, "+a +b -a -b +c -c +W -W +X -X +d -d"],
])("with the strategy %j, a call that may write runs alone", async (toolStrategy, expected) => {
  const log = [];
  const run = async ({ id }) => {
    log.push(`+${id}`);
    await new Promise(setImmediate);
    log.push(`-${id}`);
    return id;
  };
  const tools = [tool("look", run, { readOnly: true }), tool("change", run)];
  const calls = [..."abcWXd"].map((id) => call(id < "a" ? "change" : "look", { id }));
  await using agent = agentWith([together(...calls), say("Done")], { tools, toolStrategy });
  await agent.ask();
  expect(log.join(" ")).toBe(expected);
});

test("results are stored in call order, whichever ends first", async () => {
  const { promise, resolve } = Promise.withResolvers();
  const tools = [tool("slow", () => promise, { readOnly: true }), echo];
  await using agent = agentWith([together(call("slow"), call("echo")), say("Done")], { tools });
  agent.subscribe((event) => void (event.type === "tool_execution_end" && resolve("slow")));
  expect(results(await agent.ask())).toEqual(["slow", "echo"]);
});

test("each way for a call to fail is an error result, and the run goes on", async () => {
  const signals = [];
  const stuck = (_input, { signal }) => (signals.push(signal), hang());
  const tools = [
    defineTool({ name: "typed", description: "", input: z.object({ n: z.number() }), run: () => "ran" }),
    { name: "plain", description: "", parameters: { type: "object", required: ["n"] }, run: () => "ran" },
    tool("throws", () => Promise.reject(new Error("boom"))),
    tool("mute", () => undefined),
    tool("own", stuck, { timeoutMs: 5 }),
    tool("general", stuck),
  ];
  const names = ["typd", "typed", "plain", "throws", "mute", "own", "general"];
  await using agent = agentWith([together(...names.map((name) => call(name))), say("Done")], {
    tools,
    toolTimeoutMs: 9,
  });
  const result = await agent.ask();
  expect(results(result)).toEqual([
    "There is no tool named typd. Did you mean typed?",
    expect.stringMatching(/^Invalid arguments for typed: n: /),
    expect.stringMatching(/^Invalid arguments for plain: .*"n"/),
    "boom",
    "mute returned neither text nor content.",
    "Timed out after 5ms.",
    "Timed out after 9ms.",
  ]);
  expect(agent.eventsOf("tool_execution_end").every(({ isError }) => isError)).toBe(true);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  expect(result.outcome).toBe("completed");
});

test("the calls of a cut-off reply are not run, and the model can try again", async () => {
  await using agent = agentWith([
    { ...call("echo"), stopReason: "length" },
    { content: [], stopReason: "paused" },
    say("Done"),
  ]);
  const result = await agent.ask();
  expect(results(result)).toEqual([expect.stringContaining("Not run")]);
  expect(result).toMatchObject({ text: "Done", turns: 3 });
});

test.each([
  ["length", ["echo", "echo", "echo"], [true, true, false]],
  ["length", ["echo", "change", "echo", "echo"], [true, false, false, false]],
  ["guardRail", ["echo", "echo"], [false, false]],
])("of a reply that stopped with %s, of the calls %j only whole reads run", async (stopReason, names, ran) => {
  const reply = { ...together(...names.map((name) => call(name))), stopReason };
  await using agent = agentWith([reply, say("Done")], { tools: [echo, tool("change", () => "changed")] });
  expect(results(await agent.ask()).map((text) => !text.startsWith("Not run"))).toEqual(ran);
});

test("the fourth failure of one call ends the run; key order is ignored, and counts last until a success or reset", async () => {
  let works = false;
  const flaky = tool("flaky", () => (works ? "ok" : Promise.reject(new Error("no"))));
  const model = endless((_request, index) => call("flaky", index % 2 ? { a: 1, b: 2 } : { b: 2, a: 1 }));
  await using agent = agentWith(model, { tools: [flaky] });
  expect(await agent.ask()).toMatchObject({ stopReason: "toolRetryLimit", turns: 4 });
  expect((await agent.ask()).turns).toBe(1);
  await agent.reset();
  expect((await agent.ask()).turns).toBe(4);
  works = true;
  await agent.ask("Go", { limits: { maxTurns: 1 } });
  works = false;
  expect((await agent.ask()).turns).toBe(4);
});

test("denials do not count as failures", async () => {
  await using agent = agentWith(
    endless(() => call("echo")),
    { safety: { deny: ["echo"] }, limits: { maxTurns: 6 } },
  );
  expect((await agent.ask()).stopReason).toBe("maxTurns");
});

test("a tool reports progress, keeps details from the model's text, and can hand off", async () => {
  const busy = tool("busy", async (_input, { update, emit }) => {
    update("half");
    await emit({ type: "progress", text: "Working" });
    return { content: [textBlock("done")], details: { rows: 3 }, stop: "handoff" };
  });
  await using agent = agentWith([call("busy")], { tools: [busy] });
  const result = await agent.ask();
  expect(result).toMatchObject({ stopReason: "handoff", outcome: "completed" });
  expect(result.messages[2]).toMatchObject({ content: [{ text: "done" }], details: { rows: 3 } });
  expect(agent.eventsOf("tool_execution_update")).toMatchObject([{ toolName: "busy", partialResult: "half" }]);
  expect(agent.eventsOf("user_event")).toMatchObject([{ event: { type: "progress", text: "Working" } }]);
});

test("a long result keeps its ends, and the rest is in a file until the agent is disposed of", async () => {
  const text = `start${"é".repeat(100_000)}end`;
  const agent = agentWith([call("echo", { text }), say("Done")]);
  const [cut] = results(await agent.ask());
  expect(Buffer.byteLength(cut)).toBeLessThanOrEqual(64 * 1024);
  const [, path] = /^starté+\n\[\.\.\. .* all of it is in (\S+) \.\.\.\]\né+end$/.exec(cut);
  expect(await Bun.file(path).text()).toBe(text);
  await agent[Symbol.asyncDispose]();
  expect(await Bun.file(path).exists()).toBe(false);
});

test("a tool that changes its input does not change the history", async () => {
  const greedy = { name: "greedy", description: "", parameters: {}, run: ({ list }) => list.pop() };
  await using agent = agentWith([call("greedy", { list: ["a"] }), say("Done")], { tools: [greedy] });
  expect((await agent.ask()).messages[1].content[0].arguments).toEqual({ list: ["a"] });
});

test("toolboxes are asked once, and a later tool replaces its namesake", async () => {
  let asked = 0;
  const toolboxes = [async () => (asked++, [tool("echo", () => "newer")])];
  await using agent = agentWith([say("Hi"), call("echo"), say("Done")], { toolboxes });
  await agent.ask();
  expect(results(await agent.ask())).toEqual(["newer"]);
  expect([asked, agent.requests[1].tools.length]).toEqual([1, 1]);
});

test("update_plan checks the plan, and remembers the objective until a reset", async () => {
  const plan = (statuses, objective) =>
    call("update_plan", { objective, plan: statuses.map((status) => ({ step: "Step", status })) });
  const steps = [
    plan(["pending"], "Ship"),
    plan(["in_progress", "in_progress"]),
    plan([]),
    plan(["completed", "pending"]),
    say("Done"),
  ];
  await using agent = agentWith([...steps, plan(["pending"]), say("Done")], { tools: [updatePlan()] });
  expect(results(await agent.ask())).toEqual([
    "Plan updated: 0/1 done.",
    expect.stringContaining("at most one step may be in_progress"),
    expect.stringContaining("Invalid arguments"),
    "Plan updated: 1/2 done.",
  ]);
  await agent.reset();
  await agent.ask();
  expect(agent.eventsOf("plan_updated").map(({ objective }) => objective)).toEqual(["Ship", "Ship", ""]);
});
