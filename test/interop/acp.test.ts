import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { jsonLines, PHI, project } from "../support/phi.ts";
import { isRunning, sleeper, until } from "../support/wait.ts";

const ACPX = join(import.meta.dir, "node_modules/acpx/dist/cli.js");
const EXAMPLES = join(import.meta.dir, "../../docs/examples/acp");

test("acpx runs a job with an approval, a cancel and a resume", async () => {
  const sleep = sleeper();
  await using model = modelServer([
    call("write", { path: "approved.txt", content: "yes" }),
    say("Written."),
    call("bash", { command: sleep.command }),
    call("write", { path: "denied.txt", content: "no" }),
    say("I may not."),
  ]);
  using work = project({}, model.env());
  // acpx keeps phi running between its commands, until that has been idle for the ttl.
  const env = { BUN: process.execPath, ACPX, AGENT: `${PHI} acp --mode read-only`, TMPDIR: work.home.dir };
  async function acpx(args) {
    const { stdout } = await work.shell(`"$BUN" "$ACPX" --agent "$AGENT" --format json --ttl 1 ${args}`, { env });
    const messages = jsonLines(stdout);
    return { methods: messages.map(({ method }) => method), last: messages.at(-1) };
  }
  const phiHasGone = () => until(async () => (await acpx("status")).last.status === "idle", 50_000);
  await using _session = { [Symbol.asyncDispose]: async () => void (await acpx("sessions close")) };
  await acpx("sessions new");

  const approved = await acpx("--approve-all 'write it'");
  expect(approved.methods).toContain("session/request_permission");
  expect([approved.last.result.stopReason, work.read("approved.txt")]).toEqual(["end_turn", "yes"]);

  await phiHasGone();
  const waiting = acpx("--approve-all wait");
  const [pid] = await until(() => sleep.pids().length > 0 && sleep.pids(), 50_000);
  await acpx("cancel");
  expect([(await waiting).last.result.stopReason, isRunning(pid)]).toEqual(["cancelled", false]);

  await phiHasGone();
  const resumed = await acpx("--deny-all again");
  expect(resumed.methods).toEqual(expect.arrayContaining(["initialize", "session/resume"]));
  expect(resumed.last.result._meta.phi.text).toBe("I may not.");
  expect(existsSync(work.path("denied.txt"))).toBe(false);
  const prompts = model.requests.at(-1).messages.filter(({ role }) => role === "user");
  expect(prompts.map(({ text }) => text)).toEqual(["write it", "wait", "again"]);
}, 180_000);

test.each([
  ["node", "client.mjs"],
  ["python3", "client.py"],
])("the manual's %s client approves an edit, and denies a command", async (runtime, file) => {
  await using model = modelServer([
    call("edit", { path: "README.md", old_text: "teh", new_text: "the" }),
    call("bash", { command: "touch ran" }),
    call("bash", { command: "touch ran" }),
    say("Fixed."),
  ]);
  using work = project({ "README.md": "teh end" }, model.env());
  const env = { PATH: `${dirname(PHI)}:${process.env.PATH}`, CLIENT: join(EXAMPLES, file) };
  expect(await work.shell(`${runtime} "$CLIENT" "fix the typo"`, { env })).toMatchObject({
    exitCode: 0,
    stdout: "allow_once: edit README.md\ndeny: touch ran\nFixed.\n[end_turn]\n",
  });
  expect([work.read("README.md"), existsSync(work.path("ran"))]).toEqual(["the end", false]);
});
