import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { record, turn } from "../../support/metrics.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { until } from "../../support/wait.ts";

const json = async (box, ...args) => JSON.parse((await box.phi(["metrics", ...args, "--json"])).stdout);
const text = async (box, ...args) => (await box.phi(["metrics", ...args])).stdout;

test.each([
  // 200 × $3 + 800 × $0.30 + 1,000 × $3.75 + 200 × $15, per million.
  ["anthropic-messages", "anthropic/claude-sonnet-4-6", { cacheWrite: 1000 }, 0.00759],
  // 200 × $1.25 + 800 × $0.125 + 200 × $10, per million.
  ["openai-responses", "openai/gpt-5.1", {}, 0.00235],
])("over %s, cached and reasoning tokens cost what the vendor charges", async (protocol, model, more, cost) => {
  await using server = modelServer([
    say("Hi", { usage: { input: 200, cacheRead: 800, output: 200, reasoning: 50, ...more } }),
  ]);
  using box = project({}, server.env(protocol));
  const { result } = await box.phi(["run", "--json", "-m", model, "hi"]);
  expect(result.cost).toBeCloseTo(cost, 9);
  expect(await json(box, "last")).toMatchObject({
    model,
    estimated_cost: cost,
    total_input_tokens: 1000 + (more.cacheWrite ?? 0),
    total_output_tokens: 200,
  });
});

test("variables and --meta label and price a run", async () => {
  await using server = modelServer(() => say("Hi", { usage: { input: 1000, output: 500 } }));
  using box = project({}, server.env("openai-completions"));
  await box.phi(["run", "-m", "local/unlisted", "hi"]);
  expect(await text(box, "list")).toMatch(/ - +1 +1\.5K +unknown +completed\n\n1 session\n$/);

  const env = { PHI_NODE_ID: "runner-7", PHI_COST_PER_1K_TOKENS: "0.002,0.008" };
  const { result } = await box.phi(
    ["run", "--json", "-m", "local/unlisted", "--meta", "product=shop", "--meta", "q=a=b", "hi"],
    { env },
  );
  expect(await json(box, "last")).toMatchObject({
    node_id: "runner-7",
    estimated_cost: 0.006,
    custom: { product: "shop", q: "a=b" },
  });
  expect(result.cost).toBeCloseTo(0.006, 9);

  const malformed = await box.phi(["run", "hi"], { env: { PHI_COST_PER_1K_TOKENS: "cheap" } });
  expect([malformed.exitCode, malformed.stderr.match(/Ignored PHI_COST_PER_1K_TOKENS/g).length]).toEqual([0, 1]);

  await box.phi(["run", "--session", "off", "hi"], { env: { PHI_METRICS_ENABLED: "Off" } });
  expect(box.home.read(".phi/sessions/off/session.jsonl")).not.toContain("metrics");
  expect(await json(box, "list")).toHaveLength(3);
});

test("the metrics of a killed run are rebuilt from its log", async () => {
  await using server = modelServer([say("One"), call("ls"), call("bash", { command: "touch started; sleep 5" })]);
  using box = project({}, server.env());
  await box.phi(["run", "--session", "a", "first"]);
  const run = box.start(["run", "--session", "a", "second"]);
  await until(() => existsSync(box.path("started")));
  run.child.kill("SIGKILL");
  await run.child.exited;
  const expected = { session_id: "a", outcome: "unfinished", total_turns: 2 };
  expect(await json(box, "list")).toMatchObject([expected]);
  expect(JSON.parse(box.home.read(".phi/sessions/a/session_metrics.json"))).toMatchObject(expected);

  box.home.write(".phi/sessions/a/session_metrics.json", '{"format":1,"sess');
  expect(await json(box, "export")).toMatchObject([expected]);
});

test("with no sessions", async () => {
  using box = project();
  expect([await text(box, "list"), await text(box, "summary"), await text(box, "export")]).toEqual([
    "No sessions found.\n",
    "No sessions found.\n",
    "[]\n",
  ]);
  for (const args of [["last"], ["show", "a"], ["show", "../a"], ["compare", "a", "b"]]) {
    expect(await box.phi(["metrics", ...args])).toMatchObject({ exitCode: 2, stdout: "" });
  }
});

describe("over stored records", () => {
  const tools = {
    tools_used: ["bash", "read"],
    tool_call_count: 2,
    tool_duration_ms: 2000,
    duration_ms: 3000,
    outcome: "tool_calls",
  };
  const RECORDS = [
    record({ session_id: "old", created_at: "2027-01-01T10:00:00.000Z", node_id: "n1", custom: { product: "shop" } }, [
      turn({ ...tools, time_to_first_token_ms: 500 }),
      turn({ turn_number: 2 }),
    ]),
    record({ session_id: "mid", created_at: "2027-01-01T11:00:00.000Z", outcome: "failed" }, [
      turn({ estimated_cost: null, text_length: 900 }),
    ]),
    record({ session_id: "new", created_at: "2027-01-02T10:00:00.000Z", node_id: "n1" }, [
      turn({ estimated_cost: 0.5 }),
    ]),
  ];
  function stocked() {
    const box = project();
    for (const each of RECORDS) {
      box.home.write(`.phi/sessions/${each.session_id}/session_metrics.json`, JSON.stringify(each));
    }
    return box;
  }

  test("list sorts, limits, and skips what it cannot read", async () => {
    using box = stocked();
    box.home.write(".phi/sessions/bad/session_metrics.json", "[]");
    const { stdout, stderr } = await box.phi(["metrics", "list"]);
    expect(stderr).toStartWith("warning: Skipped the metrics of session bad");
    expect(stdout).toBe(`Session     Node  Turns  Tokens     Cost  Outcome
new         n1        1     110  $0.5000  completed
mid         -         1     110  unknown  failed
old (shop)  n1        2     220  $0.0200  completed

3 sessions
`);
    for (const [order, first] of Object.entries({
      date: "new",
      turns: "old",
      chars: "mid",
      cost: "new",
      outcome: "mid",
    })) {
      expect(await json(box, "list", "--sort", order, "-n", "1")).toMatchObject([{ session_id: first }]);
    }
  });

  test("show draws each turn", async () => {
    using box = stocked();
    const shown = await text(box, "show", "old");
    expect(shown).toContain("Product:   shop\nTurns:     2\nDuration:  4s (avg 2s, P50 3s, P95 3s, P99 3s)\n");
    expect(shown).toContain("Tool:      2s (50%)\nTools:     bash(1), read(1)\n");
    expect(shown).toContain("#1      3s  500ms  ░░░░▒▒▒▒████████████████  tools[bash, read]  tool_calls\n");
    expect(shown).toContain("#2      1s  200ms  ░░▒▒▒▒▒▒                  text-only          completed\n");
  });

  test("summary groups, and compare subtracts", async () => {
    using box = stocked();
    expect(await text(box, "summary")).toMatch(
      /^2027-01-01 +2 +50% +3 .* \$0\.0200 \+ 1 unknown\n2027-01-02 .*\nTotal +3 /m,
    );
    expect(await json(box, "summary", "--by", "node")).toMatchObject([
      { group: null },
      { group: "n1", estimated_cost: 0.52 },
    ]);
    expect((await box.phi(["metrics", "summary", "--by", "prodcut"])).stderr).toContain("Did you mean product?");
    expect(await text(box, "compare", "old", "new")).toMatch(/^Cost +\$0\.0200 +\$0\.5000 +\+\$0\.4800 \(\+2400%\)$/m);
    expect((await json(box, "compare", "old", "mid")).change).toMatchObject({ total_turns: -1, estimated_cost: null });
  });

  test("--since and several keys choose and split the sessions", async () => {
    using box = stocked();
    const ids = async (...args) => (await json(box, ...args)).map(({ session_id }) => session_id);
    expect(await ids("list", "--since", "2027-01-02")).toEqual(["new"]);
    expect(await ids("export", "--since", "2027-01-01T12:30+02:00")).toEqual(["mid", "new"]);
    expect(await ids("export", "--since", "9000w")).toHaveLength(3);
    for (const since of ["2027-02-30", "01/02/2027", "7", "1m"]) {
      expect((await box.phi(["metrics", "summary", "--since", since])).exitCode).toBe(2);
    }
    expect(await text(box, "summary", "--by", "node,day")).toMatch(
      /^Node +Day .*\n- +2027-01-01 +1 .*\nn1 +2027-01-01 +1 .*\nn1 +2027-01-02 +1 .*\nTotal +3 /,
    );
    expect((await json(box, "summary", "--by", "node", "--by", "product")).map(({ by }) => by)).toEqual([
      { node: null, product: null },
      { node: "n1", product: null },
      { node: "n1", product: "shop" },
    ]);
  });

  test("export gives whole records, the oldest first", async () => {
    using box = stocked();
    await box.phi(["metrics", "export", "out/all.json"]);
    expect(JSON.parse(box.read("out/all.json"))).toEqual(RECORDS);
    expect(await json(box, "export")).toEqual(RECORDS);
  });
});
