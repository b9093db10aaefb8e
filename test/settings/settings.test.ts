import { expect, test } from "bun:test";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

test.each([
  [["--max-cots", "5", "hello"], "Unknown flag --max-cots. Did you mean --max-cost?"],
  [["hello", "--max-turns"], "--max-turns needs a value: --max-turns N."],
  [["--verify", "--quiet", "hello"], "--verify needs a value: --verify COMMAND."],
  [["--verify", "", "hello"], '--verify: expected some text, not "".'],
  [["--max-turns", "0", "hello"], '--max-turns: expected a whole number from 1, not "0".'],
  [["--timeout", "5 parsecs", "hello"], "--timeout: expected a duration such as 90s"],
  [["--mode", "ful", "hello"], "Did you mean full?"],
  [["--tools", "bash,raed", "hello"], "Did you mean read?"],
  [["--file", "missing.txt", "hello"], "missing.txt: no such file or folder."],
  [["-C", "missing", "hello"], "missing: no such file or folder."],
  [["--header", "X-Key: ${UNSET}", "hello"], "uses ${UNSET}, which is not set."],
  [["--verify", "false", "--verify", "true", "hello"], "--verify can be given only once. Join the commands with &&."],
  [["--mode", "read-only", "--mode=full", "hello"], "--mode can be given only once."],
  [["--no-network", "--network", "hello"], "--network can be given only once."],
  [["--meta", "team", "hello"], '--meta: expected KEY=VALUE, not "team".'],
  [["--result", "/dev/stdout", "hello"], "Name a file of its own."],
  [["--report", ".", "hello"], "it is a folder."],
  [["--patch", "/etc/passwd/fix.patch", "hello"], "not a folder."],
  [["-m", "antropic/x", "hello"], "Did you mean anthropic?"],
])("%j is one line and exit 2, in text and in JSON", async (args, message) => {
  await using server = modelServer([]);
  using box = project({}, server.env());
  const [text, json] = await Promise.all([box.phi(["run", ...args]), box.phi(["run", "--json", ...args])]);
  expect(text).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(text.stderr).toContain(message);
  expect(json.exitCode).toBe(2);
  expect(json.events).toMatchObject([{ type: "result", exitCode: 2, outcome: "failed", error: { kind: "usage" } }]);
});

test.each([
  ["maxturns: 3", "unknown key maxturns. Did you mean maxTurns?"],
  ["maxTurns: many", 'maxTurns: expected a whole number from 1, not "many".'],
  ["json: true", "json is for one run only. Pass --json."],
  ["- model", "must hold settings"],
  ["model: [", "at line 1"],
  ["system: a\nsystem: b", "the key system is given twice at line 2"],
  ["system: a\n---\nsystem: b", "a second document starts at line 2"],
  ["```yaml\nmaxTurns: 3\n```", "Remove the Markdown fence"],
  ["maxTurns:\u00a03\nsystem: a", "no-break spaces"],
  ["system: a\rmaxTurns: many\r---\r", "maxTurns: expected a whole number"],
  [`deny: ${"[".repeat(400_000)}`, "nested more than 200 deep"],
  ["headers: &a [*a]", "*a is used inside itself"],
  [`a: &a [${"x,".repeat(50)}]\nb: &b [${"*a,".repeat(50)}]\nc: [${"*b,".repeat(50)}]`, "Excessive alias count"],
  [Array.from({ length: 95_000 }, (_, index) => `k${index}: 1`).join("\n"), "unknown key k0"],
  [Buffer.from("maxTurns: 3", "utf16le"), "save it as UTF-8"],
  [`# ${"x".repeat(2 ** 20)}`, "larger than 1 MiB"],
])("a bad config names its file and cause (%#)", async (content, message) => {
  await using server = modelServer([]);
  using box = project({}, server.env());
  const path = box.home.write(".phi/config.yaml", content);
  const { exitCode, stderr } = await box.phi(["run", "--result", "result.json", "go"]);
  expect({ exitCode, lines: stderr.trimEnd().split("\n").length }).toEqual({ exitCode: 2, lines: 1 });
  expect(stderr).toContain(path);
  expect(stderr).toContain(message);
  expect(JSON.parse(box.read("result.json")).exitCode).toBe(2);
});

test("flags beat the environment, which beats the project's config, which beats the user's; lists add up", async () => {
  await using server = modelServer(() => say("ok"));
  const { PHI_MODEL: _model, ...env } = server.env("openai-completions");
  using box = project(
    { ".phi/config.yaml": "\uFEFFmodel: local/project\r\n\r\nheaders: 'X-B: ${WHO}'\r\n" },
    { ...env, WHO: "me" },
  );
  box.home.write(".phi/config.yaml", "model: local/home\nappendSystem: Hello ${WHO}\nheaders: ['X-A: 1']\ntimeout:\n");

  await box.phi(["run", "--trust", "go"]);
  await box.phi(["run", "--trust", "go"], { env: { PHI_MODEL: "local/env" } });
  await box.phi(["run", "--trust", "-m", "local/flag", "--header", "x-a: 2", "go"], {
    env: { PHI_MODEL: "local/env" },
  });
  await box.phi(["run", "-C", box.home.dir, "go"]);

  expect(server.requests.map(({ model }) => model)).toEqual(["project", "env", "flag", "home"]);
  expect(server.requests[0]).toMatchObject({
    headers: { "x-a": "1", "x-b": "me" },
    system: expect.stringContaining("Hello me"),
  });
  expect(server.requests[2].headers["x-a"]).toBe("2");
});

test("several --config files are merged, the later above the earlier", async () => {
  await using server = modelServer([call("bash", { command: "rm org.yaml" }), say("ok")]);
  const files = { "org.yaml": "deny: bash(rm *)\nsystem: Org\n", "task.yaml": "deny: bash(mv *)\nsystem: Task\n" };
  using box = project(files, server.env());
  await box.phi(["run", "--config", "org.yaml", "--config", "task.yaml", "go"]);
  expect(server.requests[0].system).toStartWith("Task");
  expect(server.requests[1].lastResult).toContain("Denied by the rule bash(rm *)");
});

test("with no key it says how to get going", async () => {
  using box = project();
  const { exitCode, stderr } = await box.phi(["run", "hello"]);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(/ANTHROPIC_API_KEY.*\n.*--base-url.*\n.*phi demo/);
});

test("--tools chooses the built-in tools, and give_up stays", async () => {
  await using server = modelServer(() => say("ok"));
  using box = project({}, server.env());
  for (const flags of [[], ["--tools", "grep, read"], ["--tools", "none"]]) await box.phi(["run", ...flags, "go"]);
  expect(server.requests.map(({ tools }) => tools.map(({ name }) => name).join())).toEqual([
    "bash,read,write,edit,ls,grep,give_up",
    "read,grep,give_up",
    "give_up",
  ]);
  expect(server.requests[0].bytes).toBeLessThanOrEqual(6000);
});

test("an unknown command names the nearest", async () => {
  using box = project();
  expect(await box.phi(["rnu"])).toMatchObject({
    exitCode: 2,
    stdout: "",
    stderr: "error: Unknown command rnu. Did you mean run?\n",
  });
});

test("help and version are understood as commands", async () => {
  using box = project();
  expect(await box.phi(["help", "metrics", "list"])).toMatchObject({
    exitCode: 0,
    stdout: (await box.phi(["metrics", "list", "--help"])).stdout,
  });
  expect((await box.phi(["version"])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});
