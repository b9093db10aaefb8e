import { BACKENDS } from "../../providers/backends.ts";
import { model, streamModel } from "../../providers/index.ts";
import { textBlock, toolCallsOf, userMessage } from "../../src/core/messages.ts";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const image = { type: "image", mimeType: "image/png", data: PNG };

export const weather = {
  name: "weather",
  description: "Tell the weather.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};

/** The model that a server's variables name for a protocol, or another `id` on the same backend. */
export function modelAt(server, protocol, { id, ...overrides } = {}) {
  const env = server.env(protocol);
  const name = id ? `${env.PHI_MODEL.split("/")[0]}/${id}` : env.PHI_MODEL;
  return model(name, { baseUrl: env.PHI_BASE_URL, ...overrides }, env);
}

/** Any backend's model at a server, with a dummy key. */
export function backendAt(server, name, overrides = {}, env = {}) {
  const baseUrl = name.startsWith("bedrock/") ? server.url : `${server.url}/v1`;
  return model(name, { baseUrl, apiKey: "k", ...overrides }, { AWS_REGION: "us-east-1", ...env });
}

/** A conversation kept as the loop keeps one, with no loop in between. Its fields may be changed between replies. */
export function chat(config, fields = {}) {
  const request = {
    model: config,
    sessionId: "20270102_00000000",
    system: "Be brief.",
    tools: [weather],
    messages: [userMessage("Hello")],
    ...fields,
  };
  const deltas = [];
  const notices = [];
  return Object.assign(request, {
    deltas,
    notices,
    async next(stream = {}) {
      const reply = await streamModel(request, {
        signal: new AbortController().signal,
        onDelta: (delta) => void deltas.push(delta),
        onActivity() {},
        onNotice: (message) => notices.push(message),
        ...stream,
      });
      const { api, provider, id } = request.model;
      const message = { role: "assistant", ...reply, api, provider, model: id, timestamp: 0 };
      request.messages.push(message);
      return message;
    },
    /** Answers every call of the last reply. */
    answer(content = [textBlock("Sunny")], isError = false) {
      for (const { id, name } of toolCallsOf(request.messages.at(-1))) {
        request.messages.push({ role: "toolResult", toolCallId: id, toolName: name, content, isError, timestamp: 0 });
      }
    },
    /** A reply with calls, their results, and the reply to those. */
    async roundTrip() {
      await this.next();
      this.answer();
      return this.next();
    },
    say: (text) => request.messages.push(userMessage(text)),
  });
}

export function failureOf(promise) {
  return promise.then(
    (value) => Promise.reject(new Error(`Expected a failure, and got ${JSON.stringify(value)}`)),
    (error) => error,
  );
}

/** Answers every request with `respond`, checks nothing, and notes what it was sent. Declare it with `using`. */
export function rawServer(respond, options = {}) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    ...options,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      const text = await request.text();
      requests.push({ path: pathname + search, headers: request.headers.toJSON(), body: text && JSON.parse(text) });
      return respond(requests.at(-1));
    },
  });
  return { url: server.url.origin, requests, [Symbol.dispose]: () => void server.stop(true) };
}

export function eventStream(...events) {
  const body = events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

/** Every variable that can hold a credential for a backend. */
export const KEY_VARIABLES = [
  ...new Set(Object.values(BACKENDS).flatMap((backend) => backend.keyVariables ?? [])),
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
];
