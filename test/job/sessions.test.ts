import { describe, expect, test } from "bun:test";
import { appendFileSync, cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { API_KEY, call, fail, modelServer, say } from "../support/model-server/index.ts";
import { jsonLines, project } from "../support/phi.ts";
import { until } from "../support/wait.ts";

/** Answers with all that it was told, so that a test sees which conversation a run had. */
const echo = (request) => say(request.messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join(" "));
const logOf = (box, id) => jsonLines(box.home.read(`.phi/sessions/${id}/session.jsonl`));
const metricsOf = (box, id) => JSON.parse(box.home.read(`.phi/sessions/${id}/session_metrics.json`));
const json = async (box, ...args) => JSON.parse((await box.phi([...args, "--json"])).stdout);

test("--session, --continue and --fork choose the conversation", async () => {
  await using server = modelServer(echo);
  using box = project({ "sub/file": "" }, server.env());
  const run = async (...args) => (await box.phi(["run", "--json", ...args])).result;
  expect(await run("--session", "a", "1")).toMatchObject({ sessionId: "a", text: "1" });
  expect((await run("-C", "sub", "elsewhere")).sessionId).toMatch(/^\d{8}_[\da-f]{8}$/);
  expect(await run("-c", "2")).toMatchObject({ sessionId: "a", text: "1 2" });
  const fork = await run("--session", "a", "--fork", "forked");
  expect(fork.text).toBe("1 2 forked");
  expect(metricsOf(box, fork.sessionId)).toMatchObject({ parent_session_id: "a", total_turns: 1 });
  expect((await box.phi(["run", "3"], { env: { PHI_SESSION_ID: "a" } })).stdout).toBe("1 2 3\n");
  expect(await run("-c", "4")).toMatchObject({ sessionId: "a", text: "1 2 3 4" });
  expect(metricsOf(box, "a").turns.map((turn) => [turn.turn_number, turn.loop_id])).toEqual(
    [1, 2, 3, 4].map((n) => [n, `a.${n}`]),
  );
});

test("--no-session stores nothing", async () => {
  await using server = modelServer(echo);
  using box = project({}, { ...server.env(), PHI_SESSION_ID: "a" });
  expect((await box.phi(["run", "--no-session", "hi"])).stdout).toBe("hi\n");
  expect(existsSync(box.home.path(".phi/sessions"))).toBe(false);
});

test.each([
  [["--session", "../up"], "--session"],
  [["--continue"], "no session to continue"],
  [["--fork"], "--fork needs"],
  [["--session", "gone", "--fork"], "no session gone"],
  [["--session", "a", "--continue"], "not both"],
  [["--session", "a", "--no-session"], "--no-session"],
  [["--session", "newer"], "needs a newer phi"],
  [["--meta", "team"], "KEY=VALUE"],
])("%j is exit 2 before any model call", async (flags, message) => {
  await using server = modelServer([]);
  using box = project({}, server.env());
  const newer = '{"type":"session","format":2}\n';
  box.home.write(".phi/sessions/newer/session.jsonl", newer);
  expect(await box.phi(["run", ...flags, "hi"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining(message),
  });
  expect(readdirSync(box.home.path(".phi/sessions/newer"))).toEqual(["session.jsonl"]);
  expect(box.home.read(".phi/sessions/newer/session.jsonl")).toBe(newer);
});

test("sessions are listed, shown and removed", async () => {
  await using server = modelServer([call("read", { path: "a.txt" }), say("It says \x1b[31mhello"), say("Other")]);
  using box = project({ "a.txt": "hello\n", "sub/file": "" }, server.env());
  expect((await box.phi(["sessions", "list"])).stdout).toBe("No sessions found.\n");
  await box.phi(["run", "--session", "a", "What is in a.txt?"]);
  await box.phi(["run", "--session", "b", "-C", "sub", "Something private"], { stdin: "piped in" });

  expect((await box.phi(["sessions", "list"])).stdout).toMatch(/^b .*Something private\na .*a\.txt\?\n\n2 sessions$/m);
  expect(await json(box, "sessions", "list", "--here")).toMatchObject([{ id: "a", cwd: box.dir }]);
  const { stdout } = await box.phi(["sessions", "show", "a"]);
  expect(stdout).toMatch(
    /Outcome: +completed\n\n> What is in a.txt\?\n\n→ read {"path":"a.txt"}\n[^]*hello\nIt says hello\n$/,
  );
  expect((await json(box, "sessions", "show", "a")).messages).toHaveLength(4);

  expect((await box.phi(["sessions", "rm", "b", "typo"])).exitCode).toBe(2);
  expect(await json(box, "sessions", "list")).toHaveLength(2);
  expect((await box.phi(["sessions", "rm", "b"])).exitCode).toBe(0);
  expect(await json(box, "metrics", "list")).toMatchObject([{ session_id: "a" }]);
  expect((await box.shell("grep -r private ~/.phi")).stdout).toBe("");
});

test("the key is nowhere in what is stored", async () => {
  await using server = modelServer([call("read", { path: "key.txt" }), fail(401, { message: `Bad key ${API_KEY}` })]);
  using box = project({ "key.txt": API_KEY }, server.env());
  await box.phi(["run", "--meta", `key=${API_KEY}`, "--report", "report.html", `Is ${API_KEY} in key.txt?`]);
  expect(box.read("report.html")).toContain("Bad key");
  expect(await box.shell(`grep -rl ${API_KEY} ~/.phi report.html`)).toMatchObject({ exitCode: 1, stdout: "" });
});

test.each([
  ["half a record", '{"type":"message","message":{"ro'],
  ["a run of NULs", "\0".repeat(512)],
])("a log that ends in %s is resumed with a warning", async (_name, damage) => {
  await using server = modelServer(echo);
  using box = project({}, server.env());
  await box.phi(["run", "--session", "a", "1"]);
  appendFileSync(box.home.path(".phi/sessions/a/session.jsonl"), damage);
  expect((await box.phi(["run", "--session", "a", "2"])).stderr).toContain("Skipped 1 damaged record");
  expect(await box.phi(["run", "--session", "a", "3"])).toMatchObject({ exitCode: 0, stdout: "1 2 3\n" });
});

test("16 runs at once share a home", async () => {
  const everyone = Promise.withResolvers();
  await using server = modelServer(async (request, index) => {
    if (index === 15) everyone.resolve();
    await everyone.promise;
    return echo(request);
  });
  using box = project({}, server.env());
  const runs = await Promise.all(Array.from({ length: 16 }, (_, n) => box.phi(["run", "--json", `job ${n}`])));
  expect(runs.map(({ exitCode, stderr }) => [exitCode, stderr])).toEqual(Array(16).fill([0, ""]));
  const ids = runs.map(({ result }) => result.sessionId);
  expect(ids.map((id) => metricsOf(box, id).turns[0].user_input)).toEqual(ids.map((_, n) => `job ${n}`));
  expect((await json(box, "metrics", "list")).map(({ session_id }) => session_id).sort()).toEqual(ids.toSorted());
  expect(await json(box, "sessions", "list")).toHaveLength(16);
});

test("two runs on one session take turns", async () => {
  await using server = modelServer(echo);
  using box = project({}, server.env());
  const runs = await Promise.all(["x", "x"].map((prompt) => box.phi(["run", "--session", "a", prompt])));
  expect(runs.map(({ stdout }) => stdout).sort()).toEqual(["x\n", "x x\n"]);
});

describe("a run that is cut short saves its session and metrics", () => {
  test.each(["SIGTERM", "SIGINT", "SIGHUP"])("on %s", async (signal) => {
    await using server = modelServer([call("bash", { command: "touch started; sleep 300" })]);
    using box = project({}, server.env());
    const run = box.start(["run", "--session", "a", "--report", "report.html", "wait"]);
    await until(() => existsSync(box.path("started")));
    run.child.kill(signal);
    await run.finished();
    expect(logOf(box, "a").findLast(({ type }) => type === "stop").stopReason).toBe("aborted");
    expect(logOf(box, "a").findLast(({ message }) => message).message.role).toBe("toolResult");
    expect(metricsOf(box, "a")).toMatchObject({ outcome: "cancelled", total_turns: 1 });
    expect(readdirSync(box.home.path(".phi/sessions/a")).sort()).toEqual(["session.jsonl", "session_metrics.json"]);
    expect(box.read("report.html")).toContain("Cancelled");
  });

  test("when nobody reads its events any more", async () => {
    await using server = modelServer(() => call("bash", { command: "sleep 0.05" }));
    using box = project({}, server.env());
    await box.shell("phi run --json --session a work | head -1");
    expect(logOf(box, "a").findLast(({ type }) => type === "stop").stopReason).toBe("aborted");
    expect(metricsOf(box, "a").outcome).toBe("cancelled");
  });
});

test("with a home that cannot be written, the answer is still delivered", async () => {
  await using server = modelServer(echo);
  using box = project({ file: "" }, server.env());
  const { exitCode, stdout, stderr } = await box.phi(["run", "-q", "hi"], { env: { PHI_HOME: box.path("file/home") } });
  expect([exitCode, stdout]).toEqual([0, "hi\n"]);
  expect(stderr).toMatch(/^warning: Session \w+ is not being saved: a part of the path is not a folder\.$/m);
});

test("when writes fail in mid-run, the answer is delivered and the start can be resumed", async () => {
  await using server = modelServer([say("x".repeat(20_000)), echo]);
  using box = project({}, server.env());
  const { exitCode, stdout, stderr } = await box.shell("trap '' XFSZ; ulimit -f 8; phi run -q --session a 1");
  expect([exitCode, stdout.length]).toEqual([0, 20_001]);
  expect(stderr).toContain("Session a is not being saved");
  expect((await box.phi(["run", "--session", "a", "2"])).stdout).toMatch(/^1\s2\n$/);
});

test("a job that fails after its run has ended is stored as failed", async () => {
  await using server = modelServer([call("write", { path: "a", content: "a" }), say("Done")]);
  using box = project({ file: "" }, server.env());
  box.commit();
  expect((await box.phi(["run", "--session", "a", "--patch", "a/out.patch", "go"])).exitCode).toBe(1);
  expect([metricsOf(box, "a").outcome, (await json(box, "sessions", "show", "a")).outcome]).toEqual([
    "failed",
    "failed",
  ]);
});

test("what a turn adds to the log does not grow with the run", async () => {
  await using server = modelServer((_request, index) => (index < 60 ? call("read", { path: "a" }) : say("Done")));
  using box = project({ a: "text" }, server.env());
  await box.phi(["run", "--session", "a", "go"]);
  const lengths = logOf(box, "a").map((record) => JSON.stringify(record).length);
  expect(lengths.length).toBeLessThan(61 * 3 + 10);
  expect(Math.max(...lengths)).toBeLessThan(Math.max(...lengths.slice(0, 10)) + 30);
});

describe("format 1", () => {
  const FIXTURE = join(import.meta.dir, "../fixtures/format-1");

  test("a session can be listed, shown, replayed and resumed", async () => {
    await using server = modelServer(echo);
    using box = project({ "sum.sh": "echo $(($1 - $2))\n" }, server.env());
    cpSync(FIXTURE, box.home.path(".phi/sessions/fixture"), { recursive: true });
    expect(await json(box, "sessions", "list")).toMatchObject([{ id: "fixture", title: "Fix sum.sh" }]);
    expect(await box.phi(["sessions", "show", "fixture", "--report", "r.html"])).toMatchObject({
      exitCode: 0,
      stderr: "",
    });
    expect((await box.phi(["replay", "fixture", "--strict"])).stdout).toBe(
      "Replayed 3 tool calls; no result differs.\n",
    );
    const resumed = await box.phi(["run", "-q", "--session", "fixture", "Thanks"]);
    expect(resumed).toMatchObject({ stdout: "Fix sum.sh Check it Thanks\n", stderr: "" });
    expect(metricsOf(box, "fixture").total_turns).toBe(6);
  });

  test("a metrics file opens by itself, with the figures that it was written with", async () => {
    using box = project();
    const text = await Bun.file(join(FIXTURE, "session_metrics.json")).text();
    box.home.write(".phi/sessions/fixture/session_metrics.json", text);
    expect(await json(box, "metrics", "last")).toMatchObject(JSON.parse(text));
    expect(await json(box, "metrics", "export")).toMatchObject([JSON.parse(text)]);
  });
});
