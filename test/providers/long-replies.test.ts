import { expect, test } from "bun:test";
import { once } from "node:events";
import { summarizeWithModel, usageOf } from "../../src/index.ts";
import { agentWith } from "../support/agent.ts";
import { call, closeEarly, modelServer, say, stall } from "../support/model-server/index.ts";
import { backendAt, chat, failureOf, modelAt } from "../support/providers.ts";

const CLAUDE = "anthropic/claude-sonnet-5-6";

test.concurrent.each([CLAUDE, "bedrock/global.anthropic.claude-sonnet-5-5"])(
  "%s streams a long argument while it writes it, and only because it is asked to",
  async (name) => {
    const slow = call("weather", { city: "x".repeat(2000) }, { chunkSize: 1, delayMs: 10 });
    await using server = modelServer(() => slow);
    const stop = new AbortController();
    const arrived = [];
    const ask = (label, compat) =>
      chat(backendAt(server, name, { compat })).next({
        signal: stop.signal,
        onDelta: () => void (arrived.push(label) === 5 && stop.abort()),
      });
    await Promise.allSettled([ask("buffered", { omit: ["eagerStreaming"] }), ask("eager", {})]);
    expect(new Set(arrived)).toEqual(new Set(["eager"]));
  },
);

test.concurrent.each(["anthropic-messages", "openai-completions", "openai-responses"])(
  "over %s, a ping is reported, and what the reply has used so far can be told",
  async (protocol) => {
    await using server = modelServer([stall({ pings: true, text: "word ".repeat(800) })]);
    const talk = chat(modelAt(server, protocol));
    const stop = new AbortController();
    let used;
    const onKeepAlive = () => talk.deltas.length > 0 && stop.abort();
    await failureOf(talk.next({ signal: stop.signal, onKeepAlive, onAccepted: (meter) => (used = meter) }));
    expect([used().output, used().input > 0]).toEqual([1000, true]);
  },
);

test.concurrent(
  "pings keep a reply alive for four times the idle timeout, and the dropped attempt counts",
  async () => {
    const pinging = async (_request, stream) => {
      stream.onAccepted(() => usageOf({ input: 700 }));
      using _pings = setInterval(() => stream.onKeepAlive(), 5);
      await once(stream.signal, "abort");
    };
    await using agent = agentWith([pinging], { retry: { retries: 0, idleTimeoutMs: 50 } });
    const { error, usage } = await agent.ask();
    expect([error.message, usage.input]).toEqual([expect.stringContaining("nothing but keep-alives for 200"), 700]);
  },
);

test.concurrent("dropped attempts end the run at its cost limit, and not after all its retries", async () => {
  await using server = modelServer(() => closeEarly({ text: "word ".repeat(800) }));
  const options = { retry: { retries: 10, initialDelayMs: 0 }, limits: { maxCost: 0.025 } };
  await using agent = agentWith(modelAt(server, "openai-responses"), options);
  expect([(await agent.ask()).stopReason, server.requests.length]).toEqual(["maxCost", 3]);
});

test("Gemini 4 goes on with its token, and both requests are counted", async () => {
  const usage = { input: 100, output: 50 };
  await using server = modelServer([say("One, ", { stop: "CONTINUATION", usage }), say("two.", { usage })]);
  await using agent = agentWith(modelAt(server, "google-generative-ai"));
  expect(await agent.ask()).toMatchObject({ text: "One, two.", turns: 1, usage: { input: 200, output: 100 } });
  const [first, second] = server.requests.map(({ body }) => body);
  expect(second).toEqual({ ...first, continuationToken: expect.any(String) });
  expect(first.generationConfig.maxOutputTokens).toBeGreaterThan(65_536);
});

test.each([
  ["google-generative-ai", "UNEXPECTED_TOOL_CALL"],
  ["openai-responses", "reasoning_deadline_exceeded"],
])("over %s, a reply that stops with %s is asked for again", async (protocol, stop) => {
  await using server = modelServer([say("Hm", { stop }), say("Done")]);
  await using agent = agentWith(modelAt(server, protocol));
  expect((await agent.ask()).text).toBe("Done");
});

test.each([
  [undefined, []],
  ["length", [expect.stringContaining("summary was cut off")]],
])("a summary has room to think and is not cached (stop: %s)", async (stop, notices) => {
  await using server = modelServer(({ tools }, index) => {
    if (tools.length === 0) return say("Notes", { stop });
    return index < 12 ? call("echo", { text: `${index} `.repeat(200) }) : say("Done");
  });
  const compaction = { summarize: summarizeWithModel };
  await using agent = agentWith(modelAt(server, "openai-responses"), { compaction });
  await agent.ask();
  await agent.compact().result;
  const { body, raw } = server.requests.at(-1);
  expect([body.max_output_tokens, body.prompt_cache_options]).toEqual([32_000, { mode: "explicit" }]);
  expect(raw).not.toContain("prompt_cache_breakpoint");
  expect(agent.notices()).toEqual(notices);
});
