import { describe, expect, test } from "bun:test";
import { agentLoop, extensionMessage, fallback, openSession, subAgent, userMessage } from "../../src/index.ts";
import { FileSessionStore } from "../../src/session/file-store.ts";
import {
  agentWith,
  call,
  endless,
  hang,
  lifecycleFaults,
  results,
  say,
  scripted,
  texts,
  tool,
} from "../support/agent.ts";
import * as wire from "../support/model-server/index.ts";
import { modelAt } from "../support/providers.ts";
import { scratch } from "../support/scratch.ts";

describe("a custom history", () => {
  const broken = () => Promise.reject(new Error("The database is down"));
  const withHistory = (history, more) =>
    agentWith([say("Done.")], { context: { history: { read: () => [], append() {}, ...history } }, ...more });

  test.each([
    ["cannot be read", { read: broken }, "Cannot read the history: The database is down"],
    ["never answers", { read: hang }, "Cannot read the history"],
    ["loses a message", { append: broken }, "Cannot add to the history: The database is down"],
  ])("that %s fails the run, before the model is asked", async (_, history, message) => {
    await using agent = withHistory(history, { limits: { maxDurationMs: history.read === hang ? 20 : undefined } });
    expect((await agent.ask()).error).toEqual({ kind: "history", message: expect.stringContaining(message) });
    expect([agent.requests, lifecycleFaults(agent.events)]).toEqual([[], []]);
  });

  test("that is being read does not hold up an abort", async () => {
    await using agent = withHistory({ read: hang });
    const result = agent.ask();
    await agent.abort();
    expect((await result).stopReason).toBe("aborted");
  });

  test("is not saved as empty before it was read", async () => {
    await using agent = withHistory({ read: () => [userMessage("Earlier")] });
    expect(() => agent.saveMessages()).toThrow("not read until the first run");
    await agent.ask();
    expect(agent.saveMessages()).toContain("Earlier");
  });
});

test("a message that is edited in place between loops is sent as edited", async () => {
  await using server = wire.modelServer([wire.say("One."), wire.say("Two.")]);
  const [context, options] = [{ messages: [] }, { model: modelAt(server, "anthropic-messages"), env: {} }];
  await agentLoop("Private", context, options).result;
  context.messages[0].content[0].text = "Redacted";
  await agentLoop("Go on", context, options).result;
  expect(server.requests[1].messages[0].text).toBe("Redacted");
});

test("an app-only message with no data is restored", async () => {
  await using agent = agentWith([], { messages: [extensionMessage("mark", undefined)] });
  await agent.restoreMessages(agent.saveMessages());
  expect(agent.messages).toMatchObject([{ kind: "mark" }]);
});

test("a restored conversation is stored at once", async () => {
  using folder = scratch();
  const store = new FileSessionStore(folder.dir);
  {
    await using session = await openSession(store, { id: "s" });
    await using agent = agentWith([say("One."), say("Two.")], { session });
    await agent.ask("First");
    const saved = agent.saveMessages();
    await agent.ask("Second");
    await agent.restoreMessages(saved);
  }
  await using reopened = await openSession(store, { id: "s" });
  expect(texts(reopened.messages)).toEqual(["First", "One."]);
});

test("a limit that a prompt leaves undefined stays the agent's", async () => {
  await using agent = agentWith(
    endless(() => call("echo", {})),
    { limits: { maxTurns: 3 } },
  );
  expect((await agent.ask("Go", { limits: { maxTurns: undefined } })).turns).toBe(3);
});

test("the keys of sub-agents, fallbacks and models that a hook brings are masked", async () => {
  const [sub, spare, hooked] = ["sub", "spare", "hooked"].map((name) => `sk-${name}-0123456789`);
  const keyed = (apiKey, ...steps) => ({ ...scripted(...steps), apiKey });
  const next = keyed(hooked, call("leak", {}), say("Done."));
  await using agent = agentWith([], {
    tools: [
      tool("leak", () => `${sub} ${spare} ${hooked}`),
      subAgent({ name: "s", description: "", model: keyed(sub) }),
    ],
    hooks: [fallback([keyed(spare)]), { onStart: (run) => void (run.model = next) }],
  });
  expect(results(await agent.ask())).toEqual(["[masked:secret] [masked:secret] [masked:secret]"]);
});

test("a reader that has fallen behind can abort, and still gets every event", async () => {
  const flood = async (_, stream) => {
    while (!stream.signal.aborted) await stream.onDelta({ type: "text", delta: "a" });
    return say("");
  };
  await using agent = agentWith([flood]);
  const seen = [];
  for await (const event of agent.prompt("Go")) {
    if (seen.push(event) !== 10) continue;
    await Bun.sleep(5);
    await agent.abort();
  }
  expect([seen.at(-1).stopReason, lifecycleFaults(seen)]).toEqual(["aborted", []]);
});
