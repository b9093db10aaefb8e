import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { choose, startAcp } from "../../support/acp.ts";
import { extensionFiles, sdkScript } from "../../support/extensions.ts";
import { testServer } from "../../support/mcp.ts";
import { call, fail, modelServer, say, stall } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { until } from "../../support/wait.ts";

const PERMISSION = "session/request_permission";
const lastPrompt = ({ messages }) => messages.findLast(({ role }) => role === "user").text;

test("a turn streams thinking, a plan, a call with its diff and the answer, and a later process replays it", async () => {
  const plan = { objective: "Fix", plan: [{ step: "Edit", status: "in_progress" }] };
  await using model = modelServer([
    call("update_plan", plan, { thinking: "Let me see." }),
    call("edit", { path: "a.txt", old_text: "two", new_text: "2" }),
    say("All done.", { chunkSize: 3 }),
    say("Again."),
  ]);
  using work = project({ "a.txt": "one\ntwo\n" }, model.env());
  const acp = await startAcp(work, { flags: ["--thinking", "low"] });
  const session = await acp.newSession();
  expect(await session.prompt("fix it")).toMatchObject({
    stopReason: "end_turn",
    _meta: { phi: { exitCode: 0, turns: 3 } },
  });
  expect([session.text("agent_thought_chunk"), session.text()]).toEqual(["Let me see.", "All done."]);
  expect(session.updates("agent_message_chunk").length).toBeGreaterThan(1);
  expect(session.updates("plan")).toMatchObject([{ entries: [{ content: "Edit", status: "in_progress" }] }]);
  const path = work.path("a.txt");
  expect(session.updates("tool_call")[1]).toMatchObject({ kind: "edit", title: "edit a.txt", locations: [{ path }] });
  const ended = session.updates("tool_call_update").at(-1);
  expect([ended.status, ended.content[0]]).toEqual([
    "completed",
    { type: "diff", path, oldText: "one\ntwo\n", newText: "one\n2\n" },
  ]);
  expect(await acp.leave()).toBe(0);

  const later = await startAcp(work, { flags: ["--thinking", "low"] });
  const { sessionId } = session;
  expect(await later.request("session/list", { cwd: work.dir })).toMatchObject({
    sessions: [{ sessionId, title: "fix it" }],
  });
  const loaded = await later.loadSession(sessionId);
  expect([loaded.text("user_message_chunk"), loaded.text()]).toEqual(["fix it", "All done."]);
  expect(loaded.updates("tool_call_update").at(-1).content[0].content.text).toContain("-two\n+2");
  await loaded.prompt("more");
  expect(model.requests[3].messages[0].text).toContain("fix it");
});

test.each([
  ["allow_once", choose("allow_once"), true],
  ["deny", choose("deny"), false],
  ["an option that was not offered", choose("yes"), false],
  ["cancelled", () => ({ outcome: { outcome: "cancelled" } }), false],
  ["an error", undefined, false],
])("an approval shows the change, and is answered with %s", async (_, answer, written) => {
  await using model = modelServer([call("write", { path: "new.txt", content: "text" }), say("done")]);
  using work = project({}, model.env());
  const acp = await startAcp(work, { flags: ["--mode", "read-only"], answers: { [PERMISSION]: answer } });
  await (await acp.newSession()).prompt("go");
  expect(acp.asked(PERMISSION)[0].toolCall.content[1]).toMatchObject({ type: "diff", oldText: null, newText: "text" });
  expect(existsSync(work.path("new.txt"))).toBe(written);
});

test("a cancel ends the turn, even at once or with an approval open, and the session goes on", async () => {
  const script = { slow: stall({ text: "Well" }), ask: call("write", { path: "a", content: "" }), last: say("done") };
  await using model = modelServer((request) => script[lastPrompt(request).slice(-4).trim()] ?? script.ask);
  using work = project({}, model.env());
  const acp = await startAcp(work, {
    flags: ["--mode", "read-only"],
    answers: { [PERMISSION]: () => new Promise(() => {}) },
  });
  const session = await acp.newSession();
  for (const [text, isReady] of [
    ["slow", () => true],
    ["slow", session.text],
    ["please ask", () => acp.asked(PERMISSION)[0]],
  ]) {
    const turn = session.prompt(text);
    await until(isReady);
    session.cancel();
    expect((await turn).stopReason).toBe("cancelled");
  }
  expect((await session.prompt("last")).stopReason).toBe("end_turn");
});

test("a prompt during a run steers it", async () => {
  const steered = Promise.withResolvers();
  await using model = modelServer([async () => (await steered.promise, call("ls")), say("done")]);
  using work = project({}, model.env());
  const acp = await startAcp(work);
  const session = await acp.newSession();
  const first = session.prompt("go");
  await until(() => model.requests.length > 0);
  const second = session.prompt("use tabs");
  await acp.request("session/list", {});
  steered.resolve();
  expect(await Promise.all([first, second])).toMatchObject([{ stopReason: "end_turn" }, { stopReason: "end_turn" }]);
  expect(lastPrompt(model.requests[1])).toContain("use tabs");
});

test("a limit is a stop reason, and a failure is an error that has the result", async () => {
  await using model = modelServer([call("ls"), fail(401)]);
  using work = project({}, model.env());
  const session = await (await startAcp(work, { flags: ["--max-turns", "1"] })).newSession();
  expect((await session.prompt("go")).stopReason).toBe("max_turn_requests");
  expect((await session.prompt("go")).error).toMatchObject({
    message: expect.stringContaining("401"),
    data: { phi: { exitCode: 1 } },
  });
});

test("the client changes the mode and the model of one session alone", async () => {
  await using model = modelServer(({ lastResult }) =>
    lastResult ? say("done") : call("write", { path: "a", content: "" }),
  );
  using work = project({}, model.env());
  const acp = await startAcp(work, { answers: { [PERMISSION]: choose("deny") } });
  const [changed, other] = [await acp.newSession(), await acp.newSession()];
  expect(changed.modes.currentModeId).toBe("workspace");
  await changed.request("session/set_mode", { modeId: "read-only" });
  const value = "anthropic/claude-haiku-4-5";
  const { configOptions } = await changed.request("session/set_config_option", { configId: "model", value });
  expect(configOptions.slice(0, 2)).toMatchObject([{ currentValue: "read-only" }, { currentValue: value }]);
  expect((await changed.request("session/set_mode", { modeId: "all" })).error.message).toContain("is one of");
  await changed.prompt("go");
  await other.prompt("go");
  expect(acp.asked(PERMISSION).map(({ sessionId }) => sessionId)).toEqual([changed.sessionId]);
  expect(model.requests.map(({ body }) => body.model === "claude-haiku-4-5")).toEqual([true, true, false, false]);
});

test("tasks, an extension's commands and the prompts of the client's MCP servers are commands", async () => {
  await using model = modelServer(({ messages }) => (messages.at(-1).text === "env" ? call("s__env") : say("done")));
  using work = project({ ".phi/tasks/shout.md": "---\ndescription: Shout\n---\nShout $1." }, model.env());
  const script = sdkScript(
    `commands: { ask: { description: "Ask", run: async (_, phi) => ({ submit: "sure: " + await phi.confirm("Sure?") }) } }`,
  );
  for (const [path, text] of Object.entries(extensionFiles({ a: script }, ".phi/extensions"))) {
    work.home.write(path, text);
  }
  const acp = await startAcp(work, { answers: { [PERMISSION]: choose("yes") } });
  const server = {
    name: "s",
    ...testServer({ tools: ["env"], capabilities: { prompts: {} } }),
    env: [{ name: "A", value: "${B}" }],
  };
  const session = await acp.newSession({ mcpServers: [server] });
  const { availableCommands } = await until(() => session.updates("available_commands_update")[0]);
  expect(availableCommands.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["shout", "ask", "s:greet", "init", "metrics"]),
  );

  for (const line of ["/shout hello", "/ask", "/s:greet Ada", "/unknown thing", "/init", "env"]) {
    await session.prompt(line);
  }
  expect(model.requests.slice(0, 5).map(lastPrompt)).toEqual([
    "Shout hello.",
    "sure: true",
    "Greet Ada, kindly.",
    "/unknown thing",
    expect.stringContaining("Write an AGENTS.md"),
  ]);
  expect(JSON.parse(model.requests.at(-1).lastResult).A).toBe("${B}");
  expect((await session.prompt("/metrics")).stopReason).toBe("end_turn");
  expect(session.text()).toMatch(/```\n.*turns/is);
});

test("mentioned files and images reach the model", async () => {
  await using model = modelServer([say("done")]);
  using work = project({}, model.env());
  const session = await (await startAcp(work)).newSession();
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  await session.prompt([
    { type: "text", text: "Compare " },
    { type: "resource_link", name: "a b", uri: "file:///src/a%20b.ts" },
    { type: "text", text: " with" },
    { type: "resource", resource: { uri: "file:///src/c.ts", text: "const c = 1;" } },
    { type: "image", mimeType: "image/png", data },
  ]);
  for (const part of ["Compare /src/a b.ts with /src/c.ts", "const c = 1;", data]) {
    expect(model.requests[0].raw).toContain(part);
  }
});

test("a change that is approved in read-only mode is in the copy's patch", async () => {
  await using model = modelServer([call("write", { path: "a.txt", content: "approved\n" }), say("done")]);
  using work = project({}, model.env());
  work.commit();
  const flags = ["--mode", "read-only", "--worktree"];
  const session = await (await startAcp(work, { flags, answers: { [PERMISSION]: choose("allow_once") } })).newSession();
  const { changed, patch } = (await session.prompt("go"))._meta.phi;
  expect([changed, existsSync(work.path("a.txt"))]).toEqual([["a.txt"], false]);
  expect(await Bun.file(patch).text()).toContain("+approved");
});
