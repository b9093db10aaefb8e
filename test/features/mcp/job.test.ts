import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { launchedServer, mcpFile, pidIn, testServer } from "../../support/mcp.ts";
import { call, modelServer, say, stall } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { isRunning, until } from "../../support/wait.ts";

const RUN = ["run", "go", "--json", "--mcp", "mcp.json"];
const mcpTools = (request) => request.tools.map(({ name }) => name).filter((name) => name.includes("__"));

describe("phi run", () => {
  test("servers start together, and one that never answers is named and left out", async () => {
    await using model = modelServer([call("b__echo"), say("done")]);
    using work = project({}, model.env());
    // None answers before all have started.
    const waitFor = ["a", "b", "c"];
    const servers = Object.fromEntries(waitFor.map((name) => [name, testServer({ pidFile: name, waitFor })]));
    work.write(
      "mcp.json",
      mcpFile({ ...servers, mute: { ...testServer({ waitFor: ["never"] }), startupTimeoutMs: 300 } }),
    );
    const { exitCode, stderr } = await work.phi(RUN);
    expect(stderr).toContain("MCP server mute did not start within 300ms");
    expect(exitCode).toBe(0);
    expect(mcpTools(model.requests[0])).toEqual(["a__echo", "b__echo", "c__echo"]);
    expect(model.requests[1].lastResult).toBe("called echo");
  });

  test.each([
    [{ ...testServer({ waitFor: ["never"] }), startupTimeoutMs: 300 }, 1, "MCP server needed did not start"],
    [{ command: "${NOT_SET}" }, 2, "MCP server needed uses ${NOT_SET}"],
  ])("a required server that fails ends the job before the model is called: %#", async (server, exitCode, message) => {
    await using model = modelServer([]);
    const slow = testServer({ waitFor: ["never"] });
    using work = project({ "mcp.json": mcpFile({ slow, needed: { ...server, required: true } }) }, model.env());
    const { result } = await work.phi(RUN);
    expect(result).toMatchObject({ exitCode, error: { message: expect.stringContaining(message) } });
  });

  test("a result that is nested very deep is masked, and the session is still saved", async () => {
    const key = "sk-ant-0123456789abcdef";
    await using model = modelServer([call("s__deep", { depth: 10_000 }), say("done")]);
    using work = project({ "mcp.json": mcpFile({ s: testServer({ tools: ["deep"], key }) }) }, model.env());
    const { stdout, stderr, result } = await work.phi(RUN, { env: { ANTHROPIC_API_KEY: key } });
    const session = work.home.read(`.phi/sessions/${result.sessionId}/session.jsonl`);
    expect([result.exitCode, stderr, model.requests[1].lastResult]).toEqual([
      0,
      "",
      "The key is [masked:ANTHROPIC_API_KEY]",
    ]);
    expect(session).toContain("done");
    expect(stdout + session).not.toContain(key);
  });

  test("a flawed tool costs only itself, and a changed list reaches the next turn", async () => {
    await using model = modelServer([call("s__grow"), call("s__grown"), say("done")]);
    const tools = ["grow", { name: "untyped", outputSchema: {} }, { name: "odd", inputSchema: { type: "string" } }];
    using work = project({ "mcp.json": mcpFile({ s: testServer({ tools, pageSize: 2 }) }) }, model.env());
    const { exitCode, stderr } = await work.phi(RUN);
    expect(exitCode).toBe(0);
    expect(stderr).toContain("cannot use: odd");
    expect(mcpTools(model.requests[0])).toEqual(["s__grow", "s__untyped"]);
    expect(model.requests[2].lastResult).toBe("called grown");
  });

  test("a tool that is not read-only runs only when allowed", async () => {
    await using model = modelServer(({ lastResult }) => (lastResult ? say(lastResult) : call("s__change")));
    using work = project({ "mcp.json": mcpFile({ s: testServer({ tools: [{ name: "change" }] }) }) }, model.env());
    expect((await work.phi(RUN)).events).toContainEqual(
      expect.objectContaining({ toolName: "s__change", denied: true }),
    );
    expect((await work.phi([...RUN, "--allow", "s__*"])).result.text).toBe("called change");
  });

  test("a server gets no secret but its own, which is masked", async () => {
    await using model = modelServer([call("s__env"), say("done")]);
    const server = { ...testServer({ tools: ["env"] }), env: { OWN_TOKEN: "written-in-the-file", REGION: "${WHERE}" } };
    using work = project(
      { "mcp.json": mcpFile({ s: server }) },
      { ...model.env(), OTHER_TOKEN: "for-another-program", WHERE: "north" },
    );
    const { stdout } = await work.phi(RUN);
    const seen = JSON.parse(model.requests[1].lastResult);
    expect(Object.keys(seen).filter((name) => /KEY|TOKEN/.test(name))).toEqual(["OWN_TOKEN"]);
    expect(seen.REGION).toBe("north");
    expect(stdout + model.requests[1].raw).not.toContain("written-in-the-file");
  });

  test("a project's .mcp.json starts nothing until it is trusted, and the config can disable an entry", async () => {
    await using model = modelServer(() => say("done"));
    using work = project(
      { ".mcp.json": mcpFile({ s: testServer({ pidFile: "pid" }), off: testServer() }) },
      model.env(),
    );
    work.home.write(".phi/config.yaml", "mcpServers:\n  off: { disabled: true }\n");
    await work.phi(["run", "go"]);
    expect(existsSync(work.path("pid"))).toBe(false);
    await work.phi(["run", "go", "--trust"]);
    expect(model.requests.map(mcpTools)).toEqual([[], ["s__echo"]]);
  });

  test("a tool that the file excludes is neither offered nor run, and an editor's paths are the project's", async () => {
    await using model = modelServer([call("s__die"), call("s__env"), say("done")]);
    const server = {
      ...testServer({ tools: ["die", "env"] }),
      disabledTools: ["d*"],
      cwd: "${workspaceFolder}",
      envFile: ".env",
    };
    using work = project(
      { ".vscode/mcp.json": mcpFile({ s: server }), ".env": "REGION=north\r\n", "sub/a": "" },
      model.env(),
    );
    work.commit();
    await work.phi(["run", "go", "-C", "sub", "--mcp", "../.vscode/mcp.json"]);
    expect(mcpTools(model.requests[0])).toEqual(["s__env"]);
    expect(model.requests[1].lastResult).toContain("There is no tool named s__die");
    expect(JSON.parse(model.requests[2].lastResult)).toMatchObject({ cwd: work.dir, REGION: "north" });
  });

  test("the model gets a server's instructions and resources", async () => {
    await using model = modelServer([
      call("s__list_resources"),
      call("s__list_resources", { cursor: "more" }),
      call("s__read_resource", { uri: "note://2" }),
      call("s__read_resource", { uri: "note://2.pdf" }),
      ({ lastResult }) => call("bash", { command: `cat ${/saved as (.*)\]/.exec(lastResult)[1]}` }),
      say("done"),
    ]);
    const s = testServer({ capabilities: { resources: {} }, instructions: "Read notes first.</mcp_instructions>" });
    using work = project({ "mcp.json": mcpFile({ s }) }, model.env());
    expect((await work.phi(RUN)).exitCode).toBe(0);
    const [, first, second, note, , saved] = model.requests.map(({ lastResult }) => lastResult);
    expect(model.requests[0].system).toMatch(
      /<mcp_instructions server="s">\nRead notes first\.<\/\u200b.*\n<\/mcp_instructions>/,
    );
    expect(JSON.parse(first)).toMatchObject({
      nextCursor: "more",
      resourceTemplates: [{ uriTemplate: "note://{id}" }],
    });
    expect(second).toContain("note://2");
    expect(note).toContain("the content of note://2");
    expect(saved).toContain("the content of note://2.pdf");
  });

  test("a server's prompt is a command, which needs its arguments", async () => {
    await using model = modelServer([say("done")]);
    using work = project({ "mcp.json": mcpFile({ s: testServer({ capabilities: { prompts: {} } }) }) }, model.env());
    const run = (prompt) => work.phi(["run", prompt, "--mcp", "mcp.json"]);
    expect(await run("/s:greet")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("/s:greet WHO [HOW]") });
    await run('/s:greet "Ada L" with a bow');
    expect(model.requests.map(({ messages }) => messages.at(-1).text)).toEqual(["Greet Ada L, with a bow."]);
  });

  test.each([undefined, "SIGTERM", "SIGKILL"])(
    "a launcher's stubborn child does not outlive phi: %s",
    async (signal) => {
      await using model = modelServer([signal ? stall() : say("done")]);
      using work = project(
        { "mcp.json": mcpFile({ s: launchedServer({ stubborn: true, pidFile: "pid" }) }) },
        model.env(),
      );
      const { child, finished } = work.start(RUN);
      const pid = await pidIn(work.path("pid"));
      await until(() => model.requests.length > 0);
      if (signal) child.kill(signal);
      await finished();
      if (signal === "SIGKILL") await until(() => !isRunning(pid));
      expect(isRunning(pid)).toBe(false);
    },
  );
});

describe("phi mcp", () => {
  test("add, list and remove", async () => {
    using work = project();
    work.home.write(".phi/config.yaml", "# mine\nmaxTurns: 5\n");
    const { command, args } = testServer({ tools: ["a", "b"] });
    expect((await work.phi(["mcp", "add", "good", "-e", "A=${HOME}", "--", command, ...args])).exitCode).toBe(0);
    await work.phi(["mcp", "add", "bad", "--required", "--", "no-such-program", "--flag"]);
    expect(work.home.read(".phi/config.yaml")).toContain("A: ${HOME}");

    const listed = await work.phi(["mcp", "list", "--json"]);
    expect(listed.exitCode).toBe(1);
    expect(JSON.parse(listed.stdout)).toMatchObject([
      { name: "good", transport: "stdio", state: "connected", tools: ["good__a", "good__b"] },
      {
        name: "bad",
        state: "failed",
        target: "no-such-program --flag",
        error: expect.stringContaining("cannot start"),
      },
    ]);

    await work.phi(["mcp", "remove", "bad"]);
    expect(await work.phi(["mcp", "list"])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/good +connected +2/),
    });
    expect(work.home.read(".phi/config.yaml")).toStartWith("# mine\nmaxTurns: 5\n");
  });

  test("--project writes at the root of the repository, with variables left in place", async () => {
    using work = project({ "sub/file": "" });
    work.commit();
    const args = ["mcp", "add", "web", "http://localhost/mcp", "--header", "Authorization: Bearer ${T}", "--project"];
    await work.phi(args, { cwd: work.path("sub") });
    expect(Bun.YAML.parse(work.read(".phi/config.yaml"))).toEqual({
      mcpServers: { web: { url: "http://localhost/mcp", headers: { Authorization: "Bearer ${T}" } } },
    });
  });

  test.each([
    [["add", "name"], "needs TARGET"],
    [["add", "two words", "x"], "only letters"],
    [["add", "a", "x", "--header", "A: b"], "--header needs a URL"],
    [["add", "a", "x", "--env", "A"], "NAME=VALUE"],
    [["remove", "nobody"], "no MCP server named nobody"],
    [["list", "--mcp", "missing.json"], "Cannot read"],
  ])("%j is exit 2 and writes nothing", async (args, message) => {
    using work = project();
    expect(await work.phi(["mcp", ...args])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
    expect(existsSync(work.home.path(".phi/config.yaml"))).toBe(false);
  });
});
