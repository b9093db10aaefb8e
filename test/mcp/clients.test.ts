import { describe, expect, test } from "bun:test";
import { tmpdir } from "node:os";
import { textOf } from "../../src/core/messages.ts";
import { McpClients } from "../../src/mcp/clients.ts";
import { launchedServer, pidIn, testServer } from "../support/mcp.ts";
import { scratch } from "../support/scratch.ts";
import { isRunning, until } from "../support/wait.ts";

function host(cwd = tmpdir()) {
  const notices = [];
  const seen = { changes: 0 };
  const clients = new McpClients({
    cwd,
    env: { PATH: process.env.PATH, BASE: "base" },
    onToolsChanged: () => seen.changes++,
    onNotice: ({ message }) => notices.push(message),
  });
  const tool = (name) => clients.tools().find((each) => each.name === name);
  return Object.assign(clients, {
    notices,
    seen,
    tool,
    names: () => clients.tools().map(({ name }) => name),
    call: (name, input = {}, context = {}) =>
      tool(name).run(input, { signal: new AbortController().signal, update() {}, ...context }),
    [Symbol.asyncDispose]: () => clients.dispose(),
  });
}

const failure = (promise) =>
  promise.then(
    () => "no failure",
    (error) => error.message,
  );

describe("tools", () => {
  test("every page is listed", async () => {
    await using mcp = host();
    const tools = Array.from({ length: 101 }, (_, i) => `t${i}`);
    await mcp.attach({ name: "s", ...testServer({ tools, pageSize: 50 }) });
    expect(mcp.list()).toEqual([
      { name: "s", transport: "stdio", state: "connected", tools: tools.map((t) => `s__${t}`) },
    ]);
  });

  test("names are valid, unique and the same in any order, and servers get their own back", async () => {
    const own = ["search", "a.b", "a/b", `${"x".repeat(89)}1`, `${"x".repeat(89)}2`];
    const [one, two] = ["one", "two"].map((name) => ({ name, ...testServer({ tools: own, label: name }) }));
    await using first = host();
    await using second = host();
    await Promise.all([first.attach(one), second.attach(two)]);
    await Promise.all([first.attach(two), second.attach(one)]);

    expect(first.names()).toEqual(second.names());
    expect(new Set(first.names()).size).toBe(10);
    for (const name of first.names()) expect(name).toMatch(/^[\w-]{1,64}$/);
    const answers = await Promise.all(first.names().map(async (name) => textOf(await first.call(name))));
    expect(answers).toEqual(["one", "two"].flatMap((server) => own.map((name) => `${server} ${name}`)));
  });

  test("a flawed tool costs at most itself", async () => {
    await using mcp = host();
    const deep = JSON.parse(`${'{"not":'.repeat(100)}{}${"}".repeat(100)}`);
    const tools = [
      { name: "untyped_output", inputSchema: { type: "object" }, outputSchema: { properties: { a: true } } },
      { name: "no_input", description: null },
      { name: "array_input", inputSchema: { type: "array" } },
      { name: "deep", inputSchema: deep },
    ];
    await mcp.attach({ name: "s", ...testServer({ tools }) });
    expect(mcp.names()).toEqual(["s__untyped_output", "s__no_input"]);
    expect(mcp.tool("s__no_input").parameters).toEqual({ type: "object" });
    expect(textOf(await mcp.call("s__untyped_output"))).toBe("called untyped_output");
    expect(mcp.notices).toEqual([expect.stringContaining("array_input"), expect.stringContaining("deep")]);
  });

  test("hints decide what is read-only and what is destructive", async () => {
    await using mcp = host();
    const tools = ["look", { name: "plain" }, { name: "drop", annotations: { destructiveHint: true } }];
    await mcp.attach({ name: "s", ...testServer({ tools }) });
    expect(mcp.tools().map((tool) => [tool.readOnly, tool.access({}).destructive])).toEqual([
      [true, false],
      [false, false],
      [false, true],
    ]);
  });

  test("a list that a call changes is current when the call returns", async () => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: ["grow"] }) });
    await mcp.call("s__grow");
    expect(mcp.names()).toEqual(["s__grow", "s__grown"]);
    expect(mcp.seen.changes).toBe(2);
  });
});

describe("calls", () => {
  test("text, images and isError carry over, and other content becomes text", async () => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: ["reply"] }) });
    const png = { type: "image", data: "AAAA", mimeType: "image/png" };
    const content = [
      png,
      { ...png, mimeType: "image/svg+xml" },
      { type: "resource", resource: { uri: "a://b", text: "inside" } },
      { type: "resource_link", uri: "a://c", name: "c" },
      { type: "hologram" },
    ];
    const result = await mcp.call("s__reply", { content, isError: true });
    expect(result).toMatchObject({ isError: true, content: expect.arrayContaining([png]) });
    expect(textOf(result, "|")).toBe(
      '[3 B of image/svg+xml, not shown]|[Resource a://b]\ninside|[Resource a://c] c|{"type":"hologram"}',
    );
    expect(textOf(await mcp.call("s__reply", { structuredContent: { n: 1 } }))).toBe('{"n":1}');
    expect(await failure(mcp.call("s__reply", { content: 7 }))).toStartWith(
      "MCP server s sent a malformed answer: content",
    );
  });

  test("progress keeps a call alive past its timeout, and silence does not", async () => {
    await using mcp = host();
    await mcp.attach({ name: "s", timeoutMs: 1500, ...testServer({ tools: ["slow", "hang"] }) });
    const updates = [];
    const silent = failure(mcp.call("s__hang"));
    const result = await mcp.call("s__slow", { steps: 40, everyMs: 50 }, { update: (text) => updates.push(text) });
    expect([textOf(result), updates[0]]).toEqual(["finished", "1 of 40\n"]);
    expect(await silent).toBe("MCP server s was silent for 1.5s; raise its timeoutMs if it needs longer.");
  });

  test("an abort cancels the call in flight, and none that was answered", async () => {
    using dir = scratch({ log: "" });
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: ["echo", "hang"], log: dir.path("log") }) });
    const run = new AbortController();
    await mcp.call("s__echo", {}, { signal: run.signal });
    const hung = failure(mcp.call("s__hang", {}, { signal: run.signal }));
    await until(() => dir.read("log").includes('"hang"'));
    run.abort(new Error("enough"));
    expect(await hung).toBe("enough");
    await mcp.dispose();
    const messages = Bun.JSONL.parse(dir.read("log"));
    const cancelled = messages.filter(({ method }) => method === "notifications/cancelled");
    expect(cancelled.map(({ params }) => params.requestId)).toEqual([
      messages.find((m) => m.params?.name === "hang").id,
    ]);
  });

  test("a server gets the host's environment, its own, and nothing else", async () => {
    using dir = scratch({ "sub/file": "" });
    await using mcp = host(dir.dir);
    await mcp.attach({ name: "s", env: { OWN: "own" }, cwd: "sub", ...testServer({ tools: ["env"] }) });
    const seen = JSON.parse(textOf(await mcp.call("s__env")));
    expect(seen).toMatchObject({ BASE: "base", OWN: "own", cwd: dir.path("sub") });
    expect(seen.HOME).toBeUndefined();
  });
});

describe("bad servers", () => {
  const shell = (script) => ({ command: "sh", args: ["-c", script] });

  test.each([
    [{ command: "no-such-program" }, "cannot start no-such-program: no such file or folder."],
    [{ command: "npx -y thing" }, "arguments belong in args"],
    [{ command: "sh", cwd: "/no/such/place" }, "there is no folder /no/such/place"],
    [shell("echo 'no token given' >&2; exit 4"), "exited with code 4. It wrote: no token given"],
    [{ ...shell("echo 'Usage: thing'; sleep 60"), startupTimeoutMs: 300 }, "did not start within 300ms"],
    [shell("yes rubbish"), "it keeps printing text on stdout"],
    [shell("exec >&-; sleep 60"), "closed its output"],
    [{ url: "localhost:80" }, "needs a url that starts with http"],
  ])("one that cannot start is a named error: %#", async (config, expected) => {
    await using mcp = host();
    const message = await failure(mcp.attach({ name: "bad", ...config }));
    expect(message).toStartWith("MCP server bad ");
    expect(message).toContain(expected);
    expect([mcp.list(), mcp.tools()]).toEqual([[], []]);
  });

  test("a banner on stdout does no harm", async () => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ banner: "Listening on stdio\r\n{}" }) });
    expect(textOf(await mcp.call("s__echo"))).toBe("called echo");
  });

  test.each([
    ["die", "MCP server s exited with code 3. It wrote: fatal: out of cheese"],
    ["flood", "MCP server s was stopped: a message is larger than 32 MiB."],
  ])("one that breaks in a call fails that call, and is started again once: %s", async (name, message) => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: [name, "echo"] }) });
    const first = await failure(mcp.call(`s__${name}`));
    expect(first).toStartWith(`${message}\nIt is started again`);
    expect(textOf(await mcp.call("s__echo"))).toBe("called echo");

    expect(await failure(mcp.call(`s__${name}`))).toBe(message);
    expect(await failure(mcp.call("s__echo"))).toBe(message);
    expect(mcp.notices).toEqual([first, message]);
    expect(mcp.list()).toMatchObject([{ state: "failed", error: message }]);
  });

  test.each(["same", "fresh-N"])("a list that never ends gives its tools once, and a warning: %s", async (endless) => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: ["a", "b"], endless }) });
    expect(mcp.names()).toEqual(["s__a", "s__b"]);
    expect(mcp.notices).toEqual([expect.stringContaining("never ends its list of tools")]);
  });
});

describe("a result has all that the model needs to go on", () => {
  const text = (value) => [{ type: "text", text: value }];
  test.each([
    [{ content: text("2 issues"), structuredContent: { next: 2 } }, '2 issues\n{"next":2}'],
    [{ content: text("page 1"), _meta: { nextCursor: "abc", trace: "x" } }, 'page 1\n{"nextCursor":"abc"}'],
    [{ content: text('{ "b": 2, "a": 1 }'), structuredContent: { a: 1, b: 2 } }, '{ "b": 2, "a": 1 }'],
    [{ content: text("plain"), structuredContent: { result: "plain" } }, "plain"],
  ])("%j", async (result, expected) => {
    await using mcp = host();
    await mcp.attach({ name: "s", ...testServer({ tools: ["reply"] }) });
    expect(textOf(await mcp.call("s__reply", result), "\n")).toBe(expected);
  });
});

describe("attach and detach", () => {
  test("detach fails calls in flight, ends a stubborn grandchild and frees the name", async () => {
    using dir = scratch();
    await using mcp = host();
    await mcp.attach({ name: "s", ...launchedServer({ tools: ["hang"], stubborn: true, pidFile: dir.path("pid") }) });
    expect(await failure(mcp.attach({ name: "s", ...testServer() }))).toContain("already attached");
    const hung = failure(mcp.call("s__hang"));
    await Promise.all([mcp.detach("s"), mcp.detach("unknown")]);
    expect(await hung).toBe("MCP server s was detached.");
    const pid = await pidIn(dir.path("pid"));
    await until(() => !isRunning(pid));
    await mcp.attach({ name: "s", ...testServer() });
    expect([mcp.names(), mcp.notices]).toEqual([["s__echo"], []]);
  });

  test.each(["abort", "dispose"])("%s ends a server that is still starting", async (how) => {
    using dir = scratch();
    await using mcp = host();
    const run = new AbortController();
    const config = { name: "s", ...testServer({ waitFor: [dir.path("never")], pidFile: dir.path("pid") }) };
    const attaching = failure(mcp.attach(config, run.signal));
    const pid = await pidIn(dir.path("pid"));
    expect(mcp.list()).toMatchObject([{ state: "connecting" }]);
    await (how === "abort" ? run.abort(new Error("enough")) : mcp.dispose());
    expect(await attaching).toBe(how === "abort" ? "enough" : "MCP server s was detached.");
    expect(isRunning(pid)).toBe(false);
  });
});

describe("over HTTP", () => {
  /** `onCall` may give the response to a tool call. Sessions are valid until `sessions` is cleared. */
  function httpServer(onCall = (_answer) => undefined) {
    const sessions = new Set();
    const server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request) {
        const session = request.headers.get("mcp-session-id");
        if (request.headers.get("x-key") !== "right") return new Response("no", { status: 401 });
        if (request.method === "DELETE") sessions.delete(session);
        if (request.method !== "POST") return new Response(null, { status: 405 });
        const { id, method, params } = await request.json();
        const answer = (result, headers?) => Response.json({ jsonrpc: "2.0", id, result }, { headers });
        if (method === "initialize") {
          const fresh = crypto.randomUUID();
          sessions.add(fresh);
          const serverInfo = { name: "test", version: "1" };
          return answer({ ...params, capabilities: { tools: {} }, serverInfo }, { "mcp-session-id": fresh });
        }
        if (!sessions.has(session)) return new Response("unknown session", { status: 404 });
        if (id === undefined) return new Response(null, { status: 202 });
        if (method === "tools/list") return answer({ tools: [{ name: "echo" }] });
        return onCall(answer) ?? answer({ content: [{ type: "text", text: "answered" }] });
      },
    });
    const config = { name: "web", url: `${server.url}mcp?key=hidden`, headers: { "x-key": "right" } };
    return { config, sessions, origin: server.url.origin, [Symbol.asyncDispose]: () => server.stop(true) };
  }

  test("headers are sent, a forgotten session is replaced once, and the last one is ended", async () => {
    await using web = httpServer();
    await using mcp = host();
    await mcp.attach(web.config);
    web.sessions.clear();
    const results = await Promise.all([1, 2, 3].map(() => mcp.call("web__echo")));
    expect(results.map((result) => textOf(result))).toEqual(["answered", "answered", "answered"]);
    expect(web.sessions.size).toBe(1);
    await mcp.detach("web");
    expect(web.sessions.size).toBe(0);
  });

  test("a wrong credential and a closed port are named, without the URL's query", async () => {
    await using mcp = host();
    const web = httpServer();
    expect(await failure(mcp.attach({ ...web.config, headers: {} }))).toBe(
      "MCP server web answered with HTTP 401: check the credential in its headers.",
    );
    await web[Symbol.asyncDispose]();
    const message = await failure(mcp.attach(web.config));
    expect(message).toStartWith(`MCP server web cannot be reached at ${web.origin}: `);
    expect(message).not.toContain("hidden");
  });

  test.each([undefined, "sse"])("the older SSE transport works with type %s, and after a hang-up", async (type) => {
    let stream;
    const send = (text) => stream.enqueue(`${text}\n\n`);
    await using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request) {
        if (request.headers.get("x-key") !== "right") return new Response("no", { status: 401 });
        if (request.method === "GET") {
          return events(
            new ReadableStream({ start: (opened) => ((stream = opened), send("event: endpoint\ndata: /messages")) }),
          );
        }
        if (!request.url.endsWith("/messages")) return new Response(null, { status: 405 });
        const { id, method, params } = await request.json();
        const result = {
          initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "old", version: "1" } },
          "tools/list": { tools: [{ name: "echo" }] },
          "tools/call": { content: [{ type: "text", text: "answered" }] },
        }[method];
        if (params?.arguments?.hangUp) stream.close();
        else if (result) send(`data: ${JSON.stringify({ jsonrpc: "2.0", id, result })}`);
        return new Response(null, { status: 202 });
      },
    });
    await using mcp = host();
    await mcp.attach({ name: "old", type, url: `${server.url}sse`, headers: { "x-key": "right" } });
    expect(await failure(mcp.call("old__echo", { hangUp: true }))).toContain("closed its event stream");
    expect(textOf(await mcp.call("old__echo"))).toBe("answered");
  });

  const events = (body) => new Response(body, { headers: { "content-type": "text/event-stream" } });
  test.each([
    ["hung up before answering", () => events(": working\n\n")],
    ["larger than 32 MiB", () => events(`data: ${"x".repeat(33 << 20)}`)],
    ["larger than 32 MiB", (answer) => answer({ padding: "x".repeat(33 << 20) })],
    ["text/html", () => new Response("<p>", { headers: { "content-type": "text/html" } })],
  ])("a call whose answer cannot come fails at once: %s", async (expected, onCall) => {
    await using web = httpServer(onCall);
    await using mcp = host();
    await mcp.attach(web.config);
    expect(await failure(mcp.call("web__echo"))).toContain(expected);
  });
});
