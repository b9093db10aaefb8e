import { describe, expect, test } from "bun:test";
import { httpFetch } from "../../../src/util/http.ts";
import { serveHttp } from "../../../src/fronts/serve/http.ts";
import { RunPool } from "../../../src/fronts/serve/runs.ts";
import { sdkClient } from "../../support/mcp.ts";
import { until } from "../../support/wait.ts";

/** A server whose jobs last until the test finishes them, or they are aborted. */
function heldServer({ concurrency = 8, token = undefined } = {}) {
  const jobs = [];
  const pool = new RunPool((request) => {
    const { promise, resolve } = Promise.withResolvers();
    request.signal.addEventListener("abort", () => resolve({ exitCode: 130, stopReason: "aborted", text: "" }));
    jobs.push({ ...request, finish: () => resolve({ exitCode: 0, stopReason: "stop", text: request.prompt }) });
    return promise;
  }, concurrency);
  const { url, close } = serveHttp(pool, { host: "127.0.0.1", port: 0, token });
  const post = (body, { headers = {}, ...init } = {}) =>
    httpFetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
      body: typeof body === "string" ? body : JSON.stringify({ jsonrpc: "2.0", id: 1, ...body }),
      ...init,
    });
  return { jobs, pool, url, post, started: (count) => until(() => jobs.length >= count), [Symbol.asyncDispose]: close };
}

const ping = { method: "ping" };
const runCall = (prompt) => ({ method: "tools/call", params: { name: "run", arguments: { prompt } } });

describe("requests", () => {
  test.each([
    [{}, 200],
    [{ host: "localhost:1", origin: "http://localhost:3000" }, 200],
    [{ host: "other.example" }, 403],
    [{ host: "127.0.0.1.other.example" }, 403],
    [{ origin: "https://other.example" }, 403],
    [{ origin: "null" }, 403],
  ])("headers %j get status %d", async (headers, status) => {
    await using server = heldServer();
    expect((await server.post(ping, { headers })).status).toBe(status);
  });

  test("a token is required once set", async () => {
    await using server = heldServer({ token: "open-sesame" });
    const statusWith = async (authorization) => (await server.post(ping, { headers: { authorization } })).status;
    const given = ["", "Bearer wrong", "open-sesame", "Bearer open-sesame"];
    expect(await Promise.all(given.map(statusWith))).toEqual([401, 401, 401, 200]);
  });

  test.each([
    ["0.0.0.0", "Set PHI_SERVE_TOKEN"],
    ["127.0.0.1", "it is in use"],
  ])("%s is refused, with no token and a port that is taken", async (host, expected) => {
    await using server = heldServer();
    expect(() => serveHttp(server.pool, { host, port: Number(new URL(server.url).port) })).toThrow(expected);
  });

  test("bad requests start no run", async () => {
    await using server = heldServer();
    await using client = await sdkClient(server.url);
    expect((await server.post("{nope")).status).toBe(400);
    expect((await server.post(runCall("x".repeat(5 << 20)))).status).toBe(413);
    expect(await client.run({ prompt: " " })).toMatchObject({ isError: true });
    expect((await client.run({ prompt: "go", mode: "full" })).content[0].text).toContain('"mode"');
    await expect(client.callTool({ name: "bash" })).rejects.toThrow("Unknown tool");
    expect(server.jobs).toEqual([]);
  });
});

describe("runs", () => {
  test("those past the limit wait their turn", async () => {
    await using server = heldServer({ concurrency: 2 });
    await using client = await sdkClient(server.url);
    const results = Promise.all(["a", "b", "c"].map((prompt) => client.run({ prompt })));
    await until(() => server.pool.size === 3);
    expect(server.jobs).toHaveLength(2);
    server.jobs[0].finish();
    await server.started(3);
    for (const job of server.jobs) job.finish();
    expect((await results).map(({ content }) => content[0].text)).toEqual(["a", "b", "c"]);
  });

  test("a full queue refuses more", async () => {
    await using server = heldServer({ concurrency: 1 });
    const run = () => server.pool.run({ prompt: "", signal: new AbortController().signal, onEvent() {} });
    const accepted = Promise.allSettled(Array.from({ length: 1001 }, run));
    await expect(run()).rejects.toThrow("busy");
    await server.pool.drain(AbortSignal.abort());
    await accepted;
  });

  test("a cancellation aborts that caller's run, and not another's with the same request id", async () => {
    await using server = heldServer();
    await using one = await sdkClient(server.url);
    await using two = await sdkClient(server.url);
    const cancel = new AbortController();
    one.run({ prompt: "one" }, { signal: cancel.signal }).catch(() => {});
    await server.started(1);
    const other = two.run({ prompt: "two" });
    await server.started(2);
    cancel.abort();
    await until(() => server.jobs[0].signal.aborted);
    server.jobs[1].finish();
    expect((await other).content).toEqual([{ type: "text", text: "two" }]);
  });

  test("a caller that hangs up aborts its run", async () => {
    await using server = heldServer();
    const hangUp = new AbortController();
    server.post(runCall("go"), { signal: hangUp.signal }).catch(() => {});
    await server.started(1);
    hangUp.abort();
    await until(() => server.pool.size === 0);
    expect(server.jobs[0].signal.aborted).toBe(true);
  });

  test("draining refuses new runs, and aborts at the deadline those that have not ended", async () => {
    await using server = heldServer();
    await using client = await sdkClient(server.url);
    const results = Promise.all(["quick", "slow"].map((prompt) => client.run({ prompt })));
    await server.started(2);
    const deadline = new AbortController();
    const drained = server.pool.drain(deadline.signal);
    expect((await client.run({ prompt: "late" })).content[0].text).toContain("shutting down");
    server.jobs.find(({ prompt }) => prompt === "quick").finish();
    await until(() => server.pool.size === 1);
    deadline.abort();
    expect(await drained).toBe(false);
    expect((await results).map(({ structuredContent }) => structuredContent.stopReason)).toEqual(["stop", "aborted"]);
  });
});
