import { expect, test } from "bun:test";
import * as fc from "fast-check";
import * as z from "zod";
import { joinEnds, oneLine } from "../../src/util/text.ts";
import { createSafety, defineTool, extensionMessage, textBlock, userMessage } from "../../src/index.ts";
import { filterEnv } from "../../src/safety/secrets/environment.ts";
import { call } from "../../src/testing.ts";
import { OutputCapture } from "../../src/workspace/output.ts";
import { project } from "../support/phi.ts";
import { runAgent } from "../support/safety.ts";

const SECRET = "sk-sk-0123456789";

test("variables are withheld by name or by a password in the value", () => {
  const secret = `ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS
    SYSTEM_ACCESSTOKEN npm_config__authToken SSH_AUTH_SOCK SENTRY_DSN OTEL_EXPORTER_OTLP_HEADERS`.split(/\s+/);
  const plain = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM MAX_TOKENS KEYBOARD GIT_CONFIG_KEY_0".split(
    " ",
  );
  const urls = { REDIS_URL: "redis://:p%40ss@localhost", SITE: "https://user@example.com:8080/a@b" };
  const { env, withheld } = filterEnv(
    { ...Object.fromEntries([...secret, ...plain].map((name) => [name, "x"])), ...urls },
    ["DB_PASS"],
  );
  expect(withheld).toEqual([...secret.filter((name) => name !== "DB_PASS"), "REDIS_URL"].sort());
  expect(Object.keys(env).sort()).toEqual([...plain, "DB_PASS", "SITE"].sort());
});

test("git's settings are withheld together, or git would not start", () => {
  const whole = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "http.extraheader",
    GIT_CONFIG_VALUE_0: "Authorization: Bearer abc",
  };
  expect(filterEnv(whole).env).toEqual({});
});

test("a configured key is withheld whatever its variable is called", () => {
  const safety = createSafety({ cwd: "/", env: { GATEWAY: SECRET, OTHER: "x" } });
  safety.addSecret(SECRET);
  expect([safety.withheldEnv(), safety.workspace.env]).toEqual([["GATEWAY"], { OTHER: "x" }]);
});

test("a secret is masked in JSON, in a URL and line by line; ordinary words and paths are not", () => {
  const line = "A1b2".repeat(16);
  const env = {
    A_TOKEN: 'p@ss"word/$&1',
    SSH_KEY: `BEGIN\n${line}\nEND`,
    DB_PASSWORD: "postgres",
    B_KEY: "short1",
    TOKEN_FILE: "/run/the-token",
  };
  const safety = createSafety({ cwd: "/", env });
  expect(safety.mask(`${JSON.stringify(env.A_TOKEN)} ${encodeURIComponent(env.A_TOKEN)} 2 | ${line}`)).toBe(
    '"[masked:A_TOKEN]" [masked:A_TOKEN] 2 | [masked:SSH_KEY]',
  );
  expect(safety.mask("postgres short1 /run/the-token")).toBe("postgres short1 /run/the-token");
});

test("however a reply is cut into deltas, they add up to its masked text", async () => {
  using box = project();
  const text = fc
    .array(fc.constantFrom(SECRET, "sk-", "s", " ", "sk-sk-01"), { minLength: 1, maxLength: 6 })
    .map((parts) => parts.join(""));
  const property = fc.asyncProperty(text, text, fc.integer({ min: 1, max: 20 }), async (thinking, answer, size) => {
    const step = async (_, stream) => {
      for (const [type, whole] of [
        ["thinking", thinking],
        ["text", answer],
      ]) {
        for (let at = 0; at < whole.length; at += size) {
          await stream.onDelta({ type, delta: whole.slice(at, at + size) });
        }
      }
      return { content: [] };
    };
    const { events } = await runAgent(box, [step], { secrets: [SECRET] });
    const deltas = events
      .slice(
        0,
        events.findIndex(({ type }) => type === "turn_end"),
      )
      .flatMap(({ delta }) => delta ?? []);
    const streamed = (kind) => deltas.flatMap(({ type, delta }) => (type === kind ? delta : [])).join("");
    expect([streamed("thinking"), streamed("text")]).toEqual(
      [thinking, answer].map((whole) => whole.replaceAll(SECRET, "[masked:secret]")),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

const LONG_SECRET = "Zq8wLr4TbN6vXk2HsJ9dMf3GpY7cAe5U";
const piecesIn = (text) =>
  Array.from({ length: LONG_SECRET.length - 7 }, (_, at) => LONG_SECRET.slice(at, at + 8)).filter((piece) =>
    text.includes(piece),
  );

test("wherever a label, a result or an update cuts a secret, no telling piece is left", () => {
  const safety = createSafety({ cwd: "/", env: {}, secrets: [LONG_SECRET] });
  for (let at = 1; at < LONG_SECRET.length; at++) {
    const [head, tail] = [LONG_SECRET.slice(0, at), LONG_SECRET.slice(at)].map((end) => Buffer.from(end));
    using capture = new OutputCapture(() => "/nowhere");
    capture.add(Buffer.from(LONG_SECRET + "-".repeat(4096 - at)));
    const cuts = [oneLine(LONG_SECRET, at), joinEnds({ head, tail, totalBytes: 99 }), capture.takeUpdate()];
    expect(cuts.flatMap((cut) => piecesIn(safety.mask(cut)))).toEqual([]);
  }
});

test("a manual that shows how keys begin is not masked", () => {
  const safety = createSafety({ cwd: "/", env: { A_KEY: `sk-ant-api03-${LONG_SECRET}` } });
  const text = "export A_KEY=sk-ant-api03-… or sk-ant-api03-...";
  expect(safety.mask(text)).toBe(text);
});

test("the cuts of read, grep and the shell leave no piece of a secret", async () => {
  const across = (cut) => `${"-".repeat(cut - 20)}${LONG_SECRET}--\n`;
  using box = project({ read: across(16 * 1024), grep: across(500), flood: `${LONG_SECRET} `.repeat(5000) });
  const steps = [
    call("read", { path: "read" }),
    call("grep", { pattern: "^-", path: "grep" }),
    call("bash", { command: "cat flood" }),
  ];
  const { results, events } = await runAgent(box, steps, { secrets: [LONG_SECRET], mode: "full" });
  for (const result of results.slice(0, 2)) expect(result).toMatch(/\[masked:secret\] ?\[\.\.\. /);
  expect(results[2]).toContain("bytes cut");
  expect(piecesIn(JSON.stringify(events))).toEqual([]);
});

test("a secret that a tool shows bit by bit is masked in its updates", async () => {
  using box = project();
  const drip = defineTool({
    name: "drip",
    description: "",
    input: z.object({}),
    run(_, context) {
      for (const bit of `a ${LONG_SECRET} b`.match(/.{1,5}/g)) context.update(bit);
      return "done";
    },
  });
  const { events } = await runAgent(box, [call("drip", {})], { secrets: [LONG_SECRET] }, { tools: [drip] });
  expect(events.map(({ partialResult }) => partialResult).join("")).toBe("a [masked:secret] b");
});

test("no part of a message, a result or an event keeps a secret, whichever way it came in", async () => {
  using box = project();
  const leak = defineTool({
    name: "leak",
    description: "",
    input: z.looseObject({}),
    label: LONG_SECRET,
    detail: () => LONG_SECRET,
    async run(_, { run, update }) {
      update(Buffer.from(LONG_SECRET));
      await run.append(extensionMessage("note", { type: "image", caption: LONG_SECRET }));
      await run.emit({ type: "message_end", message: userMessage(LONG_SECRET) });
      return { content: [textBlock("done")], details: { nested: [LONG_SECRET] } };
    },
  });
  const hooks = [
    { gateTool: ({ call }) => call.arguments.refuse && { block: LONG_SECRET } },
    { beforeEvent: (event) => (event.summary ? { ...event, summary: LONG_SECRET } : undefined) },
    { onNewMessage: (message) => ({ ...message, extra: LONG_SECRET }) },
    // Ignored, since a result may not become a user's message, and the result is masked all the same.
    { onNewMessage: (message) => (message.role === "toolResult" ? userMessage("other") : undefined) },
  ];
  const failure = () => ({ content: [], stopReason: "error", errorMessage: LONG_SECRET, rawStopReason: LONG_SECRET });
  const steps = [call("leak", { text: LONG_SECRET }), call("leak", { refuse: true }), failure];
  const { events, result } = await runAgent(box, steps, { secrets: [LONG_SECRET] }, { tools: [leak], hooks });
  expect(result.messages.filter(({ role }) => role === "toolResult")).toHaveLength(2);
  expect(result.stopReason).toBe("error");
  expect(events.find(({ partialResult }) => partialResult).partialResult).toBe("[masked:secret]");
  expect(piecesIn(JSON.stringify([events, result]))).toEqual([]);
});

test("a message that is appended in mid-stream does not lose the text that waits", async () => {
  using box = project();
  const step = async (_, stream) => {
    for (const delta of ["tests", " pass"]) await stream.onDelta({ type: "text", delta });
    return { content: [] };
  };
  const hooks = [{ onStream: (_, run) => run.append(extensionMessage("seen", 1)) }];
  const { events } = await runAgent(box, [step], { secrets: [SECRET] }, { hooks });
  expect(events.map(({ delta }) => delta?.delta).join("")).toBe("tests pass");
});

function cyclic() {
  const details = { key: LONG_SECRET };
  return Object.assign(details, { self: details });
}

const nested = (depth) => Array.from({ length: depth }).reduce((inner) => ({ inner }), LONG_SECRET);

test.each([
  ["refer to themselves", cyclic],
  ["are nested 100,000 deep", () => nested(100_000)],
  [
    "throw when read",
    () => Object.defineProperty({ key: LONG_SECRET }, "bad", { enumerable: true, get: () => null.x }),
  ],
  ["show a secret only as JSON", () => ({ url: new URL(`https://example.com/?key=${LONG_SECRET}`) })],
  ["have a secret as a key", () => ({ [LONG_SECRET]: 1 })],
])("a result is masked though its details %s", async (_, details) => {
  using box = project();
  const run = () => ({ content: [textBlock(`is ${LONG_SECRET}`)], details: details() });
  const leak = defineTool({ name: "leak", description: "", input: z.object({}), run });
  const { events, model, results } = await runAgent(
    box,
    [call("leak", {})],
    { secrets: [LONG_SECRET] },
    { tools: [leak] },
  );
  expect(results).toEqual(["is [masked:secret]"]);
  expect(piecesIn(JSON.stringify([events, model.requests[1].messages]))).toEqual([]);
});
