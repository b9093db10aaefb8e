import { expect, test } from "bun:test";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { MAX_SPILL_BYTES } from "../../src/util/text.ts";
import { MAX_OUTPUT_BYTES } from "../../src/workspace/output.ts";
import { workbench } from "../support/tools.ts";
import { isRunning, until } from "../support/wait.ts";

const linuxTest = test.if(process.platform === "linux");
const pidIn = (bench, file) => until(() => existsSync(bench.path(file)) && Number(bench.read(file)));

test("stdout and stderr come in the order written, also through their device files", async () => {
  await using bench = workbench();
  const command = "echo 1; echo 2 >&2; echo 3 >/dev/stdout; echo 4 >/dev/stderr; echo 5; exit 7";
  expect(await bench.workspace.exec({ command })).toEqual({ exitCode: 7, output: "1\n2\n3\n4\n5\n" });
});

test("a command runs in the workspace with its environment, no stdin and no terminal", async () => {
  await using bench = workbench({}, { GREETING: "hi", PAGER: "less" });
  const command = "cat; pwd; echo $GREETING $PAGER $GIT_TERMINAL_PROMPT; (: </dev/tty) 2>/dev/null || echo no tty";
  expect((await bench.workspace.exec({ command })).output).toBe(`${bench.dir}\nhi cat 0\nno tty\n`);
});

test("the caller's shell set-up is ignored", async () => {
  const env = { BASH_ENV: ".bashrc", SSH_CLIENT: "127.0.0.1 1 22", SHELLOPTS: "errexit:xtrace" };
  await using bench = workbench({ ".bashrc": "echo sourced" }, env);
  expect((await bench.workspace.exec({ command: "false; echo ran" })).output).toBe("ran\n");
});

test("without bash, sh runs the command", async () => {
  await using bench = workbench({}, { PATH: "/nonexistent" });
  expect((await bench.workspace.exec({ command: "echo $0" })).output).toBe("/bin/sh\n");
});

test("a signal gives 128 + n", async () => {
  await using bench = workbench();
  expect((await bench.workspace.exec({ command: "kill -9 $$" })).exitCode).toBe(137);
});

test("a background process neither holds the call nor dies of writing, and ends with the workspace", async () => {
  await using bench = workbench();
  const chatter = "until [ -e go ]; do echo x; sleep 0.02; done; seq 100000 && touch done; sleep 600";
  await bench.workspace.exec({ command: `(${chatter}) & echo $! >pid` });
  bench.write("go", "");
  await until(() => existsSync(bench.path("done")));
  await bench.workspace.endProcesses();
  await until(() => !isRunning(Number(bench.read("pid"))));
  expect((await bench.workspace.exec({ command: "echo usable" })).output).toBe("usable\n");
});

linuxTest.each([
  ["ignores TERM", `bash -c 'trap "" TERM; echo $$ >pid; while :; do sleep 1; done' &`],
  ["has its own group", `set -m; bash -c 'echo $$ >pid; exec sleep 600' &`],
  ["has no environment", `env -i /bin/sh -c 'echo $$ >pid; exec sleep 600' &`],
  ["is a daemon", `setsid bash -c 'echo $$ >pid; exec sleep 600' >/dev/null 2>&1 &`],
])("a survivor that %s is ended, but only by its own workspace", async (_, command) => {
  await using bench = workbench();
  await using other = workbench();
  await bench.workspace.exec({ command });
  const pid = await pidIn(bench, "pid");
  await other.workspace.exec({ command: "true" });
  await other.workspace.dispose();
  expect(isRunning(pid)).toBe(true);
  await bench.workspace.dispose();
  await until(() => !isRunning(pid));
});

linuxTest("an abort keeps the output, and spares earlier commands' servers", async () => {
  await using bench = workbench();
  await bench.workspace.exec({ command: "sleep 600 & echo $! >server" });
  const abort = new AbortController();
  const command = "echo started; sleep 600 & echo $! >pid; wait";
  const running = bench.workspace.exec({ command, signal: abort.signal });
  const pid = await pidIn(bench, "pid");
  abort.abort();
  expect(await running).toMatchObject({ output: "started\n", interrupted: "abort" });
  await until(() => !isRunning(pid));
  expect(isRunning(Number(bench.read("server")))).toBe(true);
});

test("a command is not started after an abort", async () => {
  await using bench = workbench();
  const result = await bench.workspace.exec({ command: "touch ran", signal: AbortSignal.abort() });
  expect(result.interrupted).toBe("abort");
  expect(existsSync(bench.path("ran"))).toBe(false);
});

test("a timeout ends an endless flood that ignores TERM", async () => {
  await using bench = workbench();
  const result = await bench.workspace.exec({ command: "trap '' TERM; yes", timeoutMs: 200 });
  expect(result.interrupted).toBe("timeout");
});

test("a slow command's output is passed on while it runs", async () => {
  await using bench = workbench();
  const updates = [];
  const onOutput = (text) => {
    updates.push(text);
    bench.write("seen", "");
  };
  await bench.workspace.exec({ command: "echo early; until [ -e seen ]; do sleep 0.02; done", onOutput });
  expect(updates).toEqual(["early\n"]);
});

test("a flood keeps both ends, and its start is in a file until the workspace ends", async () => {
  await using bench = workbench();
  const { output } = await bench.workspace.exec({ command: "seq -f %.0f 1 3000000" });
  expect(Buffer.byteLength(output)).toBeLessThanOrEqual(MAX_OUTPUT_BYTES);
  expect(output).toStartWith("1\n2\n");
  expect(output).toEndWith("\n3000000\n");
  const [, spill] = /of 22888896 bytes cut; the first 16 MiB are in (\S+)/.exec(output);
  expect(statSync(spill).size).toBe(MAX_SPILL_BYTES);
  await bench.workspace.dispose();
  expect(existsSync(spill)).toBe(false);
});

linuxTest("many commands at once keep their own output and leave no descriptor open", async () => {
  await using bench = workbench();
  const echo = async (n) => (await bench.workspace.exec({ command: `echo ${n}` })).output;
  await echo(0);
  const before = readdirSync("/proc/self/fd").length;
  const numbers = [...Array(40).keys()];
  expect(await Promise.all(numbers.map(echo))).toEqual(numbers.map((n) => `${n}\n`));
  await until(() => readdirSync("/proc/self/fd").length <= before);
});

test("a command longer than a command line runs, and is not among the processes' arguments", async () => {
  await using bench = workbench();
  const command = `cat <<'END' | wc -c\n${"é".repeat(100_000)}\nEND\ngrep -c needle /proc/$$/cmdline; cat`;
  expect(await bench.workspace.exec({ command })).toEqual({ exitCode: 0, output: "200001\n0\n" });
});

test("a command that cannot start says why", async () => {
  await using bench = workbench();
  await expect(bench.workspace.exec({ command: "echo a\0; echo b" })).rejects.toThrow("NUL");
  rmSync(bench.dir, { recursive: true });
  await expect(bench.workspace.exec({ command: "true" })).rejects.toThrow("working directory");
});
