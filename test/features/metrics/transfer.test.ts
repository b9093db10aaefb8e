import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { parse } from "csv-parse/sync";
import * as fc from "fast-check";
import { jsonObjects } from "../../../src/features/metrics/json-objects.ts";
import { FileSessionStore } from "../../../src/session/file-store.ts";
import { record, turn } from "../../support/metrics.ts";
import { modelServer, say, stall } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const json = async (box, ...args) => JSON.parse((await box.phi([...args, "--json"])).stdout);
const ids = async (box) => (await json(box, "metrics", "list")).map(({ session_id }) => session_id);
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();

test("runners' exports add up by repository, each session once, though they share its name", async () => {
  await using server = modelServer(() => say("Hi", { usage: { input: 1000, output: 0 } }));
  using office = project();
  for (const [name, url] of Object.entries({ a: "https://Example.com/acme/web.git", b: "git@example.com:acme/web" })) {
    using runner = project({}, { ...server.env(), PHI_COST_PER_1K_TOKENS: "1,1" });
    await runner.shell(`git init -q; git remote add origin ${url}; phi run --session nightly hi`);
    await runner.phi(["metrics", "export", office.path(`${name}.json`)]);
  }
  expect((await office.phi(["metrics", "import", "a.json", "b.json"])).stdout).toBe("Imported 2 sessions.\n");
  const again = await office.shell("cat b.json a.json | phi metrics import - <(phi metrics export)");
  expect(again.stdout).toBe("Imported 0 sessions, and skipped 4 already here.\n");
  expect(await json(office, "metrics", "summary", "--by", "repository")).toMatchObject([
    { group: "example.com/acme/web", sessions: 2, estimated_cost: 2 },
  ]);
});

test("an import keeps the newer record and the order of ages, and names a broken file after reading the others", async () => {
  const [old, recent] = [
    record({ session_id: "old", created_at: daysAgo(9) }),
    record({ session_id: "recent", created_at: daysAgo(1) }),
  ];
  const resumed = record({ ...old, updated_at: daysAgo(8) }, [turn(), turn({ turn_number: 2 })]);
  using box = project({
    "recent.json": `\ufeff${JSON.stringify(recent, undefined, 2).replaceAll("\n", "\r\n")}`,
    "cut.json": `[\n${JSON.stringify(resumed)},\n`,
    "old.json": JSON.stringify([old]),
    "result.json": '{"type": "result"}',
    "list.csv": "session_id,model\n",
  });
  await box.phi(["metrics", "import", "recent.json"]);
  const { exitCode, stderr } = await box.phi(["metrics", "import", "cut.json", "result.json", "list.csv", "old.json"]);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(
    /cut.json is cut short.*\nRecord 1 of result.json is no metrics record.*\nlist.csv is not the JSON/,
  );
  expect(await json(box, "metrics", "list")).toMatchObject([
    { session_id: "recent" },
    { session_id: "old", total_turns: 2 },
  ]);
});

test("objects are found wherever the chunks end", () => {
  const objects = fc.array(fc.dictionary(fc.string({ unit: fc.constantFrom(...'{}[]"\\a') }), fc.jsonValue()));
  const property = fc.asyncProperty(objects, fc.integer({ min: 1, max: 9 }), async (values, size) => {
    const chunks = JSON.stringify(values).match(new RegExp(`.{1,${size}}`, "gs"));
    expect(await Array.fromAsync(jsonObjects(chunks, "it"))).toEqual(values.map((value) => JSON.stringify(value)));
  });
  return fc.assert(property, { seed: 1 });
});

test("in CSV, text stays text and figures are numbers", async () => {
  const labels = ["=1+1", " @SUM(A1)", "-2", 'a;=cmd|"x"', 'plain, "quoted"\ntext'];
  const records = labels.map((team, index) =>
    record({ session_id: `s${index}`, custom: { team, "+key": "x" } }, [
      turn({ estimated_cost: index === 0 ? null : 0.5 }),
    ]),
  );
  using box = project({ "all.json": JSON.stringify(records) });
  await box.shell("phi metrics import all.json && phi metrics export all.csv");
  const rows = parse(box.read("all.csv"), { columns: true }).sort((a, b) => a.session_id.localeCompare(b.session_id));
  expect(rows.map((row) => row["meta.team"])).toEqual(["'=1+1", "' @SUM(A1)", "'-2", `a;'=cmd|"x"`, labels[4]]);
  expect(rows.map((row) => row.estimated_cost)).toEqual(["", "0.5", "0.5", "0.5", "0.5"]);
  const summary = parse((await box.phi(["metrics", "summary", "--by", "+key,model", "--csv"])).stdout, {
    columns: true,
  });
  expect(summary).toMatchObject([
    { "'+key": "x", model: "test/model", sessions: "5", known_cost: "2", estimated_cost: "" },
  ]);
});

test("sessions prune removes what is old, imported metrics too, and leaves what is in use", async () => {
  await using server = modelServer([say("Hi"), stall()]);
  using box = project(
    { "old.json": JSON.stringify(record({ session_id: "old", created_at: daysAgo(40) })) },
    server.env(),
  );
  await box.shell("phi run --session done 'A private prompt' && phi metrics import old.json");
  box.start(["run", "--session", "busy", "hi"]);
  await until(() => server.requests.length === 2);
  const prune = (...flags) => box.phi(["sessions", "prune", ...flags]);
  expect((await prune()).exitCode).toBe(2);
  expect((await prune("--older-than", "30d", "--dry-run")).stdout).toBe("old\nWould remove 1 session.\n");
  expect(await ids(box)).toEqual(["busy", "done", "old"]);
  expect((await prune("--older-than", "30d")).stdout).toBe("Removed 1 session.\n");
  expect(await prune("--older-than", "0d")).toMatchObject({
    stdout: "Removed 1 session.\n",
    stderr: expect.stringContaining("Kept session busy"),
  });
  expect(await ids(box)).toEqual(["busy"]);
  expect(box.home.read(".phi/sessions/.index.jsonl")).not.toContain("private");
});

test("a signal ends sessions prune between two sessions", async () => {
  const names = Array.from({ length: 100 }, (_, index) => `s${index}`);
  using home = scratch(Object.fromEntries(names.map((name) => [`${name}/session.jsonl`, ""])));
  const stop = new AbortController();
  // As a signal does, this needs a turn of the event loop.
  setImmediate(() => stop.abort());
  const removed = await new FileSessionStore(home.dir).deleteMany(names, stop.signal);
  expect(removed.length).toBeLessThan(names.length);
  expect(names.filter((name) => !existsSync(home.path(name)))).toEqual(removed);
});
