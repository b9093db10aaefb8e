import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { Agent } from "../../src/agent/agent.ts";
import { textOf } from "../../src/core/messages.ts";
import { FileSessionStore } from "../../src/session/file-store.ts";
import { messagesOf } from "../../src/session/records.ts";
import { openSession } from "../../src/session/session.ts";
import { SessionError } from "../../src/session/store.ts";
import { say, scripted } from "../../src/testing.ts";
import { scratch } from "../support/scratch.ts";

function agentFor(session, ...answers) {
  const model = scripted(...answers.map(say));
  return new Agent({ model, env: {}, sessionId: session.id, messages: session.messages, hooks: [session.hooks] });
}

async function converse(store, options, prompt, answer) {
  await using session = await openSession(store, options);
  await using agent = agentFor(session, answer);
  const notices = [];
  agent.subscribe((event) => void (event.type === "notice" && notices.push(event.message)));
  const { text } = await agent.prompt(prompt).result;
  return { id: session.id, text, notices, messages: agent.messages };
}

const stored = async (store, id) => messagesOf((await store.load(id)).records).map((message) => textOf(message));

/** The least that a store of one's own has to do. */
function memoryStore() {
  const logs = new Map();
  return {
    async append(id, records) {
      await Bun.sleep(1);
      logs.set(id, [...(logs.get(id) ?? []), ...JSON.parse(JSON.stringify(records))]);
    },
    load(id) {
      if (!logs.has(id)) throw new SessionError("not_found", id);
      return { records: logs.get(id) };
    },
  };
}

test.each(["file", "custom"])("a conversation is resumed and forked from a %s store", async (kind) => {
  using home = scratch();
  const store = kind === "file" ? new FileSessionStore(home.dir) : memoryStore();
  const first = await converse(store, { id: "a" }, "one", "1");
  const second = await converse(store, { id: "a" }, "two", "2");
  expect(second.messages.slice(0, 2)).toEqual(first.messages);
  const fork = await converse(store, { forkOf: "a" }, "three", "3");
  expect(await stored(store, "a")).toEqual(["one", "1", "two", "2"]);
  expect(await stored(store, fork.id)).toEqual(["one", "1", "two", "2", "three", "3"]);
  await using reopened = await openSession(store, { id: fork.id });
  expect(reopened.parentId).toBe("a");
});

test("a session that is never used, or fails to open, leaves nothing behind", async () => {
  using home = scratch();
  const store = new FileSessionStore(home.dir);
  await (await openSession(store)).close();
  await expect(openSession(store, { forkOf: "missing" })).rejects.toMatchObject({ reason: "not_found" });
  expect(readdirSync(home.dir)).toEqual([]);
});

test("a restore replaces the stored conversation, and a reset starts another session", async () => {
  using home = scratch();
  const store = new FileSessionStore(home.dir);
  const session = await openSession(store, { id: "a" });
  await using agent = agentFor(session, "1", "2", "3", "4");
  await agent.prompt("one").result;
  const saved = agent.saveMessages();
  await agent.prompt("two").result;
  await agent.restoreMessages(saved);
  await agent.prompt("three").result;
  await agent.reset();
  await agent.prompt("four").result;
  await session.close();
  expect(await stored(store, "a")).toEqual(["one", "1", "three", "3"]);
  expect(await stored(store, agent.sessionId)).toEqual(["four", "4"]);
  expect(readdirSync(home.path(agent.sessionId))).toEqual(["session.jsonl"]);
});

test("a store that fails gives one notice, and never a log with a gap", async () => {
  const store = memoryStore();
  const append = store.append.bind(store);
  let appends = 0;
  store.append = (...args) => {
    if (++appends === 2) throw Object.assign(new Error("write"), { code: "ENOSPC" });
    return append(...args);
  };
  const { text, notices } = await converse(store, { id: "a" }, "one", "1");
  expect([text, notices]).toEqual(["1", ["Session a is not being saved: the disk is full."]]);
  expect((await store.load("a")).records.map(({ type }) => type)).toEqual(["session", "message"]);
});

test.if(existsSync("/proc/self/fd"))("open sessions hold no file descriptors", async () => {
  using home = scratch();
  const store = new FileSessionStore(home.dir);
  const before = readdirSync("/proc/self/fd").length;
  const sessions = await Promise.all(Array.from({ length: 300 }, () => openSession(store)));
  await Promise.all(sessions.map((session) => session.note("kind", {})));
  expect(readdirSync("/proc/self/fd").length).toBeLessThanOrEqual(before);
  await Promise.all(sessions.map((session) => session.close()));
  expect(sessions.flatMap(({ id }) => readdirSync(home.path(id)))).toEqual(Array(300).fill("session.jsonl"));
});
