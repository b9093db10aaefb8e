import { expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { textOf } from "../../../src/core/messages.ts";
import { rawScript, sdkScript, startHost } from "../../support/extensions.ts";
import { isRunning, until } from "../../support/wait.ts";

const command = (name, run) => `commands: { ${name}: { description: "Test", run: ${run} } }`;

test("a script gets its arguments, its own folder and the host's facts, and its console goes to the log", async () => {
  const facts = `(_, { cwd, sessionId, extensionDir }) =>
    console.log(JSON.stringify([process.argv.slice(2), process.cwd(), extensionDir, cwd, sessionId]))`;
  await using rig = await startHost(
    { a: sdkScript(command("facts", facts), `console.log("loading");`) },
    { files: { "extensions/a/phi.yaml": "exec: main.ts\nargs: [--flag, two words]" } },
  );
  await rig.host.runCommand("facts", "");
  const dir = rig.home.path("extensions/a");
  expect(rig.log("a")).toEqual(["loading", JSON.stringify([["--flag", "two words"], dir, dir, rig.home.dir, "first"])]);
});

test("extensions start in parallel", async () => {
  const waitFor = (other) =>
    sdkScript(
      "",
      `await Bun.write("here", ""); while (!(await Bun.file("../${other}/here").exists())) await Bun.sleep(5);`,
    );
  await using rig = await startHost({ a: waitFor("b"), b: waitFor("a") });
  expect(rig.host.extensions.map(({ state }) => state)).toEqual(["running", "running"]);
});

test("tools carry their schema, label, body and errors", async () => {
  await using rig = await startHost({
    a: sdkScript(`tools: [
      tool({ name: "look.up", description: "Look.", input: z.object({ key: z.string() }), readOnly: true,
        detail: ({ key }) => "for " + key, run: ({ key }) => ({ content: key, detail: "found", output: "body", expanded: true }) }),
      tool({ name: "fail", description: "", input: z.object({}), run() { throw new Error("no luck"); } }),
      tool({ name: "flood", description: "", input: z.object({}), run: () => "x".repeat(2 ** 24) }),
    ]`),
  });
  const [lookUp, fail] = rig.host.tools;
  expect(lookUp).toMatchObject({ name: "look_up", readOnly: true, parameters: { required: ["key"] } });
  expect([lookUp.access(), fail.readOnly]).toEqual([{ kind: "external" }, false]);
  expect([await lookUp.detail({ key: "k" }), await fail.detail({ a: 1 })]).toEqual(["for k", '{"a":1}']);
  expect(await rig.callTool("look_up", { key: "k" })).toEqual({
    content: [{ type: "text", text: "k" }],
    details: { label: "found", output: "body", expanded: true },
  });
  expect(await rig.callTool("fail")).toEqual({ content: [{ type: "text", text: "no luck" }], isError: true });
  expect(textOf(await rig.callTool("flood"))).toContain("over the limit of 16 MiB");
});

test("a schema is passed whole, a missing one is an empty object, and the later of two namesakes is kept", async () => {
  const schema = { type: "object", properties: { a: { $ref: "#/$defs/a" } }, $defs: { a: { type: "string" } } };
  const register = (tools) =>
    rawScript(`HelloAck() { for (const t of ${JSON.stringify(tools)}) send("RegisterTool", t); ready(); }`);
  await using rig = await startHost({
    a: register([{ name: "twin" }, { name: "bare", schemaJson: "null" }]),
    b: register([{ name: "twin", schemaJson: JSON.stringify(schema) }]),
  });
  expect(rig.host.tools.map(({ name, parameters }) => [name, parameters])).toEqual([
    ["twin", schema],
    ["bare", { type: "object", properties: {} }],
  ]);
  expect(rig.notices).toEqual([expect.stringContaining('twin of the extension "b" replaces that of "a"')]);
});

test("a command can notify, set the status, confirm and submit, and the first extension owns its name", async () => {
  const asked = [];
  const deploy = `async (args, phi) => {
    phi.setStatus("busy");
    phi.notify("careful", "warning");
    phi.sendUserMessage("first");
    return { notify: "done", submit: args + " " + (await phi.confirm({ title: "Sure?", message: args, danger: true })) };
  }`;
  await using rig = await startHost(
    { a: sdkScript(command("deploy", deploy)), b: sdkScript(command("deploy", "() => {}")) },
    { confirm: (question) => asked.push(question) > 0 },
  );
  await rig.host.runCommand("deploy", "prod");
  expect(rig.host.commands).toEqual([{ name: "deploy", description: "Test", needsArgs: false, extension: "a" }]);
  expect(asked).toEqual([{ extension: "a", title: "Sure?", message: "prod", yes: "Yes", no: "No", danger: true }]);
  expect(rig).toMatchObject({
    statuses: { a: "busy" },
    notices: ["warning: a: careful", "info: a: done"],
    submitted: ["first", "prod true"],
  });
  await expect(rig.host.runCommand("delpoy", "")).rejects.toThrow("Did you mean /deploy?");
});

test("a command that throws fails, and the extension serves on", async () => {
  await using rig = await startHost({ a: sdkScript(command("oops", `() => { throw new Error("not today"); }`)) });
  await expect(rig.host.runCommand("oops", "")).rejects.toThrow("/oops: not today");
  expect(rig.host.extensions[0].state).toBe("running");
});

test("while a person is asked, the timer stands still and nothing else is sent", async () => {
  const script = rawScript(`
    HelloAck() { send("RegisterCommand", { name: "ask" }); ready([], [5]); },
    CommandInvoked(_, id) { globalThis.call = id; send("HostRequest", { method: "confirm", arg: "Really?" }, 1); },
    HostResult: ({ ok }) => send("CommandResponse", { ok }, globalThis.call)`);
  const calls = [];
  const confirm = async ({ message }) => {
    if (calls.length === 1) {
      rig.host.switchSession("new", "second");
      calls.push(rig.host.runCommand("ask", ""));
      await Bun.sleep(1700);
    }
    return message === "Really?";
  };
  await using rig = await startHost({ a: script }, { confirm, timeouts: { replyMs: 1500 } });
  calls.push(rig.host.runCommand("ask", ""));
  await calls[0];
  await calls[1];
  expect(rig.log("a").slice(3).join(" ")).toBe("CommandInvoked HostResult SessionMeta Event CommandInvoked HostResult");
});

test("notices and requests may come before Ready, and what is not understood is passed over", async () => {
  await using rig = await startHost({
    a: rawScript(`
      HelloAck() {
        write(Buffer.from("50584201630000000000000001000000ff", "hex"));
        write(Buffer.from("505842010a0000000000000001000000ff", "hex"));
        send("ToolResult", {}, 9);
        send("HostRequest", { method: "picker" }, 1);
      },
      HostResult({ error }) { send("Notify", { level: "ERROR", message: error }); ready(); }`),
  });
  expect(rig.notices).toEqual([expect.stringContaining("cut short, which is ignored"), "error: a: unknown method"]);
  expect(rig.host.extensions[0].state).toBe("running");
});

test("each way of failing to load is named, and the others load", async () => {
  await using rig = await startHost(
    {
      crash: "process.exit(3)",
      good: sdkScript(""),
      misspelt: sdkScript("intercept: { toolcall() {} }"),
      model: rawScript(`HelloAck: () => send("RegisterModel", { name: "m", conn: "carrier" })`),
      newer: rawScript("", `send("Hello", { protocol: 2 })`),
      print: rawScript("", `write("hi\\n")`),
      rude: rawScript("", "ready()"),
    },
    { files: { "extensions/absent/phi.yaml": "exec: ./x", "extensions/plain/phi.yaml": "exec: phi.yaml" } },
  );
  expect(Object.fromEntries(rig.host.extensions.map(({ name, problem }) => [name, problem]))).toEqual({
    absent: expect.stringContaining("is not a file"),
    crash: expect.stringContaining("exited with code 3"),
    good: undefined,
    misspelt: expect.stringContaining("exited with code 1"),
    model: expect.stringContaining('unknown conn "carrier"'),
    newer: expect.stringContaining("protocol 2"),
    plain: expect.stringContaining("make it executable"),
    print: expect.stringContaining('not a PXB frame ("hi\\n")'),
    rude: expect.stringContaining("not a Hello"),
  });
  expect(rig.notices).toHaveLength(8);
  expect(rig.log("misspelt").join()).toContain("Did you mean tool_call?");
});

test("one that never gets ready is stopped", async () => {
  await using rig = await startHost({ a: "await Bun.sleep(60_000)" }, { timeouts: { startMs: 100 } });
  expect(rig.notices).toEqual([expect.stringMatching(/extensions\/a did not load: it was not ready within 100ms/)]);
});

const withTool = (onInvoke, spec = "") =>
  rawScript(`HelloAck() { send("RegisterTool", { name: "work", ${spec} }); ready([], [6]); }, ToolInvoke: ${onInvoke}`);

test.each([
  ["crashes", "() => process.exit(7)", "it exited with code 7"],
  ["hangs", "() => {}", "it did not answer within 1s"],
  ["prints", `() => write("debug: 1\\n")`, "not a PXB frame"],
  ["oversends", `() => write(Buffer.from("505842010700010001000000ffffff7f", "hex"))`, "over the limit of 16 MiB"],
])("one that %s is named and stopped, with its queued calls", async (how, onInvoke, reason) => {
  await using rig = await startHost({ a: withTool(onInvoke, how === "hangs" ? "timeoutSec: 1" : "") });
  const results = await Promise.allSettled([rig.callTool("work"), rig.callTool("work")]);
  for (const result of results) expect(result.reason.message).toContain(reason);
  await expect(rig.callTool("work")).rejects.toThrow('The extension "a" is not running');
  expect(rig.notices).toEqual([expect.stringMatching(/^warning: The extension "a" was stopped: .*ext-a\.log/)]);
  expect(rig.host.extensions[0].state).toBe("stopped");
});

test("a wrong reply or an oversized request fails that call alone", async () => {
  const onInvoke = `({ args }, id) => send(args === "{}" ? "ToolResult" : "CommandResponse", { content: "fine" }, id)`;
  await using rig = await startHost({ a: withTool(onInvoke) });
  await expect(rig.callTool("work", { wrong: 1 })).rejects.toThrow("answered with CommandResponse");
  await expect(rig.callTool("work", { big: "x".repeat(2 ** 24) })).rejects.toThrow("cannot be sent a frame of 16 MiB");
  expect(textOf(await rig.callTool("work"))).toBe("fine");
});

test("an extension that reads large frames gets them", async () => {
  const size = `tools: [tool({ name: "size", description: "", input: z.object({ s: z.string() }), run: ({ s }) => "" + s.length })]`;
  await using rig = await startHost({ a: sdkScript(size) });
  expect(textOf(await rig.callTool("size", { s: "x".repeat(20_000_000) }))).toBe("20000000");
});

test("aborting a queued call spares the extension, and aborting a running one ends it with its children", async () => {
  const onInvoke = `() => Bun.write("pids", process.pid + " " + Bun.spawn(["sleep", "300"]).pid)`;
  await using rig = await startHost({ a: withTool(onInvoke) });
  const [first, second] = [new AbortController(), new AbortController()];
  const calls = [first, second].map(({ signal }) => rig.callTool("work", {}, signal).catch((error) => error.name));
  const pids = await until(() => existsSync(rig.home.path("extensions/a/pids")) && rig.home.read("extensions/a/pids"));

  second.abort();
  expect([await calls[1], rig.host.extensions[0].state]).toEqual(["AbortError", "running"]);
  first.abort();
  expect([await calls[0], rig.host.extensions[0].state]).toEqual(["AbortError", "stopped"]);
  await until(() => !pids.split(" ").some(isRunning));
});

test("one that stops reading is stopped", async () => {
  const script = rawScript(`HelloAck() { ready(); Bun.sleepSync(60_000); }`);
  await using rig = await startHost({ a: script }, { timeouts: { replyMs: 100 } });
  rig.host.running[0].post("Event", { input: "x".repeat(8_000_000) });
  await until(() => rig.notices.length > 0);
  expect(rig.notices[0]).toContain("it did not read its input within 100ms");
});

test("a shutdown delivers the backlog of events first", async () => {
  await using rig = await startHost({ a: withTool("() => {}") });
  for (let count = 0; count < 100; count++) rig.host.running[0].post("Event", {});
  await rig.host[Symbol.asyncDispose]();
  expect(rig.log("a")).toEqual(["HelloAck", "SessionMeta", ...Array(101).fill("Event"), "Shutdown"]);
  expect(rig.notices).toEqual([]);
});

test("one that ignores the shutdown is killed", async () => {
  const script = rawScript(`HelloAck() { send("Notify", { message: "" + process.pid }); ready(); }, Shutdown() {}`);
  await using rig = await startHost({ a: script }, { timeouts: { shutdownMs: 50 } });
  const pid = rig.notices[0].split(" ").at(-1);
  expect(isRunning(pid)).toBe(true);
  await rig.host[Symbol.asyncDispose]();
  expect(isRunning(pid)).toBe(false);
});

test("a session switch can be refused, and is announced", async () => {
  await using rig = await startHost({
    a: sdkScript(`
      intercept: { session_before_switch: ({ targetId }) => ({ cancel: targetId === "locked", toast: "leaving" }) },
      on: {
        session_start: (e, phi) => console.log("start", e.reason, e.sessionId, phi.sessionId, "<" + e.previousSessionId),
        session_shutdown: (e) => console.log("end", e.reason, e.sessionId, ">" + e.targetSessionId),
      }`),
  });
  expect(await rig.host.vetoSwitch("resume", "locked")).toBe("session switch denied by extension");
  expect(await rig.host.vetoSwitch("new")).toBeUndefined();
  rig.host.switchSession("new", "second");
  await rig.host[Symbol.asyncDispose]();
  expect(rig.notices).toEqual(["info: a: leaving", "info: a: leaving"]);
  expect(rig.log("a")).toEqual([
    "start startup first first <",
    "end new first >second",
    "start new second second <first",
    "end quit second >",
  ]);
});

test("a reload takes up changes, and keeps the old process if the new one fails", async () => {
  const version = (name, text) => sdkScript(command(name, `() => ({ submit: "${text}" })`));
  await using rig = await startHost({ a: version("a", "a1"), b: version("b", "b1") });
  const answers = async () => {
    for (const { name } of rig.host.commands) await rig.host.runCommand(name, "");
    return rig.submitted.splice(0);
  };
  rig.home.write("extensions/a/main.ts", version("a", "a2"));
  rig.home.write("extensions/b/main.ts", version("b", "b2"));
  await rig.host.reload("a");
  expect(await answers()).toEqual(["a2", "b1"]);

  rig.home.write("extensions/a/main.ts", "syntax error(");
  rmSync(rig.home.path("extensions/b"), { recursive: true });
  await rig.host.reload();
  expect(await answers()).toEqual(["a2"]);
  expect(rig.notices).toEqual([expect.stringContaining("did not load")]);
  await expect(rig.host.reload("c")).rejects.toThrow('There is no extension "c"');
});

test("calls to a read-only tool overlap, and each keeps its own answer", async () => {
  const run = `async ({ n }) => { if (++arrived === 3) all.resolve(); await all.promise; return "call " + n; }`;
  const tools = `tools: [tool({ name: "meet", description: "", input: z.object({ n: z.number() }), readOnly: true, run: ${run} })]`;
  await using rig = await startHost({ a: sdkScript(tools, "let arrived = 0; const all = Promise.withResolvers();") });
  const results = await Promise.all([1, 2, 3].map((n) => rig.callTool("meet", { n })));
  expect(results.map((result) => textOf(result))).toEqual(["call 1", "call 2", "call 3"]);
});

test("an extension that does not say that it can take them gets no overlapping calls", async () => {
  const script = rawScript(`
    HelloAck() { send("RegisterTool", { name: "count", readable: true }); ready(); },
    async ToolInvoke(_, id) { const content = String(++open); await Bun.sleep(20); open--; send("ToolResult", { content }, id); }`);
  await using rig = await startHost({ a: `let open = 0;\n${script}` });
  const results = await Promise.all([1, 2, 3].map(() => rig.callTool("count")));
  expect(results.map((result) => textOf(result))).toEqual(["1", "1", "1"]);
});

test("a reload is announced as one, and a status ends with its session or process", async () => {
  const listener = `({ reason }, phi) => { console.log(reason); if (reason === "startup") phi.setStatus("busy"); }`;
  const farewell = `({ reason }, phi) => { console.log(reason); if (reason === "reload") phi.setStatus("leaving"); }`;
  await using rig = await startHost({
    a: sdkScript(`on: { session_start: ${listener}, session_shutdown: ${farewell} }`),
  });
  await until(() => rig.statuses.a === "busy");
  rig.host.switchSession("new", "second");
  expect(rig.statuses.a).toBe("");
  await rig.host.reload();
  await until(() => rig.log("a").length === 5);
  expect([rig.log("a"), rig.statuses.a]).toEqual([["startup", "new", "new", "reload", "reload"], ""]);
});
