import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { summarizeWithModel } from "../../src/index.ts";
import { agentWith, echo, hang, lifecycleFaults, tool } from "../support/agent.ts";
import { call, failMidStream, modelServer, PROTOCOL_NAMES, reply, say, stall } from "../support/model-server/index.ts";
import { modelAt } from "../support/providers.ts";

const protocol = fc.constantFrom(...PROTOCOL_NAMES);
/** What the model, or the user meanwhile, does at a request. */
const move = fc.record({
  kind: fc.constantFrom(
    "calls",
    "calls",
    "calls",
    "revert",
    "revert",
    "abortReply",
    "abortTool",
    "steer",
    "followUp",
    "switch",
    "break",
    "cutOff",
  ),
  size: fc.nat(150),
  protocol,
});
const round = fc.record({
  moves: fc.array(move, { minLength: 1, maxLength: 8 }),
  then: fc.constantFrom("nothing", "compact", "restore", "restoreCrashed"),
});

/** Plays the rounds against the strict server, and notes for each request whether its prefix was free to change. */
async function play(first, rounds) {
  let moves = [];
  let excused = true;
  const sent = [];
  const text = (lines) => "a line of output\n".repeat(lines);
  const calls = (size, ...more) => ({
    thinking: "Let me see.",
    calls: [...more, { name: "echo", args: { text: text(size) } }],
  });

  function respond(request) {
    if (request.tools.length === 0) return say("Notes so far.");
    sent.push({ request, excused });
    const { kind, size, protocol } = moves.shift() ?? {};
    excused = kind === "switch";
    if (kind === "steer" || kind === "followUp") agent[kind](`Also ${size}`);
    if (kind === "switch") agent.model = modelFor(protocol);
    if (kind === "abortReply") return (void agent.abort(), stall({ text: "Half" }));
    if (kind === "abortTool") return reply(calls(size, { name: "abort" }));
    if (kind === "break") return failMidStream({ text: "Half" });
    if (kind === "cutOff") return reply({ ...calls(size), stop: "length" });
    if (kind !== "revert") return kind ? reply(calls(size, { name: "touch" })) : say("Done", { thinking: "At last." });
    const steps = request.raw.match(/(?<=\[n)\d+(?=\])/g);
    const category = ["failure", "completion"][size % 2];
    return call("revert_to_state", {
      category,
      step: `n${steps.at(-1 - (size % Math.min(steps.length, 4)))}`,
      summary: "Learned.",
    });
  }

  await using server = modelServer(respond);
  const modelFor = (name) => modelAt(server, name);
  await using agent = agentWith(modelFor(first), {
    ...{ revert: true, thinking: "low", retry: { retries: 9, initialDelayMs: 0 } },
    tools: [echo, tool("touch", () => "Touched"), tool("abort", () => (void agent.abort(), hang()))],
    compaction: { maxContextTokens: 4000, keepRecent: 4, summarize: summarizeWithModel },
    hooks: [{ onStored: (message) => void stored.push(JSON.stringify(message)) }],
  });
  let stored = [];
  const counts = { compaction_end: 0, revert_applied: 0, run_cancelled: 0 };
  agent.subscribe(({ type }) => {
    if (type in counts) counts[type]++;
    if (type === "compaction_end" || type === "revert_applied") excused = true;
  });

  for (const { moves: next, then } of rounds) {
    moves = [...next];
    agent.events.length = 0;
    expect((await agent.ask("Do the task")).error).toBeUndefined();
    expect(lifecycleFaults(agent.events)).toEqual([]);
    expect(agent.notices().filter((notice) => notice.includes("hook"))).toEqual([]);
    if (then === "compact") await agent.compact().result;
    if (then === "restore") await agent.restoreMessages(agent.saveMessages());
    if (then === "restoreCrashed") {
      const saved = JSON.parse(agent.saveMessages());
      const lastResult = saved.messages.findLastIndex(({ role }) => role === "toolResult");
      await agent.restoreMessages(JSON.stringify({ ...saved, messages: saved.messages.slice(0, lastResult) }));
      stored = stored.slice(0, lastResult);
      excused = true;
    }
    expect(agent.messages.map((message) => JSON.stringify(message))).toEqual(stored);
  }
  return { sent, counts };
}

/** Protocols merge neighbouring messages of one role, so the last one may have grown. */
function expectPrefix(before, after) {
  const last = before.messages.length - 1;
  expect([after.system, after.tools]).toEqual([before.system, before.tools]);
  expect(after.messages.slice(0, last)).toEqual(before.messages.slice(0, last));
  expect(after.messages[last].text).toStartWith(before.messages[last].text);
}

test("any mix of abort, steering, compaction, revert, restore and model switch gives valid requests that extend each other", async () => {
  const totals = { compaction_end: 0, revert_applied: 0, run_cancelled: 0, extended: 0 };
  const property = fc.asyncProperty(
    protocol,
    fc.array(round, { minLength: 2, maxLength: 5 }),
    async (first, rounds) => {
      const { sent, counts } = await play(first, rounds);
      for (const [type, count] of Object.entries(counts)) totals[type] += count;
      for (const [index, { request, excused }] of sent.entries()) {
        if (excused) continue;
        expectPrefix(sent[index - 1].request, request);
        totals.extended++;
      }
    },
  );
  await fc.assert(property, { seed: Number(process.env.PHI_TEST_SEED ?? 1), numRuns: 40 });
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(20);
});
