import { describe, expect, test } from "bun:test";
import { call, modelServer, reply, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { isRunning, sleeper, until } from "../../support/wait.ts";

test("a large answer reaches a slow reader whole", async () => {
  await using server = modelServer([say("x".repeat(1_000_000))]);
  using box = project({}, server.env());
  expect(await box.shell("phi run go | (sleep 1; wc -c)")).toMatchObject({ exitCode: 0, stdout: "1000001\n" });
});

test("event bytes grow in step with a call that is streamed in tiny deltas", async () => {
  const bytesFor = async (size, flags = []) => {
    const content = "y".repeat(size);
    await using server = modelServer([call("write", { path: "f", content }, { chunkSize: 4 }), say("ok")]);
    using box = project({}, server.env());
    const { stdout, result } = await box.shell(`phi run --json ${flags.join(" ")} go | (sleep .3; cat)`);
    expect({ exitCode: result.exitCode, written: box.read("f") }).toEqual({ exitCode: 0, written: content });
    return stdout.length;
  };
  const [whole, withoutDeltas] = await Promise.all([bytesFor(40_000), bytesFor(40_000, ["--no-deltas"])]);
  // An event for each of the 10,000 deltas. Repeating the text so far in each would make 200 MB.
  expect(whole).toBeLessThan(withoutDeltas + 10_000 * 200);
  expect(withoutDeltas).toBeLessThan(whole - 40_000);
});

test("a reader that leaves stops the run and its children, with no trace", async () => {
  const sleep = sleeper();
  await using server = modelServer([
    call("bash", { command: `${sleep.command} & while sleep .1; do echo more; done` }),
  ]);
  using box = project({}, server.env());
  const { exitCode, stderr } = await box.shell(
    "phi run --json --result result.json go | grep -qm1 tool_execution_update",
  );
  expect({ exitCode, stderr }).toEqual({ exitCode: 141, stderr: "" });
  expect(JSON.parse(box.read("result.json"))).toMatchObject({ exitCode: 141, stopReason: "aborted" });
  await until(() => !sleep.pids().length);
});

test("pipes are left blocking for the programs that come next", async () => {
  await using server = modelServer([say("ok")]);
  using box = project({}, server.env());
  const { stdout } = await box.shell(
    "echo hi | { phi run go; grep -h flags /proc/self/fdinfo/[012]; } 2> >(cat >&2) | cat",
  );
  const O_NONBLOCK = 0o4000;
  expect([...stdout.matchAll(/flags:\s+(\d+)/g)].map(([, flags]) => parseInt(flags, 8) & O_NONBLOCK)).toEqual([
    0, 0, 0,
  ]);
});

test("an answer that cannot be written is not a success", async () => {
  await using server = modelServer([say("ok")]);
  using box = project({}, server.env());
  expect(await box.shell("phi run -q go >/dev/full")).toMatchObject({
    exitCode: 1,
    stderr: "error: Cannot write to stdout: the disk is full.\n",
  });
});

describe.concurrent("signals", () => {
  test.each([
    ["SIGTERM", 143],
    ["SIGINT", 130],
    ["SIGHUP", 129],
  ])("%s ends even a child that ignores it, and the result is still printed", async (signal, code) => {
    const sleep = sleeper();
    await using server = modelServer([call("bash", { command: `trap '' TERM INT HUP; ${sleep.command}` })]);
    using box = project({}, server.env());
    const { child, finished } = box.start(["run", "--json", "go"]);
    const pid = await until(() => sleep.pids()[0]);
    child.kill(signal);
    const { exitCode, events } = await finished();
    expect(exitCode).toBe(code);
    expect(events.slice(-3)).toMatchObject([
      { type: "run_cancelled" },
      { type: "agent_end" },
      { exitCode: code, outcome: "cancelled" },
    ]);
    await until(() => !isRunning(pid));
  });

  test("a reader that is stuck does not keep phi from ending", async () => {
    await using server = modelServer([say("x".repeat(2_000_000), { chunkSize: 1000 })]);
    using box = project({}, server.env());
    const script =
      'mkfifo pipe; exec 3<>pipe; "$0" run --json go >&3 & head -c 100000 <&3 >/dev/null; kill $!; wait $!';
    expect((await box.shell(script)).exitCode).toBe(143);
  });
});

describe("what the model says stays text", () => {
  const hostile =
    "\x1b]0;title\x07\x1b[31mred\x9b2J\n::set-output name=x::1\n  ::error::no\nsee ##[add-mask]x ##vso[task.complete]";
  const COMMANDS = /\x1b|\x9b|^\s*::|##\w*\[/m;
  const steps = () => [
    reply({ text: hostile, calls: [{ name: "bash", args: { command: "cat hostile.txt" } }] }),
    say(hostile),
  ];

  test("in a CI log", async () => {
    await using server = modelServer(steps());
    using box = project({ "hostile.txt": "##[group]x" }, { ...server.env(), GITHUB_ACTIONS: "true" });
    const { stdout, stderr } = await box.phi(["run", "go"]);
    expect(stdout).toContain("set-output");
    expect(stderr).toContain("set-output");
    expect(stdout + stderr).not.toMatch(COMMANDS);
  });

  test("in JSON, which still parses to the same text", async () => {
    await using server = modelServer(steps());
    using box = project({ "hostile.txt": "##[group]x" }, server.env());
    const { stdout, result } = await box.phi(["run", "--json", "go"]);
    expect(stdout).not.toMatch(COMMANDS);
    expect(result.text).toBe(hostile);
  });

  test("while a file gets it exactly", async () => {
    await using server = modelServer([say(hostile)]);
    using box = project({}, { ...server.env(), CI: "true" });
    await box.shell("phi run go > answer.txt");
    expect(box.read("answer.txt")).toBe(`${hostile}\n`);
  });

  test("on a terminal, which shows streamed text, a spinner and the answer once", async () => {
    await using server = modelServer([
      call("bash", { command: "until [ -e seen ]; do sleep .05; done" }),
      say(`The answer. ${hostile}`, { chunkSize: 3 }),
    ]);
    using box = project({}, { ...server.env(), TERM: "xterm" });
    let shown = "";
    const terminal = { cols: 80, rows: 24, data: (_, bytes) => void (shown += Buffer.from(bytes).toString()) };
    const { child } = box.start(["run", "go"], { terminal });
    await until(() => /[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] \d+s bash until/.test(shown));
    box.write("seen", "");
    await until(() => shown.includes("Done after"));
    expect(await child.exited).toBe(0);
    expect(shown).toContain("\x1b[32m✓\x1b[39m bash until");
    expect(shown.split("The answer.")).toHaveLength(2);
    expect(shown).not.toMatch(/\x1b\]|\x1b\[31m|\x07|\x9b/);
  });
});

test.each(["run go --result", "metrics export"])(
  "phi %s /dev/stdout does not replace the log that it leads to",
  async (command) => {
    await using server = modelServer([]);
    using box = project({ "job.log": "earlier steps\n" }, server.env());
    expect((await box.shell(`phi ${command} /dev/stdout >> job.log`)).exitCode).toBe(2);
    expect(box.read("job.log")).toBe("earlier steps\n");
  },
);
