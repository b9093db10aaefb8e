import { describe, expect, test } from "bun:test";
import { ProviderError, summarizeWithModel, userMessage } from "../../src/index.ts";
import {
  agentWith,
  call,
  endless,
  hang,
  lifecycleFaults,
  results,
  say,
  texts,
  together,
  tool,
  using,
} from "../support/agent.ts";
import * as wire from "../support/model-server/index.ts";
import { modelAt } from "../support/providers.ts";

/** Prints `lines` lines of ten tokens. */
const print = tool("print", ({ lines }) => `${"x".repeat(39)}\n`.repeat(lines).trimEnd(), { readOnly: true });
const tokens = (count) => "abc ".repeat(count);
const viewTokens = ({ messages }) => texts(messages).join("").length / 4;

/** An agent that prints in each of `turns` turns, in a window of 10,000 tokens. `onSummary` answers side requests. */
function working({ turns, lines, onSummary, window = 10_000, ...options }) {
  let turn = 0;
  const step = (request) => {
    if (request.tools.length === 0) return onSummary(request);
    return turn++ < turns ? together(say(`Step ${turn}`), call("print", { lines })) : say("Done");
  };
  return agentWith(endless(step, { contextWindow: window }), {
    tools: [print],
    limits: { maxTurns: 5000 },
    ...options,
  });
}

const levels = (agent) => agent.eventsOf("compaction_end").map(({ level }) => level);

describe("levels", () => {
  test("nothing happens below 85 %", async () => {
    await using agent = working({ turns: 4, lines: 200 });
    await agent.ask();
    expect(levels(agent)).toEqual([]);
  });

  test("1 cuts old output but not the newest, and leaves the history whole", async () => {
    await using agent = working({ turns: 5, lines: 200 });
    const result = await agent.ask();
    expect(levels(agent)).toEqual([1]);
    expect(results(agent.requests.at(-1)).map((text) => text.split("\n").length)).toEqual([51, 51, 51, 51, 200]);
    expect(results(agent.requests.at(-1))[0]).toContain("\n[... 150 lines truncated ...]\n");
    expect(results(result).map((text) => text.length)).toEqual(Array(5).fill(7999));
    expect(agent.eventsOf("compaction_end")[0].tokensAfter).toBeLessThanOrEqual(6000);
    expect(lifecycleFaults(agent.events)).toEqual([]);
  });

  test("2 folds the middle into lines and keeps the user's words", async () => {
    await using agent = working({
      turns: 21,
      lines: 40,
      hooks: [{ afterEach: (run) => void (run.turnIndex === 2 && agent.steer("Use tabs")) }],
    });
    await agent.ask();
    const view = texts(agent.requests.at(-1).messages);
    expect(levels(agent)).toEqual([2]);
    expect(view.slice(0, 2)).toEqual(["Go", "Step 1"]);
    expect(view.slice(3, 5)).toEqual(["[Summary] Step 2 (used print)\n[Summary] Step 3 (used print)", "Use tabs"]);
  });

  test("3 drops the middle when the user's words are too many", async () => {
    await using agent = agentWith(endless(() => say("OK"), { contextWindow: 10_000 }));
    for (let n = 0; n < 17; n++) await agent.ask(`${n} ${tokens(500)}`);
    expect(levels(agent)).toEqual([3]);
    expect(texts(agent.requests.at(-1).messages)[2]).toBe("[Context compacted: 21 messages removed]");
  });

  test("4 cuts even the newest output", async () => {
    await using agent = working({ turns: 1, lines: 1500 });
    expect((await agent.ask()).text).toBe("Done");
    expect(levels(agent)).toEqual([4]);
    expect(results(agent.requests[1])).toEqual([expect.stringContaining("1450 lines truncated")]);
  });
});

test("the provider's count decides, where the estimate is too low", async () => {
  const step = (request, index) =>
    using({ input: viewTokens(request) * 3 }, index < 12 ? call("print", { lines: 30 }) : say("Done"));
  await using agent = agentWith(endless(step, { contextWindow: 10_000 }), { tools: [print] });
  await agent.ask();
  expect(Math.max(...agent.requests.map(viewTokens)) * 3).toBeLessThan(10_000);
});

test("a restored conversation has the same view, and without its blocks the whole one", async () => {
  await using agent = working({ turns: 40, lines: 40 });
  await agent.ask();
  const saved = JSON.parse(agent.saveMessages());
  const viewOf = async (messages) => {
    await using other = agentWith([say("Hi")], { compaction: false });
    await other.restoreMessages(JSON.stringify({ ...saved, messages }));
    await other.ask("Next");
    return texts(other.requests[0].messages);
  };
  expect(await viewOf(saved.messages)).toEqual([...texts(agent.requests.at(-1).messages), "Done", "Next"]);
  expect(await viewOf(saved.messages.filter(({ role }) => role !== "extension"))).toHaveLength(83);
});

test("compact() summarizes on demand, and takes no turn", async () => {
  await using agent = working({ turns: 12, lines: 40, compaction: { summarize: () => "Notes" } });
  expect((await agent.compact().result).messages).toEqual([]);
  await agent.ask();
  expect(await agent.compact().result).toMatchObject({
    outcome: "completed",
    turns: 0,
    messages: [{ kind: "phi.compaction" }],
  });
  await agent.ask("Next");
  expect(texts(agent.requests.at(-1).messages)[3]).toEndWith("Notes");
});

test("a skill that was read stays in view, whole", async () => {
  const read = tool("read", () => "Rule\n".repeat(100));
  const step = (_request, index) =>
    index === 3 ? call("read", { path: "/s/a/SKILL.md" }) : call("print", { lines: 100 });
  await using agent = agentWith(endless(step, { contextWindow: 8000 }), { tools: [print, read] });
  await agent.ask();
  expect(results(agent.requests.at(-1))).toContain("Rule\n".repeat(100));
});

describe("the model's summary", () => {
  const compaction = { summarize: summarizeWithModel };

  test("replaces the lines, and goes into the next one", async () => {
    const asked = [];
    const onSummary = (request) => say(`Notes ${asked.push(texts(request.messages)[0])}`);
    await using agent = working({ turns: 36, lines: 40, compaction, onSummary });
    await agent.ask("The task");
    expect(asked).toEqual([expect.stringMatching(/The task[^]*Step 2/), expect.stringContaining("Notes 1")]);
    expect(texts(agent.requests.at(-1).messages).filter((text) => text.startsWith("[Summary]"))).toEqual([
      expect.stringMatching(/\nNotes 2$/),
    ]);
  });

  test("is given up after three failures, and the run goes on", async () => {
    const onSummary = () => Promise.reject(new ProviderError("invalid_request", "No."));
    await using agent = working({ turns: 120, lines: 40, compaction, onSummary });
    expect((await agent.ask()).text).toBe("Done");
    expect(levels(agent).length).toBeGreaterThan(5);
    expect(agent.notices()).toEqual(Array(3).fill("Compacted without a written summary: No."));
  });

  test("counts toward the limits before the next call is made", async () => {
    const onSummary = () => using({ input: 5000 }, say("Notes"));
    await using agent = working({ turns: 36, lines: 40, compaction, onSummary, limits: { maxTotalTokens: 4000 } });
    expect((await agent.ask()).stopReason).toBe("maxTokens");
    expect(agent.requests.at(-1).tools).toEqual([]);
  });

  test("can be aborted, which stores nothing", async () => {
    await using agent = working({ turns: 36, lines: 40, compaction, onSummary: () => (void agent.abort(), hang()) });
    expect((await agent.ask()).stopReason).toBe("aborted");
    expect(lifecycleFaults(agent.events)).toEqual([]);
    expect(agent.messages.at(-1).role).toBe("toolResult");
  });
});

describe("what cannot be compacted", () => {
  test("is above the threshold: the run goes on, and pays for no summary that has no room", async () => {
    let summaries = 0;
    const compaction = { summarize: () => `Notes ${++summaries}` };
    await using agent = working({ turns: 30, lines: 10, systemPrompt: tokens(8800), compaction });
    expect((await agent.ask()).text).toBe("Done");
    expect(agent.requests.slice(1).every(({ messages }) => messages.at(-1).role === "toolResult")).toBe(true);
    expect(levels(agent).length).toBeLessThan(15);
    expect(summaries).toBe(0);
  });

  test("is above the window: the run fails with the sizes", async () => {
    await using agent = working({ turns: 1, systemPrompt: tokens(12_000) });
    expect((await agent.ask()).error.message).toMatch(
      /about 12\d{3} tokens .* 12\d{3} of them for the system prompt and tools, .* room for 10000/,
    );
    expect(agent.requests).toEqual([]);
  });

  test("is above the usual size but fits the window: the model keeps seeing its work", async () => {
    await using agent = working({ turns: 8, lines: 10, window: 1_000_000 });
    await agent.ask(tokens(250_000));
    expect(results(agent.requests.at(-1))).toHaveLength(8);
  });
});

describe("a provider's overflow error", () => {
  test.each(wire.PROTOCOL_NAMES)("over %s is recovered from, and teaches the window", async (protocol) => {
    await using server = wire.modelServer(
      (_request, index) => (index < 25 ? wire.call("print", { lines: 40 }) : wire.say("Done")),
      { contextWindow: 5000 },
    );
    await using agent = agentWith(modelAt(server, protocol), { tools: [print] });
    expect((await agent.ask()).text).toBe("Done");
    expect(server.overflows.length).toBeWithin(1, 3);
  });

  test("is tried again only once", async () => {
    const messages = Array.from({ length: 30 }, () => userMessage(tokens(100)));
    await using agent = agentWith(Array(5).fill(new ProviderError("overflow", "Too long")), { messages });
    expect((await agent.ask()).error).toEqual({ kind: "overflow", message: "Too long" });
    expect(agent.requests).toHaveLength(2);
  });
});

test("2,000 turns in a 32K window keep the prompt in view, and the requests do not grow", async () => {
  await using agent = working({ turns: 1999, lines: 60, window: 32_000 });
  expect(await agent.ask("The task")).toMatchObject({ text: "Done", turns: 2000 });
  expect(agent.requests.every(({ messages }) => texts(messages.slice(0, 1))[0] === "The task")).toBe(true);
  const longest = (from) => Math.max(...agent.requests.slice(from, from + 200).map(({ messages }) => messages.length));
  expect(longest(1800)).toBeLessThanOrEqual(longest(100));
  expect(Math.max(...agent.requests.slice(1800).map(viewTokens))).toBeLessThan(32_000 * 0.85);
});

describe("what always stays", () => {
  const lastView = (agent) => texts(agent.requests.at(-1).messages);

  test("is the task, when a later run is steered from its first turn", async () => {
    await using agent = working({ turns: 60, lines: 40, compaction: { keepFirst: 0, maxContextTokens: 3000 } });
    await agent.ask("The task", { limits: { maxTurns: 2 } });
    agent.steer("Be brief");
    await agent.continue().result;
    expect(levels(agent)).toContain(3);
    expect(lastView(agent)).toEqual(expect.arrayContaining(["The task", "Be brief"]));
  });

  test("is a follow-up, when a check has since sent the model back", async () => {
    const step = (_, index) => (index < 2 || index === 60 ? say("Done") : call("print", { lines: 40 }));
    let checks = 0;
    const hooks = [{ onStopping: () => (checks++ === 0 ? { continueWith: "Not yet" } : undefined) }];
    const options = { tools: [print], hooks, limits: { maxTurns: 99 } };
    await using agent = agentWith(endless(step, { contextWindow: 3000 }), options);
    agent.followUp("Now this");
    await agent.ask("The task");
    expect(lastView(agent)).toEqual(expect.arrayContaining(["The task", "Now this", "Not yet"]));
  });

  test("is each page of a skill, but not a large file that was read with it", async () => {
    const read = tool("read", ({ path, offset = 1 }) => `${path} from ${offset}\n${"line\n".repeat(600)}`);
    const opening = [
      together(call("read", { path: "a/SKILL.md" }), call("read", { path: "big.txt" })),
      call("read", { path: "a/SKILL.md", offset: 601 }),
    ];
    const step = (_, index) => opening[index] ?? (index < 45 ? call("print", { lines: 40 }) : say("Done"));
    await using agent = agentWith(endless(step, { contextWindow: 6000 }), { tools: [print, read] });
    await agent.ask();
    const whole = lastView(agent).filter((text) => text.length > 3000);
    expect(whole.map((text) => text.split("\n")[0])).toEqual(["a/SKILL.md from 1", "a/SKILL.md from 601"]);
  });

  test("counts pinned notes, and fails with the sizes once they leave no room", async () => {
    const step = ({ messages }, index) => {
      if (index % 3 < 2) return call("print", { lines: 1 });
      const [, mark] = /\[(n\d+)\]/.exec(texts(messages).at(-3));
      return call("revert_to_state", { category: "completion", step: mark, summary: tokens(500) });
    };
    const options = { tools: [print], revert: true, limits: { maxTurns: 200 } };
    await using agent = agentWith(endless(step, { contextWindow: 6000 }), options);
    expect((await agent.ask()).error?.kind).toBe("overflow");
    expect(Math.max(...agent.requests.map(viewTokens))).toBeLessThan(6000);
  });
});
