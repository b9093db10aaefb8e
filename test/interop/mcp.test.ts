import { describe, expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { BROWSER, mcpFile, startServe } from "../support/mcp.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { PHI, project } from "../support/phi.ts";

const script = (name) => join(import.meta.dir, "node_modules/@modelcontextprotocol", name, "dist/index.js");

async function expectConformance(work, args) {
  const { exitCode, stdout, stderr } = await work.shell(`"$BUN" "$SUITE" ${args}`, {
    env: { BUN: process.execPath, SUITE: script("conformance") },
  });
  expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
  expect(exitCode).toBe(0);
}

// docs/mcp.md says which scenarios do not apply, and why.
describe("the conformance suite", () => {
  test.each(["server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"])(
    "phi serve passes %s",
    async (scenario) => {
      await using model = modelServer([]);
      using work = project({}, model.env());
      const { url } = await startServe(work);
      await expectConformance(work, `server --url ${url} --scenario ${scenario}`);
    },
  );

  test.each([
    ["initialize", []],
    ["tools_call", [call("s__add_numbers", { a: 2, b: 3 })]],
    ["sse-retry", [call("s__test_reconnection")]],
  ])("phi run passes %s", async (scenario, calls) => {
    await using model = modelServer([...calls, say("done")]);
    const files = {
      "mcp.json": mcpFile({ s: { url: "${URL}", required: true } }),
      "client.sh": `URL="$1" exec "$PHI" run go --no-stdin --mcp mcp.json --allow 's__*'`,
    };
    using work = project(files, { ...model.env(), PHI });
    await expectConformance(work, `client --command 'sh client.sh' --scenario ${scenario}`);
    expect(model.requests).toHaveLength(calls.length + 1);
    expect(model.requests.at(-1).messages.filter(({ isError }) => isError)).toEqual([]);
  });
});

describe("the conformance suite's logins", () => {
  const NEVER_LOGS_IN = ["scope-retry-limit", "resource-mismatch"];
  test.each([
    ...["metadata-default", "metadata-var1", "metadata-var2", "metadata-var3", "basic-cimd", "pre-registration"],
    ...["scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined", "scope-step-up"],
    ...["token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none"],
    ...["2025-03-26-oauth-metadata-backcompat", "2025-03-26-oauth-endpoint-fallback"],
    ...["client-credentials-basic", "client-credentials-jwt", "offline-access-scope", "offline-access-not-supported"],
    ...NEVER_LOGS_IN,
  ])("auth/%s", async (scenario) => {
    await using model = modelServer(({ lastResult }) => (lastResult ? say(lastResult) : call("s__test-tool")));
    using work = project({ browser: BROWSER }, { ...model.env(), PHI, BROWSER: "./browser" });
    chmodSync(work.path("browser"), 0o755);
    const user = join(import.meta.dir, "mcp-user.ts");
    await expectConformance(work, `client --command "$BUN ${user}" --timeout 55000 --scenario auth/${scenario}`);
    expect(model.requests.at(-1)?.lastResult).toBe(NEVER_LOGS_IN.includes(scenario) ? undefined : "test");
  });
});

describe("the reference servers", () => {
  const results = (model) => model.requests.at(-1).messages.filter(({ role }) => role === "tool");

  test.each(["anthropic-messages", "openai-completions", "openai-responses", "google-generative-ai"])(
    "server-everything works with %s",
    async (protocol) => {
      await using model = modelServer([
        call("all__get-sum", { a: 2, b: 3 }),
        call("all__get-tiny-image"),
        call("all__get-resource-links", { count: 2 }),
        call("all__trigger-long-running-operation", { duration: 0.2, steps: 2 }),
        say("done"),
      ]);
      const all = { command: process.execPath, args: [script("server-everything")], required: true };
      using work = project({ "mcp.json": mcpFile({ all }) }, model.env(protocol));
      const { exitCode, events } = await work.phi(["run", "go", "--json", "--mcp", "mcp.json", "--allow", "all__*"]);
      const ends = events.filter(({ type }) => type === "tool_execution_end");
      expect([exitCode, ...ends.map(({ isError }) => isError)]).toEqual([0, false, false, false, false]);
      expect(ends[1].result.content.map(({ type }) => type)).toContain("image");
      expect(results(model)[0].text).toContain("5");
      expect(results(model)[2].text).toContain("[Resource ");
      expect(events).toContainEqual(
        expect.objectContaining({ type: "tool_execution_update", partialResult: "1 of 2\n" }),
      );
    },
  );

  test("server-everything's prompt, instructions and resources reach the model", async () => {
    await using model = modelServer([
      call("all__list_resources"),
      ({ lastResult }) => call("all__read_resource", { uri: JSON.parse(lastResult).resources[0].uri }),
      say("done"),
    ]);
    const all = { command: process.execPath, args: [script("server-everything")], required: true };
    using work = project({ "mcp.json": mcpFile({ all }) }, model.env());
    expect((await work.phi(["run", '/all:args-prompt "San Jose" CA', "--mcp", "mcp.json"])).exitCode).toBe(0);
    expect(model.requests[0].messages[0].text).toContain("weather in San Jose, CA");
    expect(model.requests[0].system).toMatch(/<mcp_instructions server="all">\n.*Everything/);
    expect(results(model)[1]).toMatchObject({ isError: false, text: expect.stringMatching(/^\[Resource .*\n# /) });
  });

  test("server-filesystem reads at once, and writes only when allowed", async () => {
    const write = call("fs__write_file", { path: "b.txt", content: "written" });
    await using model = modelServer([
      call("fs__read_text_file", { path: "a.txt" }),
      write,
      say("no"),
      write,
      say("yes"),
    ]);
    const fs = { command: process.execPath, args: [script("server-filesystem"), "."], required: true };
    using work = project({ "a.txt": "content", "mcp.json": mcpFile({ fs }) }, model.env());
    await work.phi(["run", "go", "--mcp", "mcp.json"]);
    expect(results(model)).toMatchObject([{ text: "content", isError: false }, { isError: true }]);
    await work.phi(["run", "go", "--mcp", "mcp.json", "--allow", "fs__write_file"]);
    expect(work.read("b.txt")).toBe("written");
  });
});
