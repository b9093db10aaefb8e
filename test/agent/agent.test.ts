import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import {
  Agent,
  agentLoop,
  agentLoopContinue,
  codingAgent,
  defaultTools,
  extensionMessage,
  FileSessionStore,
  jsonRenderer,
  nullRenderer,
  openSession,
  ProviderError,
  systemPrompt,
  terminalRenderer,
  UsageError,
  userMessage,
} from "../../src/index.ts";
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
import { scratch } from "../support/scratch.ts";

describe("a run", () => {
  test("can be read as events, left early, or only awaited", async () => {
    const words = "word ".repeat(5000);
    await using agent = agentWith([say(words), say(words), say("Three")]);
    expect(agent.state).toBe("pending");
    const first = agent.prompt("One");
    expect(agent.state).toBe("running");
    expect(() => agent.prompt("Two")).toThrow("The agent is running");
    expect(await Array.fromAsync(first)).toEqual(agent.events);

    const second = agent.prompt("Two");
    for await (const { type } of second) if (type === "message_update") break;
    expect((await second.result).text).toBe(words);
    await agent.ask();
    expect([agent.state, agent.requests[2].messages.length]).toEqual(["stopped", 5]);
  });

  test("waits for a slow reader, but not for one that awaits the result", async () => {
    await using agent = agentWith([say("word ".repeat(9000))]);
    const run = agent.prompt("Go");
    for await (const { seq } of run) {
      if (seq > 0) continue;
      await Bun.sleep(20);
      expect(agent.events.length).toBeLessThan(3000);
      expect((await run.result).outcome).toBe("completed");
    }
  });

  test("that cannot start throws to its reader", async () => {
    const history = { read: () => [] };
    await using agent = agentWith([], { context: { history } });
    await expect(Array.fromAsync(agent.continue())).rejects.toThrow("no conversation to continue");
  });

  test("needs a prompt, or a history to continue", async () => {
    await using agent = agentWith([say("Hi")]);
    for (const blank of [" \n", [], undefined]) expect(() => agent.prompt(blank)).toThrow("The prompt is empty.");
    expect(() => agent.continue()).toThrow("no conversation");
    await agent.ask();
    expect(() => agent.continue()).toThrow("ends with the model's reply");
  });
});

describe("queues", () => {
  test("steering lets running calls end, skips the others, and joins before the next model call", async () => {
    const interrupt = tool("interrupt", () => (agent.steer("Stop that"), "ran"));
    await using agent = agentWith([together(call("interrupt"), call("echo")), say("OK")], { tools: [interrupt, echo] });
    await agent.ask();
    expect(texts(agent.requests[1].messages)).toEqual([
      "Go",
      "",
      "ran",
      "Skipped due to queued user message.",
      "Stop that",
    ]);
  });

  test.each([
    ["one-at-a-time", ["Go", "S1", "1", "S2", "2", "F1", "3", "F2", "4"]],
    ["all", ["Go", "S1", "S2", "1", "F1", "F2", "2"]],
  ])("%s: steering comes first, and follow-ups when the run would stop", async (mode, expected) => {
    await using agent = agentWith([..."1234"].map(say), { steeringMode: mode, followUpMode: mode });
    for (const n of [1, 2]) {
      agent.followUp(`F${n}`);
      agent.steer(`S${n}`);
    }
    expect(texts((await agent.ask()).messages)).toEqual(expected);
  });

  test("what is queued during onStopping is taken, and then checked too", async () => {
    let checks = 0;
    const onStopping = () => void (checks++ || agent.followUp("Also"));
    await using agent = agentWith([say("1"), say("2")], { hooks: [{ onStopping }] });
    expect([(await agent.ask()).text, checks]).toEqual(["2", 2]);
  });
});

test.each(["model", "tool", "approval"])(
  "abort ends a wait for the %s; queues stay and the agent can go on",
  async (where) => {
    const stuck = () => (agent.followUp("Later"), setTimeout(() => void agent.abort()), hang());
    const safety = where === "approval" ? { policy: () => ({ title: "?", message: "" }), approve: stuck } : {};
    const first = where === "model" ? stuck : together(call("stuck"), call("echo"));
    await using agent = agentWith([first, say("1"), say("2")], { tools: [tool("stuck", stuck), echo], safety });
    const result = await agent.ask();

    expect(result).toMatchObject({ stopReason: "aborted", outcome: "cancelled" });
    expect(results(result)).toEqual(where === "model" ? [] : ["Cancelled", "Cancelled"]);
    expect(lifecycleFaults(agent.events)).toEqual([]);
    expect(agent.events.at(-2).type).toBe("run_cancelled");
    expect(texts((await agent.continue().result).messages)).toEqual(["1", "Later", "2"]);
  },
);

test("a signal that has already fired calls no model", async () => {
  await using agent = agentWith([]);
  expect(await agent.ask("Go", { signal: AbortSignal.abort() })).toMatchObject({ stopReason: "aborted", turns: 0 });
});

test("reset aborts, and forgets history, queues and approvals", async () => {
  let asked = 0;
  const safety = { policy: () => ({ title: "?", message: "" }), approve: () => (asked++, "allow_always") };
  const waiting = Promise.withResolvers();
  await using agent = agentWith(
    [call("echo"), call("echo"), () => (waiting.resolve(), hang()), call("echo"), say("New")],
    { safety },
  );
  const { sessionId } = agent;
  const first = agent.ask();
  await waiting.promise;
  agent.steer("Lost");
  await agent.reset();

  expect((await first).stopReason).toBe("aborted");
  expect([agent.messages, agent.sessionId === sessionId, asked]).toEqual([[], false, 1]);
  expect(texts((await agent.ask()).messages)).toEqual(["Go", "", "echo", "New"]);
  expect(asked).toBe(2);
});

describe("saving", () => {
  test("loses nothing, and run numbers go on", async () => {
    const signed = {
      content: [{ type: "thinking", thinking: "Hm", opaque: { signature: "x" } }, ...call("echo").content],
    };
    await using agent = agentWith([signed, say("One")], { revert: true });
    await agent.ask([extensionMessage("app", [1]), userMessage("Go")]);
    await using other = agentWith([say("Two")], { sessionId: "s" });
    await other.restoreMessages(agent.saveMessages());
    expect(other.messages).toEqual(agent.messages);
    expect((await other.ask()).messages[0].turnId.loopId).toBe("s.2");
  });

  test.each([
    [(json) => json.slice(0, -9), "JSON"],
    [() => "[]", "not written by saveMessages"],
    [(json) => json.replace('"format":1', '"format":2'), "format 2"],
    [(json) => json.replace('"text":"One"', '"text":1'), "message 2: content.0.text"],
    [
      (json) => json.replace("[", '[{"role":"extension","kind":"phi.compaction","data":{},"timestamp":0},'),
      "message 1: keepFirst",
    ],
  ])("a damaged conversation is refused whole (%#)", async (damage, reason) => {
    await using agent = agentWith([say("One")]);
    await agent.ask();
    const saved = agent.saveMessages();
    await expect(agent.restoreMessages(damage(saved))).rejects.toThrow(reason);
    expect(agent.saveMessages()).toBe(saved);
  });

  test("restoring is refused during a run", async () => {
    await using agent = agentWith([hang]);
    const saved = agent.saveMessages();
    void agent.ask();
    await expect(agent.restoreMessages(saved)).rejects.toThrow("running");
  });

  test("a session stores the conversation for the next agent", async () => {
    using folder = scratch();
    const ask = async (prompt) => {
      await using session = await openSession(new FileSessionStore(folder.dir), { id: "nightly" });
      await using agent = Agent.builder()
        .model(scripted(say("OK")))
        .session(session)
        .build();
      await agent.prompt(prompt).result;
      return [agent.sessionId, ...texts(agent.messages)];
    };
    await ask("One");
    expect(await ask("Two")).toEqual(["nightly", "One", "OK", "Two", "OK"]);
  });
});

test("a custom context holds the history and runs the commands, and is left open", async () => {
  using folder = scratch();
  let rows = [userMessage("Hidden"), userMessage("Earlier")];
  const history = {
    read: async () => rows,
    append: async (message) => void rows.push(message),
    replace: async (messages) => void (rows = [...messages]),
    buildView: (view) => view.slice(1),
  };
  const log = [];
  const exec = async ({ command }) => (log.push(command), { exitCode: 0, output: "remote" });
  const workspace = { cwd: folder.dir, env: {}, exec, endProcesses() {}, dispose: () => log.push("disposed") };
  {
    await using agent = agentWith([call("bash", { command: "ls" }), say("Done")], {
      tools: defaultTools(),
      context: { history, workspace },
    });
    await agent.ask();
    expect(texts(agent.requests[1].messages)).toEqual(["Earlier", "Go", "", expect.stringContaining("remote")]);
    expect(rows).toHaveLength(6);
    await agent.reset();
  }
  expect([rows, log]).toEqual([[], ["ls"]]);
});

test.each([
  [{ model: undefined }, "needs a model"],
  [{ model: "anthropic/claude" }, "needs a model"],
  [{ toolStrategy: { batched: 0 } }, "toolStrategy.batched must be a number of at least 1, not 0."],
  [{ toolStrategy: "serial" }, "toolStrategy must be one of parallel, sequential"],
  [{ limits: { maxTurns: NaN } }, "limits.maxTurns"],
  [{ limits: { maxCost: "1" } }, "limits.maxCost"],
  [{ retry: { retries: -1 } }, "retry.retries"],
  [{ thinking: "hard" }, "thinking must be one of"],
  [{ steeringMode: "each" }, "steeringMode"],
  [{ tools: defaultTools }, "tools must be a list"],
  [{ tools: [defaultTools()] }, "tools must be a list"],
  [{ hooks: { onStart() {} } }, "hooks must be a list"],
  [{ compaction: { maxContextTokens: 0 } }, "compaction.maxContextTokens"],
  [{ sessionId: "../x" }, "no session id"],
  [{ session: {}, messages: [] }, "A session has its own"],
])("a bad option is refused at once (%#)", (options, message) => {
  const build = () => new Agent({ model: scripted(), ...options });
  expect(build).toThrow(UsageError);
  expect(build).toThrow(message);
});

test("a builder merges `retry`, so that setting one field keeps the others", async () => {
  const outage = new ProviderError("server", "Busy");
  const model = scripted(...Array(5).fill(outage), say("Done"));
  await using agent = codingAgent()
    .model(model)
    .options({ env: {}, retry: { initialDelayMs: 0 } })
    .build();
  expect((await agent.prompt("Go").result).text).toBe("Done");
});

test("a builder can be shared, and builds the system prompt", async () => {
  const parts = { role: "Tester", guidelines: [], constraints: ["A", "B"], additional: "More" };
  const model = scripted(say("1"), say("2"));
  const base = Agent.builder().model(model).systemPrompt(parts);
  for (const builder of [base.noSystemPrompt().tools([echo]), base]) await builder.build().prompt("Go").result;
  expect(model.requests).toMatchObject([
    { system: "", tools: [{ name: "echo" }] },
    { system: "# Role\nTester\n\n# Constraints\n- A\n- B\n\nMore", tools: [] },
  ]);
  expect(systemPrompt(parts, ({ role }) => `<${role}>`)).toBe("<Tester>");
});

test.each([
  [false, "give_up"],
  [true, "update_plan"],
])("codingAgent, attended: %p, has %s, the project's instructions and skills", async (attended, last) => {
  using folder = scratch({
    "AGENTS.md": "Use tabs.",
    ".agents/skills/own/SKILL.md": "---\nname: own\ndescription: Mine\n---\n",
  });
  const model = scripted(say("Done"));
  await using agent = codingAgent({ attended })
    .options({ model, cwd: folder.dir, env: { HOME: folder.path("home") } })
    .build();
  await agent.prompt("Go").result;
  expect(model.requests[0].system).toMatch(/<name>own<\/name>[^]*Use tabs\./);
  expect(model.requests[0].tools.slice(6)).toMatchObject([{ name: last }]);
});

describe("the low-level loop", () => {
  test("appends to the caller's context, which may be edited between runs", async () => {
    const model = scripted(call("echo"), say("One"), say("Two"));
    const context = { systemPrompt: "S", messages: [], tools: [echo] };
    const events = await Array.fromAsync(agentLoop("Go", context, { model }));
    expect(lifecycleFaults(events)).toEqual([]);
    expect(() => agentLoopContinue(context, { model })).toThrow("ends with the model's reply");

    context.messages.pop();
    context.messages[0] = userMessage("Edited");
    const { messages } = await agentLoopContinue(context, { model }).result;
    expect(texts(model.requests[2].messages)).toEqual(["Edited", "", "echo"]);
    expect(messages).toEqual([context.messages[3]]);
    expect(messages[0].turnId.loopId).toBe(`${events[0].sessionId}.2`);
  });

  test("has the safe defaults", async () => {
    using folder = scratch({ "project/.env": "sk-0123456789abcdef", "home/.ssh/id": "key" });
    const calls = [
      call("write", { path: "../out", content: "" }),
      call("read", { path: "../home/.ssh/id" }),
      call("read", { path: ".env" }),
    ];
    const options = {
      model: scripted(together(...calls), say("Done")),
      cwd: folder.path("project"),
      env: { HOME: folder.path("home"), MY_TOKEN: "sk-0123456789abcdef" },
    };
    expect(results(await agentLoop("Go", { messages: [], tools: defaultTools() }, options).result)).toEqual([
      expect.stringContaining("Denied"),
      expect.stringContaining("Denied"),
      expect.stringContaining("[masked:MY_TOKEN]"),
    ]);
    expect(existsSync(folder.path("out"))).toBe(false);
  });
});

describe("renderers", () => {
  async function rendered(make) {
    let text = "";
    await using agent = agentWith([call("echo", { text: "hi" }), say("All done")], {
      renderer: make({ output: { write: (more) => void (text += more) }, env: {} }),
    });
    await agent.ask();
    return { text, events: agent.events };
  }

  test("JSON has each event on a line", async () => {
    const { text, events } = await rendered(jsonRenderer);
    expect(Bun.JSONL.parse(text)).toEqual(events);
  });

  test("the terminal's shows calls, the answer and a closing line, and the null one nothing", async () => {
    expect((await rendered(terminalRenderer)).text).toMatch(
      /^✓ echo {"text":"hi"} → hi\nAll done\nDone after .* 2 turns · 1 tool call .*\n$/,
    );
    expect((await rendered(nullRenderer)).text).toBe("");
  });

  test("one that throws does not lose the result", async () => {
    await using agent = agentWith([say("1"), say("2")], {
      renderer: { onEvent() {}, onRunEnd: () => Promise.reject(new Error("boom")) },
    });
    expect([(await agent.ask()).text, (await agent.ask()).text]).toEqual(["1", "2"]);
    expect(agent.notices()).toEqual(["The renderer failed: boom"]);
  });
});

test("the error that a run ends with is masked for hooks and the caller alike", async () => {
  const apiKey = "sk-test-0123456789abcdef";
  const seen = [];
  const hooks = {
    onTurnEnd: ({ ending }) => void seen.push(ending.error),
    onStop: ({ error }) => void seen.push(error),
  };
  const model = { ...scripted(new ProviderError("auth", `Bad key ${apiKey}`)), apiKey };
  await using agent = new Agent({ model, hooks: [hooks] });
  seen.push((await agent.prompt("Go").result).error);
  expect(seen.map(({ message }) => message)).toEqual(Array(3).fill("Bad key [masked:secret]"));
});
