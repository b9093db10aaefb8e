import { expect, test } from "bun:test";
import { call, fail, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { collector } from "../../support/otlp.ts";

const script = () => [
  fail(429, { headers: { "retry-after": "0" } }),
  call("read", { path: "private.txt" }, { usage: { input: 200, cacheRead: 700, cacheWrite: 100, output: 20 } }),
  call("read", { path: "private-missing.txt" }),
  say("A private answer"),
];
const FILES = { "private.txt": "private content" };

test("a run is one trace under the GenAI conventions, with none of its text", async () => {
  using otlp = collector();
  await using server = modelServer(script());
  using box = project(FILES, server.env());
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url,
    OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20dummy",
    OTEL_RESOURCE_ATTRIBUTES: "team=web",
    TRACEPARENT: `00-${traceId}-${spanId}-01`,
  };
  expect(await box.phi(["run", "-q", "--session", "a", "A private prompt"], { env })).toMatchObject({
    exitCode: 0,
    stderr: "",
  });

  expect(otlp.requests).toMatchObject([{ path: "/v1/traces", headers: { authorization: "Bearer dummy" } }]);
  expect(otlp.requests[0].body).not.toContain("private");
  const spans = otlp.spans();
  const run = spans.pop();
  expect(run).toMatchObject({
    name: "invoke_agent phi",
    traceId,
    parentSpanId: spanId,
    resource: { "service.name": "phi", team: "web" },
    attributes: { "gen_ai.conversation.id": "a", "gen_ai.provider.name": "anthropic", "phi.outcome": "completed" },
  });
  expect(spans.map(({ attributes, parentSpanId }) => [attributes["gen_ai.operation.name"], parentSpanId])).toEqual(
    ["chat", "execute_tool", "chat", "execute_tool", "chat"].map((operation) => [operation, run.spanId]),
  );
  expect(spans[0]).toMatchObject({
    events: [{ name: "retry" }],
    attributes: {
      "gen_ai.usage.input_tokens": 1000,
      "gen_ai.usage.cache_read.input_tokens": 700,
      "gen_ai.usage.cache_write.input_tokens": 100,
    },
  });
  expect(spans[3]).toMatchObject({
    name: "execute_tool read",
    status: { code: 2 },
    attributes: { "error.type": "tool_error" },
  });
});

test("spans are sent as protobuf when asked for", async () => {
  using otlp = collector(() => new Response(""));
  await using server = modelServer([say("Hi")]);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" };
  using box = project({}, { ...server.env(), ...env });
  expect(await box.phi(["run", "-q", "Go"])).toMatchObject({ exitCode: 0, stderr: "" });
  // A span's name is its field 5, here of 16 bytes.
  const body = expect.stringContaining("\x2a\x10invoke_agent phi");
  expect(otlp.requests).toMatchObject([{ headers: { "content-type": "application/x-protobuf" }, body }]);
});

test("text is sent when asked for", async () => {
  using otlp = collector();
  await using server = modelServer(script());
  using box = project(FILES, server.env());
  const env = {
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${otlp.url}/own`,
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
  };
  await box.phi(["run", "A private prompt"], { env });
  expect(otlp.requests[0].path).toBe("/own");
  const [chat, tool] = otlp.spans();
  expect(JSON.parse(chat.attributes["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [expect.anything(), { type: "text", content: "A private prompt" }] },
  ]);
  expect(tool.attributes["gen_ai.tool.call.result"]).toContain("private content");
});

test("a collector on this machine is not reached through a proxy", async () => {
  using otlp = collector();
  using proxy = collector();
  await using server = modelServer([say("Hi")]);
  using box = project({}, server.env());
  await box.phi(["run", "hi"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, HTTP_PROXY: proxy.url } });
  expect([otlp.requests.length, proxy.requests.length]).toEqual([1, 0]);
});

test.each([
  ["refuses", () => new Response("No", { status: 400 }), {}],
  ["never answers", () => new Promise(() => {}), { OTEL_EXPORTER_OTLP_TIMEOUT: "100" }],
  ["is to be spoken to over gRPC", undefined, { OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }],
  ["has no URL", undefined, { OTEL_EXPORTER_OTLP_ENDPOINT: "collector" }],
])("a collector that %s is a warning", async (_name, respond, more) => {
  using otlp = collector(respond);
  await using server = modelServer([say("Hi")]);
  using box = project({}, server.env());
  const run = await box.phi(["run", "-q", "hi"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, ...more } });
  expect(run).toMatchObject({
    exitCode: 0,
    stdout: "Hi\n",
    stderr: expect.stringMatching(/^warning: No trace: .*\n$/),
  });
});
