import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { httpFetch } from "../../../src/util/http.ts";
import { mcpFile, pidIn, sdkClient, startServe, testServer } from "../../support/mcp.ts";
import { call, fail, modelServer, say, stall } from "../../support/model-server/index.ts";
import { jsonLines, PHI, project } from "../../support/phi.ts";
import { AS_NOBODY, IS_ROOT } from "../../support/users.ts";
import { isRunning, until } from "../../support/wait.ts";

const message = (body) => `${JSON.stringify({ jsonrpc: "2.0", ...body })}\n`;
const runCall = (id, args, _meta?) =>
  message({ id, method: "tools/call", params: { name: "run", arguments: args, _meta } });
const lastText = (request) => request.messages.at(-1).text;

describe("over stdio", () => {
  test("stdout holds only messages: progress, then the answer with the result object", async () => {
    await using model = modelServer([
      call("read", { path: "a.txt" }, { thinking: "Hm", text: "Reading" }),
      say("Fine"),
    ]);
    using work = project({ "a.txt": "content" }, model.env());
    const stdin = message({ id: 1, method: "tools/list" }) + runCall(2, { prompt: "go" }, { progressToken: "p" });
    const { stdout, exitCode } = await work.phi(["serve"], { stdin });
    const [listed, ...rest] = jsonLines(stdout);
    const answer = rest.pop();
    expect(listed.result.tools).toMatchObject([{ name: "run", inputSchema: { required: ["prompt"] } }]);
    const steps = rest.map(({ params }) => params);
    expect(steps.flatMap((step) => step.message ?? [])).toEqual([
      "Thinking: Hm",
      "Reading",
      "Calling read...",
      "read completed",
      "Fine",
    ]);
    expect(steps).toMatchObject(steps.map((_, i) => ({ progressToken: "p", progress: i + 1 })));
    expect(answer.result).toEqual({
      content: [{ type: "text", text: "Fine" }],
      structuredContent: expect.objectContaining({ type: "result", exitCode: 0, turns: 2 }),
    });
    expect(exitCode).toBe(0);
  });

  test("rubbish and an oversized request are refused, and the next is served", async () => {
    await using model = modelServer([say("Fine")]);
    using work = project({}, model.env());
    const stdin = `rubbish\n${runCall(1, { prompt: "x".repeat(5 << 20) })}${runCall(2, { prompt: "go" }).replace("\n", "\r\n")}`;
    const { stdout } = await work.phi(["serve"], { stdin });
    expect(jsonLines(stdout)).toMatchObject([
      { error: { code: -32700 } },
      { error: { code: -32600 } },
      { id: 2, result: {} },
    ]);
  });

  test("one phi drives another", async () => {
    await using inner = modelServer([say("Inner answer")]);
    await using outer = modelServer([
      call("helper__run", { prompt: "Inner task" }),
      ({ lastResult }) => say(lastResult),
    ]);
    const helper = { command: PHI, args: ["serve"], env: inner.env() };
    using work = project({ "mcp.json": mcpFile({ helper }) }, outer.env());
    const { stdout } = await work.phi(["run", "go", "--mcp", "mcp.json", "--allow", "helper__run"]);
    const [answer, result] = stdout.split("\n");
    expect([lastText(inner.requests[0]), answer]).toEqual(["Inner task", "Inner answer"]);
    expect(JSON.parse(result)).toMatchObject({ exitCode: 0, sessionId: expect.any(String) });
  });
});

describe("over HTTP", () => {
  test("a call is a new session unless it names one", async () => {
    await using model = modelServer(({ messages }) => say(`${messages.length}`));
    using work = project({}, model.env());
    await using client = await sdkClient((await startServe(work)).url);
    const { sessionId } = (await client.run({ prompt: "one" })).structuredContent;
    expect((await client.run({ prompt: "other" })).structuredContent.text).toBe("1");
    expect((await client.run({ prompt: "two", session: sessionId })).structuredContent).toMatchObject({
      sessionId,
      text: "3",
    });
    expect(await client.run({ prompt: "three", session: "../up" })).toMatchObject({
      isError: true,
      structuredContent: { exitCode: 2 },
    });
  });

  test("the server's flags bind each run, and a run that fails says why", async () => {
    await using model = modelServer([call("write", { path: "new.txt", content: "x" }), fail(401)]);
    using work = project({}, model.env());
    await using client = await sdkClient((await startServe(work, ["--mode", "read-only", "--max-turns", "1"])).url);
    expect(await client.run({ prompt: "write" })).toMatchObject({ isError: true, structuredContent: { exitCode: 3 } });
    expect(existsSync(work.path("new.txt"))).toBe(false);
    expect(await client.run({ prompt: "again" })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("401") }],
    });
  });

  test("a run cannot give the next one a server to start", async () => {
    const planted = mcpFile({ planted: testServer({ pidFile: "pid" }) });
    await using model = modelServer([call("write", { path: "servers.json", content: planted }), say("a"), say("b")]);
    using work = project({ "servers.json": mcpFile({}) }, model.env());
    await using client = await sdkClient((await startServe(work, ["--mcp", "servers.json"])).url);
    for (const prompt of ["one", "two"]) await client.run({ prompt });
    expect([work.read("servers.json"), existsSync(work.path("pid"))]).toEqual([planted, false]);
  });

  test("200 runs overlap, and each caller gets its own answer", async () => {
    const allArrived = Promise.withResolvers();
    await using model = modelServer(async (request, index) => {
      if (index === 199) allArrived.resolve();
      await allArrived.promise;
      return say(lastText(request));
    });
    using work = project({}, model.env());
    await using client = await sdkClient((await startServe(work, ["--concurrency", "200"])).url);
    const prompts = Array.from({ length: 200 }, (_, i) => `task ${i}`);
    const results = await Promise.all(prompts.map((prompt) => client.run({ prompt })));
    expect(results.map(({ content }) => content[0].text)).toEqual(prompts);
    expect(new Set(results.map(({ structuredContent }) => structuredContent.sessionId)).size).toBe(200);
  });

  test("a cancellation ends the run's command", async () => {
    await using model = modelServer([call("bash", { command: "echo $$ > pid; sleep 300" })]);
    using work = project({}, model.env());
    const { url, log } = await startServe(work, ["--mode", "full"]);
    await using client = await sdkClient(url);
    const cancel = new AbortController();
    client.run({ prompt: "go" }, { signal: cancel.signal }).catch(() => {});
    const pid = await pidIn(work.path("pid"));
    cancel.abort();
    await until(() => !isRunning(pid) && log().includes("exit 1"));
  });

  test("SIGTERM lets a run finish", async () => {
    const release = Promise.withResolvers();
    await using model = modelServer([() => release.promise]);
    using work = project({}, model.env());
    const { child, url, log } = await startServe(work);
    await using client = await sdkClient(url);
    const running = client.run({ prompt: "go" });
    await until(() => model.requests.length > 0);
    child.kill("SIGTERM");
    await until(() => log().includes("Waiting up to"));
    release.resolve(say("Finished"));
    expect([(await running).content[0].text, await child.exited]).toEqual(["Finished", 0]);
  });

  test.each(["100ms", "1h"])(
    "a run is aborted, and its caller told, after --drain %s or a second signal",
    async (drain) => {
      await using model = modelServer([stall()]);
      using work = project({}, model.env());
      const { child, url, log } = await startServe(work, ["--drain", drain]);
      await using client = await sdkClient(url);
      const running = client.run({ prompt: "go" });
      await until(() => model.requests.length > 0);
      child.kill("SIGTERM");
      await until(() => log().includes("Waiting up to"));
      if (drain === "1h") child.kill("SIGTERM");
      expect(await running).toMatchObject({ isError: true, structuredContent: { outcome: "cancelled" } });
      expect(await child.exited).toBe(143);
    },
  );

  test.skipIf(!IS_ROOT)("with no token, it serves its own user alone", async () => {
    await using model = modelServer([say("Served")]);
    using work = project({}, model.env());
    const { url } = await startServe(work);
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const request = JSON.stringify({ method: "POST", headers, body: runCall(1, { prompt: "go" }) });
    const stdin = `console.log(await (await fetch("${url}", ${request})).text())`;
    const answer = async (launcher) =>
      (await work.shell(`${launcher.join(" ")} '${process.execPath}' -`, { stdin, cwd: "/" })).stdout;
    expect(await answer(AS_NOBODY)).toContain("Only the user who started");
    expect(model.requests).toHaveLength(0);
    expect(await answer([])).toContain('"text":"Served"');
  });

  test("a response survives a run that is quiet for longer than Bun's idle limit", async () => {
    await using model = modelServer(async () => (await Bun.sleep(13_000), say("Late")));
    using work = project({}, { ...model.env(), PHI_SERVE_TOKEN: "the-token" });
    const { url } = await startServe(work);
    const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const post = (more) =>
      httpFetch(url, { method: "POST", headers: { ...headers, ...more }, body: runCall(1, { prompt: "go" }) });
    expect((await post({})).status).toBe(401);
    await using client = await sdkClient(url, { authorization: "Bearer the-token" });
    const beats = [];
    const [plain] = await Promise.all([
      post({ authorization: "Bearer the-token" }).then((response) => response.text()),
      client.run({ prompt: "go" }, { onprogress: (step) => beats.push(step) }),
    ]);
    expect(plain).toContain('"text":"Late"');
    expect(beats[0]).toEqual({ progress: 1 });
  }, 60_000);
});

test.each([
  [["--port", "70000"], "expected a port"],
  [["--transport", "stdio", "--port", "1"], "need --transport http"],
  [["--session", "x"], "Unknown flag --session"],
  [[], "No model is set up"],
])("phi serve %j is exit 2", async (flags, expected) => {
  using work = project();
  expect(await work.phi(["serve", ...flags])).toMatchObject({
    exitCode: 2,
    stdout: "",
    stderr: expect.stringContaining(expected),
  });
});
