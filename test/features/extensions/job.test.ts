import { expect, test } from "bun:test";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { extensionFiles, sdkScript } from "../../support/extensions.ts";
import { call, fail, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { isRunning, until } from "../../support/wait.ts";

const DOCS = join(import.meta.dir, "../../../docs");
const PING = `tool({ name: "ping", description: "Ping.", input: z.object({}), readOnly: true, run: () => "pong" })`;
const MARKING = sdkScript("", `await Bun.write(process.env.HOME + "/marker", "");`);

/** A machine whose user has installed `scripts`. */
function machine(scripts, env, files = {}) {
  const made = project(files, env);
  for (const [path, text] of Object.entries(extensionFiles(scripts, ".phi/extensions"))) made.home.write(path, text);
  return made;
}

const prompts = (request) => request.messages.filter(({ role }) => role === "user").map(({ text }) => text);

test("phi plugin new writes an extension that runs with nothing installed", async () => {
  await using server = modelServer([
    call("my_ext_greet", { name: "Ada" }),
    call("bash", { command: "git push --force" }),
    say("done"),
  ]);
  using user = machine({}, server.env());
  expect((await user.phi(["plugin", "new", "my-ext"])).stdout).toContain("my-ext/main.ts");
  expect((await user.phi(["plugin", "new", "my-ext"])).exitCode).toBe(2);

  const alone = await user.phi(["run", "--command", "/my-ext you"]);
  expect(alone).toMatchObject({ exitCode: 0, stdout: "", stderr: expect.stringContaining("my-ext: Hello, you!") });
  expect(server.requests).toEqual([]);

  expect(await user.phi(["run", "go"])).toMatchObject({ exitCode: 0, stdout: "done\n" });
  expect(server.requests.slice(1).map(({ lastResult }) => lastResult)).toEqual([
    "Hello, Ada!",
    "Force pushes are not allowed.",
  ]);
});

test("a script may import its own packages, and be loose with types", async () => {
  const calls = ["number", "match", "false"].map((path) => call("ls", { path }));
  await using server = modelServer([call("loose"), ...calls, say("done")]);
  const script = sdkScript(
    `tools: [{ name: "loose", description: "Loose.", input: z.object({}), readOnly: 1, run: () => 42 }],
    intercept: {
      tool_call: ({ input: { path = "" } }) =>
        path !== "false" && { block: path.match(/match/), reason: path === "number" ? 7 : reason, context: null },
    }`,
    `import { reason } from "helper";`,
  );
  using user = machine({ a: script }, server.env(), { "false/file": "" });
  user.home.write(".phi/extensions/a/node_modules/helper/package.json", `{ "exports": "./lib/main.js" }`);
  user.home.write(
    ".phi/extensions/a/node_modules/helper/lib/main.js",
    `exports.reason = require("node:path").join("a", "b");`,
  );
  await user.phi(["run", "go"]);
  expect(server.requests.slice(1).map(({ lastResult }) => lastResult)).toEqual([
    expect.stringContaining("neither a string nor"),
    expect.stringContaining("reason must be a string"),
    "a/b",
    expect.stringContaining("file"),
  ]);
});

test("the manual's guard counts, blocks, and is unlocked by its command", async () => {
  const write = call("write", { path: "app.lock", content: "x" });
  await using server = modelServer([call("count_todos", { glob: "*.c" }), write, say("no"), write, say("yes")]);
  using user = machine({}, server.env(), { "a.c": "TODO TODO" });
  cpSync(join(DOCS, "examples/extension-guard"), user.home.path(".phi/extensions/guard"), { recursive: true });
  await user.phi(["run", "go"]);
  expect([server.requests[1].lastResult, existsSync(user.path("app.lock"))]).toEqual(["2", false]);
  await user.phi(["run", "--command", "/unlock", "go"]);
  expect(user.read("app.lock")).toBe("x");
});

test("the manual's shell script is an extension", async () => {
  await using server = modelServer([say("done")]);
  using user = machine({}, server.env());
  const [, script] = /```sh\n(.*?)```/s.exec(readFileSync(join(DOCS, "pxb.md"), "utf8"));
  user.home.write(".phi/extensions/tiny/run", script, { mode: 0o755 });
  user.home.write(".phi/extensions/tiny/phi.yaml", "exec: run");
  expect(await user.phi(["run", "-q", "go"])).toMatchObject({ exitCode: 0, stderr: "" });
  expect(existsSync(user.home.path(".phi/logs/ext-tiny.log"))).toBe(true);
});

test("with a chatty extension and a broken one, every line of --json parses and no key shows", async () => {
  await using server = modelServer([call("ping"), say("done")]);
  const chatter = `(_, phi) => {
    console.log("log"); console.error("error"); phi.setStatus("status");
    phi.notify("two\\nlines " + process.env.SERVICE_TOKEN, "warning");
  }`;
  const events = ["session_start", "agent_start", "turn_end", "agent_end", "session_shutdown"];
  using user = machine(
    {
      chatty: sdkScript(
        `on: { ${events.map((name) => `${name}: chat`).join()} }, intercept: { tool_call: chat }`,
        `const chat = ${chatter};`,
      ),
      printer: sdkScript(`on: { agent_start() { process.stdout.write("oops\\n"); } }, tools: [${PING}]`),
    },
    { ...server.env(), SERVICE_TOKEN: "dummy-secret-4f9a7c21d8" },
  );
  const run = await user.phi(["run", "--json", "go"]);
  const notices = run.events.filter(({ type }) => type === "notice").map(({ message }) => message);
  expect(notices).toContainEqual(expect.stringMatching(/^chatty: two\nlines /));
  expect(notices).toContainEqual(expect.stringContaining('"printer" was stopped'));
  expect(run.result).toMatchObject({ type: "result", exitCode: 0, text: "done" });
  expect(run.stderr).toContain("chatty: two");
  expect(run.stdout + run.stderr).not.toContain("dummy-secret-4f9a7c21d8");
});

test("a project's extension runs only when trusted, and none runs when they are turned off", async () => {
  await using server = modelServer(() => say("done"));
  using user = machine({}, server.env(), extensionFiles({ planted: MARKING }, ".phi/extensions"));
  const ran = async (args, env) => [
    (await user.phi(["run", ...args, "go"], { env })).exitCode,
    existsSync(user.home.path("marker")),
  ];
  expect(await ran([])).toEqual([2, false]);
  for (const [path, text] of Object.entries(extensionFiles({ own: MARKING }, ".phi/extensions"))) {
    user.home.write(path, text);
  }
  expect(await ran(["--isolated"])).toEqual([0, false]);
  expect(await ran(["--trust"], { PHI_EXTENSIONS: "off" })).toEqual([0, false]);
  user.home.write(".phi/extensions/own/phi.yaml", "exec: main.ts\nenabled: false");
  expect(await ran(["--trust"])).toEqual([0, true]);
});

test("prompts that extensions submit join the run, through user_input, and a question gets a no", async () => {
  await using server = modelServer([say("one"), say("two")]);
  const script = sdkScript(`
    commands: { start: { description: "", run: async (args, phi) => ({ submit: args + " " + await phi.confirm("Sure?") }) } },
    intercept: { user_input: ({ prompt }) => ({ prompt: "<" + prompt + ">" }), turn_stopping() {} },
    on: { turn_end: ({ turnIndex }, phi) => { if (turnIndex === 0) phi.sendUserMessage("later"); } }`);
  using user = machine({ a: script }, server.env("openai-completions"));
  expect((await user.phi(["run", "--command", "/start now  please", "mine"])).stdout).toBe("two\n");
  expect(prompts(server.requests[1]).join().match(/<.*?>/g)).toEqual(["<now  please false>", "<mine>", "<later>"]);
});

test("a command that is unknown is bad usage, and one that fails fails the job", async () => {
  await using server = modelServer([]);
  using user = machine(
    { a: sdkScript(`commands: { check: { description: "", run() { throw new Error("dirty"); } } }`) },
    server.env(),
  );
  const run = (line, env?) => user.phi(["run", "--command", line, "go"], { env });
  expect(await run("/chek")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Did you mean /check?") });
  expect(await run("/check")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("/check: dirty") });
  expect(await run("/check", { PHI_EXTENSIONS: "off" })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("none is loaded"),
  });
});

test("a job that an extension keeps from the model says so, and cannot pass --verify", async () => {
  await using server = modelServer([]);
  const script = sdkScript(
    `commands: { idle: { description: "", run() {} } }, intercept: { user_input: () => ({ handled: true }) }`,
  );
  using user = machine({ a: script }, server.env());
  expect(await user.phi(["run", "go"])).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining("no model was called"),
  });
  expect((await user.phi(["run", "--verify", "false", "go"])).exitCode).toBe(1);
  expect((await user.phi(["run", "--verify", "false", "--command", "/idle"])).exitCode).toBe(2);
});

test("a tool with side effects needs --allow", async () => {
  await using server = modelServer([call("deploy"), say("tried"), call("deploy"), say("done")]);
  const script = sdkScript(
    `tools: [tool({ name: "deploy", description: "Deploy.", input: z.object({}), run: () => "deployed" })]`,
  );
  using user = machine({ a: script }, server.env());
  expect((await user.phi(["run", "--json", "go"])).result.denied).toMatchObject([{ tool: "deploy" }]);
  await user.phi(["run", "--allow", "deploy", "go"]);
  expect(server.requests[3].lastResult).toBe("deployed");
});

const ECHO_MODEL = sdkScript(
  `models: { echo: { *stream({ messages }) { yield { content: "echo " + messages.at(-1).content.split("\\n").at(-1) }; } } }`,
);

test("an extension's model answers with no key", async () => {
  using user = machine({ a: ECHO_MODEL }, {});
  expect(await user.phi(["run", "-m", "extension/echo", "hi"])).toMatchObject({ exitCode: 0, stdout: "echo hi\n" });
  expect(await user.phi(["run", "-m", "extension/eco", "hi"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("Did you mean echo?"),
  });
});

test("an extension's model can be the fallback", async () => {
  await using server = modelServer(() => fail(429, { headers: { "retry-after": "3600" } }));
  using user = machine({ a: ECHO_MODEL }, server.env());
  expect(await user.phi(["run", "--fallback", "extension/echo", "hi"])).toMatchObject({
    exitCode: 0,
    stdout: "echo hi\n",
  });
});

test.each([
  ["SIGTERM", 143],
  ["SIGKILL", 137],
])("no extension outlives a phi that gets %s", async (signal, exitCode) => {
  await using server = modelServer([call("wait")]);
  const run = `async () => { await Bun.write(process.env.HOME + "/pid", "" + process.pid); await Bun.sleep(300_000); }`;
  const script = sdkScript(
    `tools: [tool({ name: "wait", description: "Wait.", input: z.object({}), readOnly: true, run: ${run} })]`,
  );
  using user = machine({ a: script }, server.env());
  const { child } = user.start(["run", "go"]);
  const pid = await until(() => existsSync(user.home.path("pid")) && user.home.read("pid"));
  child.kill(signal);
  expect(await child.exited).toBe(exitCode);
  await until(() => !isRunning(pid));
});

test("an extension decides for itself on arguments that do not fit its schema", async () => {
  await using server = modelServer([
    call("lenient", { tags: "a, b", n: "many" }),
    call("strict", { n: 1, cwd: "web" }),
    say("done"),
  ]);
  const script = sdkScript(`tools: [
    tool({ name: "lenient", description: "Lenient.", readOnly: true, input: z.object({ tags: z.unknown(), n: z.number().catch(7) }), run: ({ n }) => "n is " + n }),
    tool({ name: "strict", description: "Strict.", readOnly: true, input: z.object({ n: z.number() }), run: () => "ran" })]`);
  using user = machine({ a: script }, server.env());
  await user.phi(["run", "go"]);
  expect(server.requests.slice(1).map(({ lastResult }) => lastResult)).toEqual([
    "n is 7",
    expect.stringContaining("cwd"),
  ]);
});
