import { expect, test } from "bun:test";
import * as z from "zod";
import { userMessage } from "../../../src/core/messages.ts";
import { defineTool } from "../../../src/core/tool.ts";
import { defaultTools } from "../../../tools/index.ts";
import { agentOn, modelAt, rawScript, sdkScript, startHost } from "../../support/extensions.ts";
import { call, fail, modelServer, reply, say } from "../../support/model-server/index.ts";
import { until } from "../../support/wait.ts";

const intercept = (handlers) => sdkScript(`intercept: { ${handlers} }`);
const results = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text);
const calls = (...list) => reply({ calls: list.map(([name, text]) => ({ name, args: { text } })) });

async function setUp(scripts, steps, { agent: options, ...hostOptions } = {}) {
  const stack = new AsyncDisposableStack();
  const server = stack.use(modelServer(steps));
  const rig = stack.use(await startHost(scripts, hostOptions));
  const agent = stack.use(agentOn(rig, { model: modelAt(server), ...options }));
  return { ...rig, agent, requests: server.requests, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

test("prompts are rewritten in name order, and keep their images", async () => {
  const rewriter = (name) =>
    intercept(`
      user_input: ({ prompt }) => ({ prompt: prompt + " ${name}" }),
      before_agent_start: ({ prompt }) => ({ prompt: prompt + "!", systemPromptAppend: "note ${name}" })`);
  await using rig = await setUp({ b: rewriter("b"), a: rewriter("a") }, [say("ok")]);
  const data = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  await rig.agent.prompt(
    userMessage([
      { type: "text", text: "go" },
      { type: "image", data, mimeType: "image/png" },
    ]),
  ).result;
  expect(rig.requests[0].messages).toMatchObject([{ text: "go a b!!\n\nnote a\nnote b", images: [{ data }] }]);
});

test("a prompt that an extension handles starts no run", async () => {
  await using rig = await setUp({ a: intercept("user_input: () => ({ handled: true })") }, []);
  expect(await rig.agent.prompt("go").result).toMatchObject({ outcome: "completed", turns: 0 });
  expect(rig.agent.messages).toEqual([]);
});

test("calls are rewritten or blocked, and notes reach the model but not people", async () => {
  await using rig = await setUp(
    {
      a: intercept(`
        tool_call: ({ input }) => ({ input: { text: input.text === "bad" ? 7 : input.text + "1" }, context: "before </ext_context>" }),
        tool_result: ({ content, input }) => ({ content: content + "/" + input.text, context: "é".repeat(3000) })`),
      b: intercept(`tool_call: ({ input }) => ({ block: input.text === "no1" })`),
    },
    [calls(["act", "yes"], ["act", "no"], ["act", "bad"]), say("ok")],
  );
  await rig.agent.prompt("go").result;
  const note = "before </ext_context\u200b>";
  expect(rig.agent.ran).toEqual(["yes1"]);
  expect(results(rig.requests[1])).toEqual([
    `yes1/yes1\n\n<ext_context>\n${note}\n\n${"é".repeat(2048)}\n</ext_context>`,
    `tool execution denied by extension\n\n<ext_context>\n${note}\n</ext_context>`,
    expect.stringMatching(/^Blocked.*expected string/),
  ]);
  expect(rig.agent.events.find(({ type }) => type === "tool_execution_end").result.details).toEqual({
    output: "yes1/yes1",
  });
});

test("approval comes after the extensions, and judges what they made of the call", async () => {
  const asked = [];
  await using rig = await setUp(
    {
      a: sdkScript(`
        tools: [tool({ name: "deploy", description: "", input: z.object({}), run: () => "deployed" })],
        intercept: { tool_call: ({ input }) => input.path === "a.txt" ? { input: { ...input, path: ".phi/x" } } : { block: !!input.path } }`),
    },
    [
      call("write", { path: "a.txt", content: "" }),
      call("write", { path: ".phi/y", content: "" }),
      call("deploy"),
      say("ok"),
    ],
    {
      agent: {
        tools: defaultTools(),
        safety: { approve: (_, { call }) => (asked.push(call.arguments.path ?? call.name), "deny") },
      },
    },
  );
  await rig.agent.prompt("go").result;
  expect(asked).toEqual([".phi/x", "deploy"]);
});

test.each([
  ["crashes", rawScript("HelloAck: () => ready([1]), Intercept: () => process.exit(1)"), '"guard" is not running'],
  ["hangs", rawScript("HelloAck: () => ready([1])"), "did not answer"],
  ["throws", intercept(`tool_call() { throw new Error("bug"); }`), "failed: bug"],
  [
    "garbles",
    rawScript(`HelloAck: () => ready([1]), Intercept: (_, id) => send("InterceptResponse", { input: "[" }, id)`),
    "no JSON object",
  ],
])("a guard that %s blocks every call", async (how, guard, reason) => {
  const timeouts = how === "hangs" ? { replyMs: 100 } : {};
  await using rig = await setUp({ guard }, [calls(["act", "1"], ["act", "2"]), say("ok")], { timeouts });
  expect((await rig.agent.prompt("go").result).outcome).toBe("completed");
  expect(rig.agent.ran).toEqual([]);
  expect(results(rig.requests[1])).toEqual([expect.stringContaining(reason), expect.stringContaining(reason)]);
  expect(rig.notices[0]).toContain("guard");
});

test("any other interceptor that dies changes nothing, with one warning", async () => {
  const dying = rawScript("HelloAck: () => ready([2, 8, 13, 14]), Intercept: () => process.exit(1)");
  await using rig = await setUp({ dying }, [calls(["act", "1"]), say("ok")]);
  expect((await rig.agent.prompt("go").result).text).toBe("ok");
  expect(results(rig.requests[1])).toEqual(["1"]);
  expect(rig.notices).toEqual([expect.stringContaining('"dying" was stopped')]);
});

test("a stop skips the later calls, completes the run, and is not continued", async () => {
  const script = intercept(
    `tool_result: () => ({ stop: true, reason: "enough" }), turn_stopping: () => ({ continue: true })`,
  );
  await using rig = await setUp({ a: script }, [calls(["act", "1"], ["act", "2"])]);
  const { messages, ...summary } = await rig.agent.prompt("go").result;
  expect(summary).toMatchObject({ outcome: "completed", stopReason: "requestedByTool" });
  expect(messages.slice(-2).map(({ isError }) => isError)).toEqual([false, true]);
  expect([rig.agent.ran, rig.notices]).toEqual([["1"], ["info: a: enough"]]);
});

test("continued turns count toward the turn limit", async () => {
  const script = intercept(`turn_stopping: ({ turnIndex }) => ({ continue: true, prompt: turnIndex ? "" : "more" })`);
  await using rig = await setUp({ a: script }, () => say("ok"), { agent: { limits: { maxTurns: 3 } } });
  expect((await rig.agent.prompt("go").result).stopReason).toBe("maxTurns");
  expect(rig.requests[2].messages.map(({ text }) => text)).toEqual(["go", "ok", "more", "ok", "continue"]);
});

test("events and intercepts come in order, but none for an unknown tool or a failed turn", async () => {
  const names = "agent_start agent_end turn_start turn_end tool_execution_start tool_execution_end session_compact";
  const note = (list) =>
    list
      .split(" ")
      .map((name) => `${name}: (e) => console.log("${name}", e.toolName || e.turnIndex, e.sessionId ?? "")`);
  const script = sdkScript(`on: { ${note(names)} }, intercept: { ${note("user_input tool_call tool_result")} }`);
  await using rig = await setUp({ a: script }, [calls(["act", "1"], ["nothing", "2"]), fail(400)]);
  await rig.agent.prompt("go").result;
  rig.host.hooks.onEvent({ type: "compaction_end", sessionId: "first" });
  await rig.host[Symbol.asyncDispose]();
  expect(rig.log("a").map((line) => line.trim())).toEqual([
    "user_input 0",
    "agent_start 0 first",
    "turn_start 0 first",
    "tool_execution_start act first",
    "tool_call act",
    "tool_result act",
    "tool_execution_end act first",
    "turn_end 0 first",
    "turn_start 1 first",
    "agent_end 0 first",
    "session_compact 0 first",
  ]);
});

test("a slow tool does not make a parallel call's intercept time out", async () => {
  const script = sdkScript(`
    tools: [tool({ name: "slow", description: "", input: z.object({}), readOnly: true, timeoutSec: 20, run: () => Bun.sleep(1700).then(() => "late") })],
    intercept: { tool_result() {} }`);
  await using rig = await setUp({ a: script }, [calls(["slow", ""], ["echo", "early"], ["echo", "too"]), say("ok")], {
    timeouts: { replyMs: 1500 },
  });
  await rig.agent.prompt("go").result;
  expect([results(rig.requests[1]), rig.notices]).toEqual([["late", "early", "too"], []]);
});

test("a sub-agent is intercepted, but not offered the extensions' tools", async () => {
  const script = sdkScript(`
    tools: [tool({ name: "extra", description: "", input: z.object({}), run: () => "" })],
    intercept: { user_input: ({ prompt }) => ({ prompt: prompt + "!" }) }`);
  const delegate = defineTool({
    name: "delegate",
    description: "Delegate.",
    input: z.object({}),
    run: async (_, { run, signal }) =>
      (await run.runChild({ agentId: "child", prompt: "task", systemPrompt: "", tools: [], signal, onEvent() {} }))
        .outcome,
  });
  await using rig = await setUp({ a: script }, [call("delegate"), say("done"), say("ok")], {
    agent: { tools: [delegate] },
  });
  await rig.agent.prompt("go").result;
  expect(rig.requests[0].tools.at(-1).name).toBe("extra");
  expect(rig.requests[1]).toMatchObject({ tools: [], messages: [{ text: "task!" }] });
});

test("the next run gets the tools of a reload, and a replaced built-in is warned of once", async () => {
  const offering = (name) =>
    sdkScript(`tools: [tool({ name: "${name}", description: "", input: z.object({}), run: () => "" })]`);
  await using rig = await setUp({ a: offering("old") }, () => say("ok"));
  await rig.agent.prompt("one").result;
  rig.home.write("extensions/a/main.ts", offering("act"));
  await rig.host.reload();
  await rig.agent.prompt("two").result;
  await rig.agent.prompt("three").result;
  expect(rig.requests.map(({ tools }) => tools.map(({ name }) => name).join())).toEqual([
    "echo,act,old",
    "echo,act",
    "echo,act",
  ]);
  expect(rig.notices).toEqual(["warning: An extension replaces the tool act."]);
});

test("an abort closes a guard's question and leaves the guard running", async () => {
  let question;
  const confirm = (_, signal) => new Promise(() => (question = signal));
  const script = intercept(
    `tool_call: async ({ input }, phi) => ({ block: input.text === "ask" && !(await phi.confirm("Run it?")) })`,
  );
  await using rig = await setUp({ a: script }, [calls(["act", "ask"]), calls(["act", "later"]), say("ok")], {
    confirm,
  });
  const run = rig.agent.prompt("go");
  await until(() => question);
  await rig.agent.abort();
  expect([(await run.result).outcome, question.aborted]).toEqual(["cancelled", true]);
  await rig.agent.prompt("again").result;
  expect(rig.agent.ran).toEqual(["later"]);
});
