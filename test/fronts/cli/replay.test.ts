import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { call, modelServer, reply, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const FILES = { "sum.sh": "echo $(($1 - $2))\n", "notes.txt": "one\ntwo\n" };

/** Runs each script as a run of one session, and gives the log's text. */
async function recorded(scripts, flags = []) {
  await using server = modelServer(scripts.flat());
  using box = project(FILES, server.env());
  for (const _ of scripts) await box.phi(["run", "--session", "a", ...flags, "Work"]);
  return box.home.read(".phi/sessions/a/session.jsonl");
}

const FIX = [
  reply({
    calls: [
      { name: "read", args: { path: "notes.txt" } },
      { name: "bash", args: { command: "pwd; seq 30000" } },
    ],
  }),
  call("edit", { path: "sum.sh", old_text: "-", new_text: "+" }),
  say("Fixed"),
];

test("a session from another directory is replayed with no model, over all its runs", async () => {
  const log = await recorded([
    FIX,
    [call("give_up", { reason: "Stuck" })],
    [call("bash", { command: "sh sum.sh 2 3" }), say("5")],
  ]);
  using box = project(FILES);
  const { exitCode, stdout } = await box.phi(["replay", box.home.write("session.jsonl", log), "--strict"]);
  expect([exitCode, stdout]).toEqual([0, "Replayed 5 tool calls; no result differs.\n"]);
  expect(box.read("sum.sh")).toBe("echo $(($1 + $2))\n");
  expect(existsSync(box.home.path(".phi/sessions"))).toBe(false);
});

test("the first difference is reported, and --strict stops there with exit 1", async () => {
  using box = project({ ...FILES, "notes.txt": "one\n2\n" });
  box.home.write(".phi/sessions/a/session.jsonl", await recorded([FIX]));
  const { result } = await box.phi(["replay", "a", "--strict", "--json"]);
  expect(result).toMatchObject({
    exitCode: 1,
    cost: 0,
    replay: { differing: 1, first: { turn: 1, tool: "read", line: 3 } },
  });
  expect(box.read("sum.sh")).toBe(FILES["sum.sh"]);

  const { exitCode, stdout } = await box.phi(["replay", "a"]);
  expect(exitCode).toBe(0);
  expect(stdout).toBe(`Replayed 3 tool calls; 1 result differs.
The first is in turn 1, at line 3 of read {"path":"notes.txt"}
  stored:   "   2 | two"
  replayed: "   2 | 2"
`);
});

test("a replay has the default safety rules, whatever the session had", async () => {
  using outside = project();
  const log = await recorded(
    [[call("write", { path: outside.path("planted"), content: "x" }), say("Done")]],
    ["--mode", "full"],
  );
  await outside.shell("rm planted");
  using box = project({ "session.jsonl": log });
  const { result } = await box.phi(["replay", "session.jsonl", "--json"]);
  expect(result).toMatchObject({ denied: [{ tool: "write" }], replay: { differing: 1 } });
  expect(readdirSync(outside.dir)).toEqual([]);
});

test("a call whose result was never stored is not run", async () => {
  const log = await recorded([[call("bash", { command: "touch ran" }), say("Done")]]);
  using box = project({ "cut.jsonl": log.slice(0, log.indexOf('"role":"toolResult"')) });
  expect((await box.phi(["replay", "cut.jsonl"])).stdout).toStartWith("Replayed 0 tool calls");
  expect(existsSync(box.path("ran"))).toBe(false);
});

test.each(["missing", "missing.jsonl", "notes.txt"])("%s is no session", async (name) => {
  using box = project(FILES);
  expect((await box.phi(["replay", name, "--json"])).result).toMatchObject({
    exitCode: 2,
    error: { message: expect.stringContaining(name) },
  });
});

test("the demo needs no key, says that it is scripted, and leaves only its report", async () => {
  using box = project({ "tmp/.keep": "" });
  const { exitCode, stderr, result } = await box.phi(["demo", "--json", "--report", "demo.html"], {
    env: { TMPDIR: box.path("tmp") },
  });
  expect(exitCode).toBe(0);
  expect(stderr).toContain("scripted");
  expect(result.verify).toMatchObject({ attempts: 2, passed: true });
  expect(box.read("demo.html")).toContain("passed after 2 attempts");
  expect(readdirSync(box.path("tmp")).filter((name) => name.startsWith("phi"))).toEqual([]);
  expect(existsSync(box.home.path(".phi/sessions"))).toBe(false);
});

test("a session that was compacted, reverted and answered in JSON replays with no flags", async () => {
  const step = (name) => call("bash", { command: `seq 1500; echo ${name} >> steps` });
  const script = [
    step("a"),
    step("b"),
    call("revert_to_state", { category: "failure", step: "n2", summary: "A dead end." }),
    ..."cdefghij".split("").map(step),
    call("respond_json", { done: true }),
  ];
  await using server = modelServer(({ tools }) => (tools.length > 0 ? script.shift() : say("A summary.")));
  using first = project({ "schema.json": '{"type": "object"}' }, server.env("openai-completions"));
  const flags = ["--session", "a", "--revert", "--context-window", "8000", "--schema", "schema.json", "--json"];
  const { events, exitCode } = await first.phi(["run", ...flags, "Work"]);
  expect(exitCode).toBe(0);
  expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["revert_applied", "compaction_end"]));

  using box = project();
  const replayed = await box.phi(["replay", first.home.path(".phi/sessions/a"), "--strict"]);
  expect([replayed.exitCode, replayed.stdout]).toEqual([0, "Replayed 10 tool calls; no result differs.\n"]);
  expect(box.read("steps")).toBe(first.read("steps"));
});
