import { expect, test } from "bun:test";
import { agentWith, call, endless, results, say, texts, together } from "../support/agent.ts";

const echo = (text) => call("echo", { text });
const revert = (step, summary, category = "failure") => call("revert_to_state", { category, step, summary });
const lastView = (agent) => texts(agent.requests.at(-1).messages).filter(Boolean);

test("when off there is no tool, id or marker", async () => {
  await using agent = agentWith([echo("a"), say("Done")]);
  await agent.ask();
  expect([lastView(agent), agent.tools.length]).toEqual([["Go", "a"], 1]);
  expect(agent.saveMessages()).not.toContain("nodeId");
});

test("a revert drops later steps from the view, keeps them in the history, and survives a restore", async () => {
  await using agent = agentWith([echo("a"), echo("b"), revert("n2", "b is wrong"), echo("c"), say("Done")], {
    revert: true,
  });
  await agent.ask();
  const view = ["[n0] Go", "[n2] a [lesson] b is wrong", "[n8] c"];
  expect(lastView(agent)).toEqual(view);
  expect(agent.eventsOf("revert_applied")).toMatchObject([
    { category: "failure", target: 2, abandonedNodeIds: [3, 4, 5, 6] },
  ]);
  expect(results(agent)).toContain("b");
  expect(agent.messages.find(({ nodeId }) => nodeId === 7).parentId).toBe(2);

  await using other = agentWith([say("Hi")], { revert: true });
  await other.restoreMessages(agent.saveMessages());
  await other.ask("Next");
  expect(lastView(other)).toEqual([...view, "Done", "[n10] Next"]);
});

test("the target moves to the last result of its turn", async () => {
  await using agent = agentWith(
    [together(echo("a"), echo("b")), echo("c"), revert(2, "Seen", "tangent"), say("Done")],
    { revert: true },
  );
  await agent.ask();
  expect(lastView(agent)).toEqual(["[n0] Go", "[n2] a", "[n3] b [finding] Seen"]);
});

test.each([
  [[revert("n9")], "There is no step n9."],
  [[revert("n0")], "would drop a message from the user"],
  [[revert("n3")], "is part of this turn"],
  [[echo("a"), revert("n2"), revert("n4")], "no longer in view"],
  [[echo("a"), together(revert("n2"), revert("n4"))], "already has a revert"],
])("a revert that may not be is an error result (%#)", async (steps, reason) => {
  await using agent = agentWith([say("Hi"), ...steps, say("Done")], { revert: true });
  await agent.ask();
  expect(results(await agent.ask()).at(-1)).toContain(reason);
});

test("old lessons fade at a later revert, and outcomes stay", async () => {
  const lessons = [..."123456789"].map((n) => revert(0, n));
  await using agent = agentWith([revert(0, "Built", "completion"), ...lessons, say("Done")], { revert: true });
  await agent.ask();
  expect(lastView(agent)).toEqual(["[n0] Go [outcome] Built [lesson] 5 [lesson] 6 [lesson] 7 [lesson] 8 [lesson] 9"]);
});

test("a pinned tag outlives the compaction of its step, to which there is no way back", async () => {
  const script = { 5: revert(8, "Half done", "step-summary"), 80: revert(0) };
  const step = (_request, index) => script[index] ?? (index > 80 ? say("Done") : echo("line of text\n".repeat(120)));
  await using agent = agentWith(endless(step, { contextWindow: 8000 }), { revert: true, limits: { maxTurns: 99 } });
  await agent.ask();
  expect(
    agent.requests.slice(6).every(({ messages }) => texts(messages).join().includes("[checkpoint] Half done")),
  ).toBe(true);
  expect(lastView(agent).at(-1)).toContain("before the compacted part");
});
