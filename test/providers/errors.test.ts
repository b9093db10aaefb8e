import { expect, test } from "bun:test";
import { model } from "../../providers/index.ts";
import { chat, eventStream, failureOf, rawServer } from "../support/providers.ts";

const ask = (baseUrl, backend = "local") => failureOf(chat(model(`${backend}/m`, { baseUrl, apiKey: "k" }, {})).next());

async function classify(response, backend?) {
  using server = rawServer(() => response);
  return await ask(server.url, backend);
}
const answer = (status, error, headers?) => Response.json({ error }, { status, headers });

test.each([
  "prompt is too long: 213462 tokens > 200000 maximum",
  "Your input exceeds the context window of this model",
  "This endpoint's maximum context length is 8192 tokens",
  "The input token count (1196265) exceeds the maximum number of tokens allowed",
  "Input is too long for requested model.",
  "This model's maximum prompt length is 131072",
  "Please reduce the length of the messages or completion",
  "The input (9000 tokens) is longer than the model's context length (8192 tokens)",
  "Range of input length should be [1, 30720]",
  "invalid params, context window exceeds limit",
  "Your request exceeded model token limit: 262144",
  "the request exceeds the available context size, try increasing it",
  "tokens to keep from the initial prompt is greater than the context length",
])("overflow: %s", async (message) => {
  expect(await classify(answer(400, { message }))).toMatchObject({ kind: "overflow", retryable: false });
});

test.each([
  ["a 413", answer(413, "big"), { kind: "overflow" }],
  ["a 429 that speaks of tokens", answer(429, { message: "prompt is too long for now" }), { kind: "rate_limit" }],
  [
    "spent quota",
    answer(429, { code: "insufficient_quota" }, { "x-should-retry": "true" }),
    { kind: "quota", retryable: false },
  ],
  ["Z.ai's spent plan", answer(429, { code: "1308", message: "Limit reached" }), { kind: "quota" }],
  ["a daily quota", answer(429, { details: [{ violations: [{ quotaId: "RequestsPerDay" }] }] }), { kind: "quota" }],
  ["Z.ai's empty balance", answer(429, { code: "1113", message: "Please recharge" }), { kind: "quota" }],
  ["Moonshot's", answer(429, { type: "exceeded_current_quota_error", message: "Suspended" }), { kind: "quota" }],
  ["Gemini's", answer(429, { message: "Your prepayment credits are depleted." }), { kind: "quota" }],
  ["Anthropic's usage limit", answer(400, "You have reached your specified API usage limits."), { kind: "quota" }],
  [
    "a request above a minute's allowance",
    answer(429, "Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 45000."),
    { kind: "quota", retryable: false },
  ],
  ["xAI's bad key", answer(400, "Incorrect API key provided: xa***."), { kind: "auth" }],
  [
    "a wait in words, in a stream",
    eventStream({ error: { code: "rate_limit_exceeded", message: "Please try again in 1m1.5s." } }),
    { kind: "rate_limit", retryAfterMs: 61_500 },
  ],
  ["a 402", answer(402, "Pay"), { kind: "quota" }],
  ["Google's bad key", answer(400, { details: [{ reason: "API_KEY_INVALID" }] }), { kind: "auth" }],
  ["Retry-After", answer(429, "Wait", { "retry-after": "86400" }), { retryAfterMs: 86_400_000 }],
  ["Retry-After in the past", answer(429, "Wait", { "retry-after": new Date(0).toUTCString() }), { retryAfterMs: 0 }],
  ["retry-after-ms", answer(429, "Wait", { "retry-after": "2", "retry-after-ms": "1500" }), { retryAfterMs: 1500 }],
  ["Google's delay", answer(429, { details: [{ retryDelay: "45.8s" }] }), { kind: "rate_limit", retryAfterMs: 45_800 }],
  ["no advice", answer(503, "Busy"), { kind: "server", retryAfterMs: undefined }],
  ["x-should-retry", answer(500, "No", { "x-should-retry": "false" }), { kind: "server", retryable: false }],
  [
    "a bad call by the model",
    eventStream({ error: { type: "invalid_request_error", code: "tool_use_failed" } }),
    { retryable: true },
  ],
  ["a bad request in a stream", eventStream({ error: { code: 400, message: "No" } }), { kind: "invalid_request" }],
  ["an error as a 200", answer(200, { code: 401, message: "No" }), { kind: "auth" }],
  ["an event that is not JSON", eventStream("{oops"), { kind: "broken_stream", retryable: true }],
  ["an event of the wrong shape", eventStream("null"), { kind: "broken_stream" }],
])("%s", async (_, response, expected) => {
  expect(await classify(response)).toMatchObject(expected);
});

test("Cerebras reports an overflow with no words", async () => {
  expect(await classify(new Response("", { status: 400 }), "cerebras")).toMatchObject({ kind: "overflow" });
});

test("a proxy's page becomes one short, harmless line", async () => {
  const page = `<html>\n\u001b[31mBad gateway\n${"x".repeat(1_000_000)}`;
  const { kind, message } = await classify(new Response(page, { status: 502 }));
  expect(kind).toBe("server");
  expect(message).toStartWith("local answered 502: <html> Bad gateway");
  expect(message.length).toBeLessThan(1100);
});

test.each(["local", "bedrock"])("a web page in place of a stream is not retried (%s)", async (backend) => {
  const page = new Response("<!doctype html>\n<title>Chat</title>", { headers: { "content-type": "text/html" } });
  expect(await classify(page, backend)).toMatchObject({
    retryable: false,
    message: expect.stringContaining("is not an"),
  });
});

test("an event with no end is refused", async () => {
  const endless = new Response(async function* () {
    yield "data: ";
    for (let mebibytes = 0; mebibytes < 70; mebibytes++) yield Buffer.alloc(2 ** 20, "x");
  });
  expect(await classify(endless)).toMatchObject({ retryable: false, message: expect.stringContaining("64 MiB") });
});

test("a redirect is not followed, so the key stays with its backend", async () => {
  using elsewhere = rawServer(() => eventStream());
  const error = await classify(Response.redirect(elsewhere.url, 307), "anthropic");
  expect(error.message).toContain(`redirects to ${elsewhere.url}`);
  expect(elsewhere.requests).toEqual([]);
});

test("a host that is slow to begin its first reply is waited for", async () => {
  using server = rawServer(() => Bun.sleep(1500).then(() => answer(400, { message: "Late but here" })));
  expect((await ask(server.url)).message).toContain("Late but here");
});

test("a closed port is unreachable", async () => {
  const server = rawServer(() => eventStream());
  server[Symbol.dispose]();
  expect(await ask(server.url)).toMatchObject({ kind: "unreachable", message: expect.stringContaining(server.url) });
});
