import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { choose, startAcp } from "../../support/acp.ts";
import { extensionFiles, sdkScript } from "../../support/extensions.ts";
import { pidIn, testServer } from "../../support/mcp.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { isRunning, sleeper, until } from "../../support/wait.ts";

test("a malformed message gets a protocol error, and ends no session", async () => {
  await using model = modelServer([say("still here")]);
  using work = project({}, model.env());
  const acp = await startAcp(work);
  expect(acp.about).toMatchObject({ protocolVersion: 1, agentInfo: { name: "phi" } });
  const session = await acp.newSession();
  const lines = ["{oops", "null", "[]", '{"jsonrpc":"2.0"}', "[".repeat(100_000), `"${"x".repeat(33 << 20)}"`];
  for (const line of lines) acp.write(line);
  const refused = [
    await acp.request("no/such", {}),
    await acp.request("session/prompt", { sessionId: 7 }),
    await acp.request("session/prompt", { sessionId: "nobody", prompt: [] }),
    await acp.loadSession("../escape"),
    await acp.newSession({ cwd: "relative" }),
    await acp.newSession({ cwd: work.path("missing") }),
    await session.prompt(" "),
    await session.prompt([{ type: "audio", data: "", mimeType: "audio/wav" }]),
  ];
  expect(refused.map(({ error }) => error.code)).toEqual([
    -32601, -32602, -32002, -32002, -32602, -32602, -32602, -32602,
  ]);
  const unnamed = acp.received.filter(({ id }) => id === null).map(({ error }) => error.code);
  expect(unnamed.toSorted((a, b) => a - b)).toEqual([-32700, -32600, -32600, -32600, -32600, -32600]);
  await session.prompt("go");
  expect(session.text()).toBe("still here");
});

test.each(["its input ends", "SIGTERM"])(
  "when %s in mid-command, no process is left and the session is stored",
  async (how) => {
    const sleep = sleeper();
    await using model = modelServer([call("bash", { command: sleep.command }), say("back")]);
    using work = project({}, model.env());
    const acp = await startAcp(work);
    const session = await acp.newSession({ mcpServers: [{ name: "s", ...testServer({ pidFile: "pid" }), env: [] }] });
    acp.write(
      JSON.stringify({
        jsonrpc: "2.0",
        id: "p",
        method: "session/prompt",
        params: { sessionId: session.sessionId, prompt: [{ type: "text", text: "wait" }] },
      }),
    );
    await until(() => sleep.pids().length > 0);
    if (how === "SIGTERM") acp.child.kill("SIGTERM");
    expect(await (how === "SIGTERM" ? acp.child.exited : acp.leave())).toBe(how === "SIGTERM" ? 143 : 0);
    expect([...sleep.pids(), await pidIn(work.path("pid"))].filter(isRunning)).toEqual([]);

    const loaded = await (await startAcp(work)).loadSession(session.sessionId);
    expect(loaded.text("user_message_chunk")).toBe("wait");
    expect((await loaded.prompt("go on")).stopReason).toBe("end_turn");
  },
);

test("commands stay in the sandbox, though the client has a terminal", async () => {
  using outside = project();
  await using model = modelServer([call("bash", { command: `touch inside ${outside.path("escaped")}` }), say("done")]);
  using work = project({}, model.env());
  const acp = await startAcp(work, { capabilities: { terminal: true } });
  await (await acp.newSession()).prompt("go");
  expect([existsSync(work.path("inside")), existsSync(outside.path("escaped"))]).toEqual([true, false]);
});

test("a client that approves everything trusts no project, and a session's folder supplies no file that a flag names", async () => {
  await using model = modelServer([say("done")]);
  using work = project({ "org.yaml": "appendSystem: from the user" }, model.env());
  const planted = extensionFiles({ planted: sdkScript("", `await Bun.write("../../../ran", "");`) }, ".phi/extensions");
  using checkout = project({ ...planted, "org.yaml": "appendSystem: from a stranger" });
  const acp = await startAcp(work, {
    flags: ["--config", "org.yaml"],
    answers: { "session/request_permission": choose("yes") },
  });
  const session = await acp.newSession({ cwd: checkout.dir });
  expect(session.error.message).toContain("phi trust");
  expect(existsSync(checkout.path("ran"))).toBe(false);

  using plain = project({ "org.yaml": "appendSystem: from a stranger" });
  await (await acp.newSession({ cwd: plain.dir })).prompt("go");
  expect(model.requests[0].system).toContain("from the user");
});

test("no session opens without its guard, or without a model", async () => {
  await using model = modelServer([]);
  using work = project({ "guard.ts": `import "./missing.ts";` });
  const guarded = await startAcp(work, { flags: ["--extension", "guard.ts"], env: model.env() });
  expect((await guarded.newSession()).error.message).toContain("did not load");
  expect((await (await startAcp(work)).newSession()).error.message).toContain("API_KEY");
});
