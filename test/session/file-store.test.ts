import { expect, test } from "bun:test";
import { appendFileSync, cpSync, lutimesSync, readdirSync, rmSync, statSync, symlinkSync, utimesSync } from "node:fs";
import * as fc from "fast-check";
import { userMessage } from "../../src/core/messages.ts";
import { FileSessionStore } from "../../src/session/file-store.ts";
import { messagesOf } from "../../src/session/records.ts";
import { scratch } from "../support/scratch.ts";

let clock = 1_000;
const header = (id, more = {}) => ({ type: "session", format: 1, id, version: "0", timestamp: clock++, ...more });
const said = (text) => ({ type: "message", message: userMessage(text), timestamp: clock++ });
const texts = ({ records }) => messagesOf(records).map((message) => message.content[0].text);

async function storeWith(root, ...ids) {
  const store = new FileSessionStore(root, { lockWaitMs: 0 });
  for (const id of ids) await store.append(id, [header(id), said(`prompt of ${id}`)]);
  return store;
}

test("records come back as appended, from files that only the owner can read", async () => {
  using home = scratch();
  const store = await storeWith(home.path("sessions"), "a");
  await store.append("a", [said("two\nlines \u2028 😀")]);
  expect(texts(await store.load("a"))).toEqual(["prompt of a", "two\nlines \u2028 😀"]);
  for (const path of ["sessions", "sessions/a", "sessions/a/session.jsonl", "sessions/.index.jsonl"]) {
    expect(statSync(home.path(path)).mode & 0o077).toBe(0);
  }
  expect(readdirSync(home.path("sessions/a"))).toEqual(["session.jsonl"]);
});

test.each([
  ["half a record", '{"type":"message","message":{"role":"us'],
  [
    "a record of endless depth",
    `{"type":"note","timestamp":1,"kind":"x","data":${"[".repeat(1e6)}${"]".repeat(1e6)}}\n`,
  ],
  ["a run of NULs", "\0".repeat(4096)],
  ["a record of the wrong shape", '{"type":"message","timestamp":1,"message":{"role":"user"}}\n'],
])("%s is skipped with a warning, and the next record stands alone", async (_name, damage) => {
  using home = scratch();
  const store = await storeWith(home.dir, "a");
  appendFileSync(home.path("a/session.jsonl"), damage);
  await store.append("a", [said("later")]);
  const stored = await store.load("a");
  expect(texts(stored)).toEqual(["prompt of a", "later"]);
  expect(stored.warning).toContain("1 damaged record");
});

test("records on either side of a run of NULs survive", async () => {
  const line = `${JSON.stringify(said("before"))}\0\0\0${JSON.stringify(said("after"))}\n`;
  using home = scratch({ "a/session.jsonl": `${JSON.stringify(header("a"))}\n${line}` });
  expect(texts(await new FileSessionStore(home.dir).load("a"))).toEqual(["before", "after"]);
});

test("a log cut at any byte keeps its whole records and can be added to", async () => {
  using home = scratch();
  const prompts = ["één", "二", "😀😀"];
  const lines = [header("a"), ...prompts.map(said)].map((record) => JSON.stringify(record));
  const bytes = Buffer.from(lines.join("\n"));
  const store = new FileSessionStore(home.dir);
  const property = fc.asyncProperty(fc.nat(bytes.length), async (cut) => {
    home.write("a/session.jsonl", bytes.subarray(0, cut));
    await store.append("a", [said("later")]);
    const whole = prompts.filter((_, i) => bytes.subarray(0, cut).includes(lines[i + 1]));
    expect(texts(await store.load("a"))).toEqual([...whole, "later"]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a BOM, CRLF, blank lines and unknown record types are no damage", async () => {
  const lines = [header("a"), { type: "later-idea" }, said("hi")].map((record) => JSON.stringify(record));
  using home = scratch({ "a/session.jsonl": `\ufeff${lines.join("\r\n\r\n")}\r\n` });
  const stored = await new FileSessionStore(home.dir).load("a");
  expect([texts(stored), stored.warning]).toEqual([["hi"], undefined]);
});

test("a newer format is refused and left as it is", async () => {
  const text = '{"type":"start","format":2}\n';
  using home = scratch({ "a/session.jsonl": text });
  const warnings = [];
  const store = new FileSessionStore(home.dir, { onWarning: (warning) => warnings.push(warning) });
  await expect(store.load("a")).rejects.toThrow("needs a newer phi");
  await expect(store.append("a", [said("x")])).rejects.toThrow("needs a newer phi");
  expect(await store.listIds()).toEqual([]);
  expect(warnings).toHaveLength(1);
  expect(home.read("a/session.jsonl")).toBe(text);
});

test("unknown and malformed ids are errors", async () => {
  using home = scratch();
  const store = new FileSessionStore(home.dir);
  await expect(store.load("a")).rejects.toMatchObject({ reason: "not_found" });
  await expect(store.delete("a")).rejects.toMatchObject({ reason: "not_found" });
  for (const id of ["..", "a/b", "", "x".repeat(129)]) {
    await expect(store.delete(id)).rejects.toMatchObject({ kind: "usage" });
  }
});

test("listing is by last activity, also across the index's chunks", async () => {
  using home = scratch();
  const ids = Array.from({ length: 900 }, (_, i) => `session-${i}`);
  const store = await storeWith(home.dir, ...ids);
  await store.append("session-3", [{ type: "resume", agentId: "reviewer", timestamp: clock++ }]);
  expect(statSync(home.path(".index.jsonl")).size).toBeGreaterThan(64 * 1024);
  const listed = (await Array.fromAsync(store.list())).map(({ id }) => id);
  expect(listed).toEqual(["session-3", ...ids.filter((id) => id !== "session-3").reverse()]);
  expect(await store.listForAgent("reviewer")).toEqual(["session-3"]);
});

test("listing follows changes made by hand: a lost or damaged index, copied and removed folders", async () => {
  using home = scratch();
  await storeWith(home.path("other"), "oldest");
  const store = await storeWith(home.path("s"), "a", "b", "c");
  const listed = async () => (await Array.fromAsync(store.list())).map(({ id }) => id);
  rmSync(home.path("s/.index.jsonl"));
  expect(await listed()).toEqual(["c", "b", "a"]);

  cpSync(home.path("other/oldest"), home.path("s/oldest"), { recursive: true });
  rmSync(home.path("s/b"), { recursive: true });
  utimesSync(home.path("s/.index.jsonl"), 1, 1);
  expect(await listed()).toEqual(["c", "a", "oldest"]);
  expect(await listed()).toEqual(["c", "a", "oldest"]);

  home.write("s/.index.jsonl", '\n{"id":"a","crea\0\0\nnull');
  expect(await listed()).toEqual(["c", "a", "oldest"]);
});

test("a log that never got its first record is not listed", async () => {
  using home = scratch({ "a/session.jsonl": "" });
  expect(await new FileSessionStore(home.dir).listIds()).toEqual([]);
});

test("deleting leaves no trace of the prompt", async () => {
  using home = scratch();
  const store = await storeWith(home.dir, "a", "ab");
  await store.delete("a");
  expect(await store.listIds()).toEqual(["ab"]);
  expect(home.read(".index.jsonl")).not.toContain('prompt of a"');
});

test("a session has one writer, and a waiting one follows it", async () => {
  using home = scratch();
  const store = await storeWith(home.dir, "a");
  const first = await store.lock("a");
  await expect(store.lock("a")).rejects.toMatchObject({ reason: "locked" });
  await expect(store.delete("a")).rejects.toMatchObject({ reason: "locked" });
  const waiting = new FileSessionStore(home.dir).lock("a");
  first[Symbol.dispose]();
  (await waiting)[Symbol.dispose]();
});

test("a dead process's lock is taken at once, and a living one's is not", async () => {
  using home = scratch();
  const program = `import { FileSessionStore } from "${import.meta.dir}/../../src/session/file-store.ts";
    await new FileSessionStore(process.argv[1]).lock("a"); console.log("held"); await Bun.sleep(60_000);`;
  await using holder = Bun.spawn([process.execPath, "-e", program, home.dir], { env: {} });
  await holder.stdout.getReader().read();
  const store = await storeWith(home.dir);
  await expect(store.lock("a")).rejects.toMatchObject({ reason: "locked" });
  holder.kill("SIGKILL");
  await holder.exited;
  using _lock = await store.lock("a");
});

test("a lock from another machine is taken once its heartbeat has stopped", async () => {
  using home = scratch();
  const store = await storeWith(home.dir, "a");
  symlinkSync("1 1 elsewhere", home.path("a/.lock"));
  lutimesSync(home.path("a/.lock"), Date.now() / 1000 + 60, Date.now() / 1000 + 60);
  await expect(store.lock("a")).rejects.toMatchObject({ reason: "locked" });
  lutimesSync(home.path("a/.lock"), 1, 1);
  using _lock = await store.lock("a");
});
