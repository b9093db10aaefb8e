import { expect, test } from "bun:test";
import { join } from "node:path";
import { inTerminal, KEYS, openApp, startApp } from "../../support/app.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { PHI, project } from "../../support/phi.ts";
import { sleeper, until } from "../../support/wait.ts";

test("with no terminal, or a dumb one, it points to phi run", async () => {
  using box = project();
  expect(await box.phi([])).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringContaining("phi run") });
  await using app = startApp(box, [], { env: { TERM: "dumb" } });
  expect(await app.child.exited).toBe(2);
  await app.sees("phi run");
});

test("a first start with no key says how to get going", async () => {
  using box = project();
  await using app = startApp(box);
  expect(await app.child.exited).toBe(2);
  await app.sees(/^error: No model is set up[^]*ANTHROPIC_API_KEY[^]*phi demo$/);
  expect(app.isRestored()).toBe(true);
});

test.each([
  ["Ctrl+D", (app) => app.press(KEYS.escape, KEYS.ctrl("d")), 0],
  ["SIGTERM", (app) => app.child.kill("SIGTERM"), 143],
  ["SIGHUP", (app) => app.child.kill("SIGHUP"), 129],
])("%s in mid-run ends the command, and leaves the transcript in a sane terminal", async (_name, end, exitCode) => {
  const sleep = sleeper();
  await using server = modelServer([call("bash", { command: sleep.command })]);
  using box = project({}, server.env());
  await using app = await openApp(box);
  app.send("wait");
  await until(() => sleep.pids().length > 0);
  expect(app.isRestored()).toBe(false);
  end(app);
  expect(await app.child.exited).toBe(exitCode);
  await app.loses("────");
  await until(() => app.isRestored() && sleep.pids().length === 0);
  expect(app.text()).toContain("┃ wait");
});

test("Ctrl+C clears the editor, and then has to be pressed twice", async () => {
  await using server = modelServer([]);
  using box = project({}, server.env());
  await using app = await openApp(box);
  app.press("draft", KEYS.ctrl("c"), KEYS.ctrl("c"));
  await app.sees(/Ask anything[^]*again to leave/);
  app.press(KEYS.ctrl("c"));
  expect(await app.child.exited).toBe(0);
});

test("a crash leaves the terminal sane, with the reason below the transcript", async () => {
  await using server = modelServer([]);
  using box = project({ "crash.ts": 'process.on("SIGUSR2", () => { throw new Error("Boom"); });' }, server.env());
  const main = join(import.meta.dir, "../../../src/fronts/cli/main.ts");
  await using app = inTerminal([process.execPath, "--preload", "./crash.ts", main], { cwd: box.dir, env: box.env });
  await app.sees("workspace");
  app.child.kill("SIGUSR2");
  expect(await app.child.exited).toBe(1);
  await app.sees(/φ phi .*\s+error: Boom$/);
  expect(app.isRestored()).toBe(true);
});

test("wide characters and dialogs fit at any width, and a resize draws no line twice", async () => {
  const wide = "日本語の文章です ".repeat(8);
  await using server = modelServer([
    say(`${wide}\n\n| ${wide} | b |\n|-|-|\n| c | d |\n\n\`\`\`sh\n\techo ${wide}\n\`\`\`\n\nThe end`),
    call("write", { path: `${wide}.txt`, content: wide }),
  ]);
  using box = project({}, server.env());
  await using app = await openApp(box, ["--mode", "read-only"], { cols: 40 });
  app.send(wide);
  await app.sees(/The end[^]*Ask anything/);
  expect(app.screen()).toMatch(/\n {2}anthropic\/claude-sonnet-5-6\n {2}read-only · .* tokens · \$0/);
  app.send("write");
  await app.sees("Allow write?");

  for (const columns of [120, 12, 40]) {
    app.resize(columns, 24);
    await app.sees(new RegExp(`^╰─{${columns - 2}}╯\n.*↑↓`, "m"));
    expect(app.text().split("The end")).toHaveLength(2);
  }
});

test.each([2, 60])("a resize keeps the scrollback, and each of %d paragraphs once", async (count) => {
  const answer = Array.from({ length: count }, (_, n) => `p${n}. ${"word ".repeat(14)}`).join("\n\n");
  await using server = modelServer([say(answer), say("Second answer")]);
  using box = project({}, server.env());
  const script = 'seq -f "before %g." 50; exec "$0" "the first prompt"';
  await using app = inTerminal(["sh", "-c", script, PHI], { cwd: box.dir, env: box.env });
  await app.sees(new RegExp(`p${count - 1}\\.[^]*Ask anything`));

  for (const [columns, rows] of [
    [60, 30],
    [110, 40],
    [111, 20],
  ]) {
    app.resize(columns, rows);
    await app.sees(new RegExp(`^─{${columns}}\n.*Ask anything.*\n─{${columns}}\n[^]*\\$\\d`, "m"));
  }
  app.send("again");
  await app.sees(/Second answer[^]*Ask anything/);
  expect(app.text().match(/^before \d+\./gm)).toHaveLength(50);
  expect(app.text().match(/p\d+\./g)).toEqual(answer.match(/p\d+\./g));
  expect(app.text().match(/the first prompt|Ask anything/g)).toEqual(["the first prompt", "Ask anything"]);
});

test.each([
  [{}, /^(\d|2\d|3[1-69])$/],
  [{ NO_COLOR: "1" }, /^(\d|2\d)$/],
])("with %j, no colour is used that a light background or the user would rule out", async (env, allowed) => {
  await using server = modelServer([call("write", { path: "a", content: "b" }), say("`code` [a](https://b.test)")]);
  using box = project({}, server.env());
  await using app = await openApp(box, [], { env });
  app.send("go");
  await app.sees("code a (https://b.test)");
  const sequences = app.output().split("\x1b[");
  const codes = sequences.flatMap((sequence) => /^([\d;]+)m/.exec(sequence)?.[1].split(";") ?? []);
  expect(codes).toContain("1");
  expect(codes.filter((code) => !allowed.test(code))).toEqual([]);
});
