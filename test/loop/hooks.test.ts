import { describe, expect, test } from "bun:test";
import { Agent, errorResult, extensionMessage, ProviderError, textBlock, userMessage } from "../../src/index.ts";
import {
  agentWith,
  call,
  echo,
  hang,
  lifecycleFaults,
  results,
  say,
  scripted,
  texts,
  together,
  tool,
} from "../support/agent.ts";

const OBSERVING = [
  "onInput",
  "beforeAll",
  "onStart",
  "buildView",
  "beforeCompletion",
  "onStream",
  "afterCompletion",
  "onNewMessage",
  "onStored",
  "beforeTool",
  "afterTool",
  "afterEach",
  "afterTurn",
  "onTurnEnd",
  "onStop",
];
const DECIDING = ["beforeTurn", "gateTool", "onStopping"];

const boom = () => {
  throw new Error("boom");
};

test("hooks and events come in the order that the manual gives", async () => {
  const log = [];
  const builder = [...OBSERVING, ...DECIDING].reduce(
    (sum, name) => sum[name](() => void log.push(`[${name}]`)),
    Agent.builder()
      .model(scripted(call("echo"), say("Done")))
      .tools([echo])
      .options({ env: {} }),
  );
  await using agent = builder.onEvent(({ type }) => void log.push(type)).build();
  await agent.prompt("Go").result;

  const store = "[onNewMessage] [onStored]";
  const reply = `[buildView] [beforeCompletion] message_start [onStream] message_update [afterCompletion] ${store} message_end`;
  const close = "[afterEach] turn_end [afterTurn] [onTurnEnd]";
  expect(log.join(" ")).toBe(
    [
      `[onInput] [beforeAll] agent_start ${store} [onStart]`,
      `[beforeTurn] turn_start message_start message_end ${reply}`,
      `tool_execution_start [beforeTool] [gateTool] [afterTool] tool_execution_end ${store} message_start message_end ${close}`,
      `[beforeTurn] turn_start ${reply} ${close}`,
      "[onStopping] [onStop] agent_end",
    ].join(" "),
  );
});

test("events and messages are stamped with their run and turn", async () => {
  await using agent = agentWith([say("One"), call("echo"), say("Two")], { sessionId: "s", checkpoints: true });
  await agent.ask();
  agent.events.length = 0;
  const { messages } = await agent.ask();

  expect(lifecycleFaults(agent.events)).toEqual([]);
  expect(new Set(agent.events.map(({ sessionId, loopId }) => `${sessionId} ${loopId}`))).toEqual(new Set(["s s.2"]));
  expect(messages.map(({ turnId }) => turnId.turnIndex)).toEqual([0, 0, 0, 1]);
  expect(agent.eventsOf("checkpoint").map(({ step, messageCount }) => `${step} ${messageCount}`)).toEqual([
    "after_user_input 3",
    "before_llm 3",
    "before_tool_calls 4",
    "after_tool_calls 5",
    "before_llm 5",
  ]);
});

test.each([
  ["a provider's error", [new ProviderError("quota", "Spent")], {}, "error"],
  ["a bug in the provider", [new TypeError("oops")], {}, "error"],
  ["a reply that the provider calls aborted", [{ ...call("echo"), stopReason: "aborted" }], {}, "error"],
  ["a cut-off answer", [{ ...say("Half"), stopReason: "length" }], {}, "length"],
  ["a refusal", [{ ...call("echo"), stopReason: "guardRail" }], {}, "guardRail"],
  ["a toolbox that fails", [], { toolboxes: [boom] }, "error"],
  ["the time limit", [hang], { limits: { maxDurationMs: 20 } }, "maxDuration"],
])("every start has its end after %s, and no tool runs", async (_name, steps, options, stopReason) => {
  await using agent = agentWith(steps, options);
  const result = await agent.ask();
  expect(result).toMatchObject({ stopReason, error: { message: expect.any(String) } });
  expect(lifecycleFaults(agent.events)).toEqual([]);
  expect(results(result)).not.toContain("echo");
});

describe("a hook that throws", () => {
  test.each([...OBSERVING, "beforeEvent", "onEvent"])(
    "%s is reported once and skipped, and queues stay whole",
    async (name) => {
      await using agent = agentWith([call("echo"), say("One"), say("Two")], { hooks: [{ [name]: boom }] });
      agent.steer("Steer");
      agent.followUp("Follow");
      expect(texts((await agent.ask()).messages)).toEqual(["Go", "Steer", "", "echo", "One", "Follow", "Two"]);
      expect(agent.notices()).toEqual([`The ${name} hook failed and was skipped: boom`]);
    },
  );

  test("beforeTurn refuses the turn, and takes nothing from the queues", async () => {
    await using agent = agentWith([], { hooks: [{ beforeTurn: boom }] });
    agent.steer("Steer");
    expect(await agent.ask()).toMatchObject({ stopReason: "userStop", outcome: "cancelled", turns: 0 });
    expect(texts(agent.queued.steering)).toEqual(["Steer"]);
  });

  test("gateTool blocks the call", async () => {
    await using agent = agentWith([call("echo"), say("Done")], { hooks: [{ gateTool: async () => boom() }] });
    expect(results(await agent.ask())).toEqual(["Blocked, because a check of this call failed: boom"]);
    expect(agent.eventsOf("tool_execution_end")[0].denied).toBe(true);
  });

  test("onStopping fails the run", async () => {
    await using agent = agentWith([say("Done")], { hooks: [{ onStopping: boom }] });
    expect(await agent.ask()).toMatchObject({ outcome: "failed", error: { message: "boom" } });
  });
});

test("what an arrow function returns by accident replaces nothing", async () => {
  const seen = [];
  const hooks = Object.fromEntries([...OBSERVING, "beforeEvent"].map((name) => [name, (input) => seen.push(input)]));
  await using agent = agentWith([call("echo"), say("Done")], { hooks: [hooks] });
  expect(texts((await agent.ask()).messages)).toEqual(["Go", "", "echo", "Done"]);
  expect(lifecycleFaults(agent.events)).toEqual([]);
});

test("hooks change the prompt, the request, the reply, the arguments and the result, each for the next", async () => {
  const hooks = {
    onInput: (messages) => [userMessage(`${texts(messages)}!`)],
    beforeCompletion: (request) => ({ ...request, messages: [...request.messages, userMessage("Aside")] }),
    afterCompletion: (reply) => ({ ...reply, content: [textBlock("+"), ...reply.content] }),
    gateTool: ({ input }) => ({ arguments: { text: `${input.text}b` } }),
    afterTool: ({ result }) => errorResult(`(${texts([result])})`),
  };
  await using agent = agentWith([call("echo", { text: "a" }), say("Done")], { hooks: [hooks, hooks] });
  const { messages } = await agent.ask();
  expect(texts(messages)).toEqual(["Go!!", "+ +", "((abb))", "+ + Done"]);
  expect(messages[2].isError).toBe(true);
  expect(texts(agent.requests[1].messages)).toEqual(["Go!!", "+ +", "((abb))", "Aside", "Aside"]);
});

test("onInput can swallow a prompt", async () => {
  await using agent = agentWith([], { hooks: [{ onInput: () => [] }] });
  expect(await agent.ask()).toMatchObject({ outcome: "completed", turns: 0, messages: [] });
});

test("beforeAll runs once, may change prompt and tools, and is left out on resuming", async () => {
  const beforeAll = (run) => {
    run.systemPrompt += "+";
    run.tools = [...run.tools, tool("extra", () => "")];
  };
  await using agent = agentWith([say("1"), say("2")], { systemPrompt: "S", hooks: [{ beforeAll }] });
  await agent.ask();
  await agent.ask();
  expect(agent.requests[1]).toMatchObject({ system: "S+", tools: [{ name: "echo" }, { name: "extra" }] });

  await using resumed = agentWith([say("3")], { systemPrompt: "S", hooks: [{ beforeAll }], messages: agent.messages });
  await resumed.ask();
  expect(resumed.requests[0].system).toBe("S");
});

test("a message appended during a call waits for the results, and app-only ones are never sent", async () => {
  const noting = tool("note", async (_input, { run }) => {
    await run.append(userMessage("Note"));
    await run.append(extensionMessage("app", { n: 1 }));
    return "noted";
  });
  await using agent = agentWith([together(call("note"), call("echo")), say("Done")], { tools: [noting, echo] });
  expect((await agent.ask()).messages[2]).toMatchObject({ role: "extension", kind: "app" });
  expect(texts(agent.requests[1].messages)).toEqual(["Go", "", "noted", "echo", "Note"]);
  expect(agent.requests[1].messages).toHaveLength(5);
});

test("onStopping has the model go on, and a stop that a hook asks for skips the calls", async () => {
  let asked = 0;
  const hooks = {
    onStopping: () => (asked++ ? undefined : { continueWith: "More" }),
    afterCompletion: (_reply, run) => void (asked && run.stop()),
  };
  await using agent = agentWith([say("One"), call("echo")], { hooks: [hooks] });
  const { stopReason, messages } = await agent.ask();
  expect(stopReason).toBe("userStop");
  expect(texts(messages)).toEqual(["Go", "One", "More", "", "Skipped because the run is ending."]);
});

test("without streaming the history is the same, and onStream turns it on again", async () => {
  const seen = [];
  const onStream = ({ message }) => void seen.push(...texts([message]));
  await using quiet = agentWith([say("a b c")], { streaming: false });
  await using hooked = agentWith([say("a b c")], { streaming: false, hooks: [{ onStream }] });
  expect([(await quiet.ask()).text, (await hooked.ask()).text]).toEqual(["a b c", "a b c"]);
  expect([quiet, hooked].map((agent) => agent.eventsOf("message_update").length)).toEqual([0, 3]);
  expect(seen).toEqual(["a ", "a b ", "a b c"]);
});

test("a listener that waits for its own abort does not hold the run for ever", async () => {
  await using agent = agentWith([call("echo")]);
  agent.subscribe((event) => (event.type === "tool_execution_start" ? agent.abort() : undefined));
  expect((await agent.ask()).stopReason).toBe("aborted");
});

test("a listener that takes its time gets the same events, one at a time", async () => {
  const script = () => [together(call("echo", { text: "a" })), say("Done.")];
  const [quick, slow] = [agentWith(script()), agentWith(script())];
  const seen = [];
  slow.subscribe(async ({ type }) => {
    seen.push(type);
    await Bun.sleep(1);
    seen.push("done");
  });
  await Promise.all([quick.ask(), slow.ask()]);
  expect(seen).toEqual(quick.events.flatMap(({ type }) => [type, "done"]));
});

test("an event that a hook emits twice is left as it was", async () => {
  const payload = Object.freeze({ type: "notice", level: "info", message: "Again" });
  const agent = agentWith([say("Done.")], {
    hooks: [{ onStart: (run) => run.emit(payload), afterEach: (run) => run.emit(payload) }],
  });
  await agent.ask();
  expect([agent.notices(), lifecycleFaults(agent.events)]).toEqual([["Again", "Again"], []]);
});

test("ending one of two subscriptions of a listener, even twice, leaves the other", async () => {
  const agent = agentWith([say("Done.")]);
  const seen = [];
  const listener = (event) => void seen.push(event);
  agent.subscribe(listener);
  const end = agent.subscribe(listener);
  end();
  end();
  await agent.ask();
  expect(seen).toEqual(agent.events);
});

describe("a loop over the events acts in time", () => {
  async function reacting(
    type,
    act,
    script = [together(call("write", {}), call("write", {})), say("Done."), say("Again.")],
  ) {
    let writes = 0;
    const agent = agentWith(script, { tools: [tool("write", () => `${++writes}`)] });
    let acted = false;
    for await (const event of agent.prompt("Go")) {
      if (event.type === type && !acted) acted = (act(agent), true);
    }
    return { writes, requests: agent.requests.length };
  }
  const abort = (agent) => void agent.abort();
  const steer = (agent) => agent.steer("Wait.");

  test.each([
    ["turn_start", abort, { writes: 0, requests: 0 }],
    ["tool_execution_start", abort, { writes: 0, requests: 1 }],
    ["tool_execution_end", steer, { writes: 1, requests: 2 }],
    ["turn_end", abort, { writes: 2, requests: 1 }],
  ])("on %s", async (type, act, expected) => {
    expect(await reacting(type, act)).toEqual(expected);
  });

  test("on the last turn's end, after a flood of deltas", async () => {
    const flood = async (_, stream) => {
      for (let sent = 0; sent < 500; sent++) await stream.onDelta({ type: "text", delta: "a" });
      return say("Done.");
    };
    const followUp = (agent) => agent.followUp("More.");
    expect(await reacting("turn_end", followUp, [flood, say("Again.")])).toEqual({ writes: 0, requests: 2 });
  });
});

test("another library's thenables are awaited, from tools and hooks alike", async () => {
  const later = (value) => ({ then: (resolve) => setTimeout(resolve, 1, value) });
  const query = { ...tool("query", (input) => later(input.text)), parse: () => later({ text: "rows" }) };
  const afterTool = ({ result }) => later({ content: [...result.content, textBlock("checked")] });
  const agent = agentWith([call("query", {}), say("Done.")], {
    tools: [query],
    hooks: [{ afterTool, buildView: later }],
  });
  expect(results(await agent.ask())).toEqual(["rows checked"]);
});

test("an afterTool hook that returns something other than a result changes nothing", async () => {
  const agent = agentWith([call("echo", {}), say("Done.")], { hooks: [{ afterTool: () => ({ rowCount: 1 }) }] });
  expect(results(await agent.ask())).toEqual(["echo"]);
});

test("events stay in order when a listener appends a message", async () => {
  let run;
  const onEvent = ({ type }) => void (type === "turn_start" && run.append(extensionMessage("mark", 1)));
  const agent = agentWith([say("Done.")], { hooks: [{ onStart: (started) => void (run = started), onEvent }] });
  expect((await agent.ask()).messages.map(({ role }) => role)).toContain("extension");
  expect(lifecycleFaults(agent.events)).toEqual([]);
});

test("a delta that an onStream hook held up is dropped once the reply is given up", async () => {
  const { promise: released, resolve: release } = Promise.withResolvers();
  const hooks = [{ onStream: () => (void agent.abort(), released), afterTurn: () => (release(), Bun.sleep(5)) }];
  const agent = agentWith([say("Late.")], { hooks });
  await agent.ask();
  expect(agent.eventsOf("message_update")).toEqual([]);
});

test("aroundAttempt can catch a model that throws before it returns a promise", async () => {
  const stream = () => {
    throw new Error("At once");
  };
  const aroundAttempt = ({ send }) => send().catch(() => ({ content: [textBlock("Caught.")], stopReason: "stop" }));
  expect((await agentWith({ ...scripted(), stream }, { hooks: [{ aroundAttempt }] }).ask()).text).toBe("Caught.");
});
