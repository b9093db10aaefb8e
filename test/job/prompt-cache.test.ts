import { afterAll, beforeAll, describe, expect, setSystemTime, test } from "bun:test";
import { keepCacheWarm } from "../../src/job/prompt-cache.ts";
import { agentWith, tool } from "../support/agent.ts";
import { numbered, taskLines } from "../support/batch.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { modelAt } from "../support/providers.ts";
import { until } from "../support/wait.ts";

const INSTRUCTIONS = {
  "AGENTS.md": "Keep the functions small, and test them.\n".repeat(200),
  ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Cut a release\n---\nTag it.\n",
};
const INSTRUCTION_TOKENS = 2000;

describe.concurrent.each(["anthropic-messages", "openai-responses", "bedrock-converse-stream"])(
  "over %s",
  (protocol) => {
    test("jobs in different folders, with different terms, share the tools and instructions", async () => {
      await using server = modelServer(() => say("Done."), { cache: {} });
      for (const flags of [[], ["--max-turns", "7", "--allow", "bash(make)"]]) {
        using box = project({ ...INSTRUCTIONS, [`file${flags.length}.txt`]: "" }, server.env(protocol));
        await box.phi(["run", ...flags, `Task ${flags.length}`]);
      }
      const [first, second] = server.usages;
      expect([first.cacheRead, second.cacheRead > INSTRUCTION_TOKENS, second.cacheWrite < 500]).toEqual([
        0,
        true,
        true,
      ]);
    });

    test("a batch writes them once, although its tasks start together", async () => {
      await using server = modelServer(() => say("Done."), { cache: { latencyMs: 300 } });
      using box = project({ ...INSTRUCTIONS, "tasks.jsonl": taskLines(numbered(4)) }, server.env(protocol));
      box.commit();
      await box.phi(["batch", "tasks.jsonl", "--out", box.home.path("out"), "--jobs", "4"]);
      expect(server.usages.map(({ cacheRead }) => cacheRead > INSTRUCTION_TOKENS)).toEqual([false, true, true, true]);
    });

    test("a job of one turn pays for no cache write", async () => {
      await using server = modelServer([say("A bug.")], { cache: {} });
      using box = project({}, server.env(protocol));
      const { result } = await box.phi(["run", "--json", "--tools", "none", "Classify this. ".repeat(600)]);
      expect([result.usage.cacheWrite, result.usage.input > 2000]).toEqual([0, true]);
    });
  },
);

test.concurrent("a batch of one-turn tasks shares its instructions from the second task on", async () => {
  await using server = modelServer(() => say("A bug."), { cache: {} });
  using box = project({ ...INSTRUCTIONS, "tasks.jsonl": taskLines(numbered(4)) }, server.env());
  await box.phi(["batch", "tasks.jsonl", "--out", box.home.path("out"), "--jobs", "1", "--tools", "none"]);
  expect(server.usages.map(({ cacheWrite, cacheRead }) => [cacheWrite > 0, cacheRead > 0])).toEqual([
    [false, false],
    [true, false],
    [false, true],
    [false, true],
  ]);
});

describe("during a long tool call", () => {
  // With the clock stopped, a busy machine cannot make a refresh too late.
  beforeAll(() => setSystemTime(new Date()));
  afterAll(() => setSystemTime());

  test("the cache is read again for as long as that is cheaper than losing it, and that is on the bill", async () => {
    const cost = { input: 1, output: 5, cacheRead: 0.25, cacheWrite: 1.25 };
    const refresh = say("I", { stop: "length" });
    await using server = modelServer([call("wait"), refresh, refresh, say("Done.")], { cache: {} });
    const wait = tool("wait", async (_input, { run }) => {
      await until(() => run.spend.usage.cacheRead >= 2 * server.usages[0].cacheWrite);
      // A third refresh would be sent first.
      await Bun.sleep(150);
      return "Waited.";
    });
    await using agent = agentWith(modelAt(server, "anthropic-messages", { cost, cacheLifetime: 100 }), {
      systemPrompt: INSTRUCTIONS["AGENTS.md"],
      tools: [wait],
      hooks: [keepCacheWarm()],
    });
    const { text, turns, usage } = await agent.ask();
    expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([128_000, 1, 1, 128_000]);
    expect([text, turns, usage.cacheRead]).toEqual(["Done.", 2, 3 * server.usages[0].cacheWrite]);
  });
});
