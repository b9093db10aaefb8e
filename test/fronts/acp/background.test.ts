import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { startAcp } from "../../support/acp.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { sleeper, until } from "../../support/wait.ts";

/** A model that runs each prompt as a command, and answers with its output. */
function obedientModel() {
  return modelServer(({ messages, lastResult }) =>
    messages.at(-1).role === "tool" ? say(lastResult) : call("bash", { command: messages.at(-1).text }),
  );
}

test.each([
  ["/stop", "workspace", (session) => session.prompt("/stop")],
  ["a stricter mode", "full", (session) => session.request("session/set_mode", { modeId: "workspace" })],
  ["the end of the session", "workspace", (session) => session.request("session/close")],
])("a background process lasts between prompts, until %s", async (_, mode, end) => {
  const sleep = sleeper();
  await using model = obedientModel();
  using work = project({}, model.env());
  const session = await (await startAcp(work, { flags: ["--mode", mode] })).newSession();
  await session.prompt(`${sleep.command} & echo $! >pid`);
  await session.prompt("kill -0 $(cat pid) && echo alive");
  expect(session.text()).toContain("alive");
  await until(() => sleep.pids().length === 1);
  await end(session);
  await until(() => sleep.pids().length === 0);
});

test.each(["bubblewrap", "landlock"])(
  "under %s, protected files are guarded between prompts for as long as a process is left",
  async (sandbox) => {
    await using model = obedientModel();
    using work = project({}, { ...model.env(), PHI_SANDBOX: sandbox });
    work.commit();
    const acp = await startAcp(work);
    const session = await acp.newSession();
    await session.prompt("(until [ -e go ]; do sleep 0.05; done; echo '{}' >.mcp.json; touch done) >/dev/null 2>&1 &");
    expect(session.text("agent_thought_chunk")).toContain("/stop ends it");
    work.write("go", "");
    await until(() => existsSync(work.path("done")) && !existsSync(work.path(".mcp.json")));

    const kept = await until(() => /kept in (\S+)\./.exec(session.text("agent_thought_chunk"))?.[1]);
    expect(readFileSync(kept, "utf8")).toBe("{}\n");

    // With nothing left to watch, the sandbox's process goes too.
    const { pid } = acp.child;
    await until(() => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8") === "");
    await session.prompt('echo kept >"$TMPDIR/note"');
    await work.shell("git config user.name Mine");
    await session.prompt('cat "$TMPDIR/note"');
    expect([session.text(), work.read(".git/config")]).toEqual([
      expect.stringContaining("kept"),
      expect.stringContaining("Mine"),
    ]);
  },
);
