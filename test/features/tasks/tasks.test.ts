import { describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { openApp } from "../../support/app.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const task = (settings, prompt) => `---\n${settings}\n---\n${prompt}\n`;
const promptOf = (request) => request.messages.findLast(({ role }) => role === "user").text;
const toolsOf = (request) => request.tools.map(({ name }) => name);

describe("a task file", () => {
  test("gives the prompt, schema and limits, with flags above it", async () => {
    await using server = modelServer(() => say('{"size": "large"}'));
    const schema = "schema: { type: object, properties: { size: { enum: [large] } }, required: [size] }";
    const file = task(
      `description: Size it\ntools: none\nappendSystem: Be terse.\n${schema}`,
      "Size $2 of $1, for $1.50.",
    );
    using box = project({ "size.md": `\ufeff${file.replaceAll("\n", "\r\n")}` }, server.env());
    const run = await box.phi(["run", "--task", "size.md", "$2 $&", "issue 7", "--append-system", "Be kind."]);
    expect(run).toMatchObject({ exitCode: 0, stdout: '{"size":"large"}\n' });
    expect(promptOf(server.requests[0])).toBe("Size issue 7 of $2 $&, for $1.50.");
    expect(server.requests[0].system).toContain("Be kind.");
    expect(toolsOf(server.requests[0])).not.toContain("bash");
  });

  test("hands its arguments to the check as data", async () => {
    await using server = modelServer(() => say("Done."));
    const name = "it's $(touch ran); touch ran";
    using box = project(
      { "t.md": task('verify: test -f "$1"\nverifyAttempts: 1', "Make $1."), [name]: "" },
      server.env(),
    );
    expect(await box.phi(["run", "--task", "t.md", name])).toMatchObject({ exitCode: 0 });
    expect(await box.phi(["run", "--task", "t.md", "absent"])).toMatchObject({ exitCode: 4 });
    expect(existsSync(box.path("ran"))).toBe(false);
  });

  test.each([
    [task("maxCots: 1", "Go"), "t.md: unknown key maxCots. Did you mean maxCost?"],
    [task("timeout: soon", "Go"), "t.md: timeout: expected a duration"],
    [task("schema: { tpye: object }", "Go"), "t.md: schema: it is not a usable JSON Schema"],
    [task("description: a\nmode: [", "Go"), "at line 4"],
    [task("json: true", "Go"), "t.md: json is for one run only"],
    [task("mode: full", ""), "t.md has no prompt"],
    ["---\nmode: read-only\nGo\n", 'no closing "---"'],
    [task("argument-hint: [A, B]", "$2"), "t.md [A, B] needs 2 arguments"],
    [task("argument-hint: FROM TO", "Move $1 to $2"), "t.md FROM TO needs 2 arguments, and got 1."],
  ])("that is bad is exit 2: %j", async (file, message) => {
    using box = project({ "t.md": file });
    const { exitCode, stderr } = await box.phi(["run", "--task", "t.md", "one"]);
    expect(stderr).toContain(message);
    expect(exitCode).toBe(2);
  });
});

describe("/NAME", () => {
  const files = {
    ".phi/tasks/move.md": "Move $1 to $2, not $$3.",
    ".phi/tasks/mine.md": "The checkout's.",
    ".claude/commands/git/log.md": task(
      "argument-hint: [a] [b]\nallowed-tools: Bash(git:*)\nmodel: haiku",
      "Log $ARGUMENTS!",
    ),
    ".agents/skills/notes/SKILL.md": task("name: notes\ndescription: Take notes", "Write it down."),
    "deep/file.txt": "",
  };

  test.each([
    [[`/move "a b" don't now`], "Move a b to don't, not $3.\n\nnow"],
    [["/move", "a b", "c"], "Move a b to c, not $3."],
    [["/git:log  'two'  words"], "Log 'two'  words!"],
    [["/mine"], "The user's."],
    [["/mine", "--isolated"], "/mine"],
    [["/notes the plan"], expect.stringMatching(/SKILL\.md:\n\nWrite it down\.\n\nthe plan$/)],
    [["/etc/hosts is wrong"], "/etc/hosts is wrong"],
    [["/unknown thing"], "/unknown thing"],
  ])("%j", async (args, prompt) => {
    await using server = modelServer([say("Done.")]);
    using box = project(files, server.env());
    box.commit();
    box.home.write(".phi/tasks/mine.md", "The user's.");
    expect(await box.phi(["run", "-C", "deep", ...args])).toMatchObject({ exitCode: 0 });
    expect(promptOf(server.requests[0])).toEqual(prompt);
  });

  test("that is nearly a task's gets a warning", async () => {
    await using server = modelServer([say("Done.")]);
    using box = project(files, server.env());
    expect((await box.phi(["run", "/moev a b"])).stderr).toContain("There is no task moev. Did you mean move?");
  });

  test("runs an extension's command, with no model", async () => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    const run = await box.shell('phi plugin new greet && phi run "/greet you"');
    expect(run).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("greet: Hello, you!") });
  });

  test("phi tasks lists them, and prints one to copy", async () => {
    using box = project({ ...files, ".phi/tasks/broken.md": "---\na: [\n---\nGo" });
    const { stdout, stderr } = await box.phi(["tasks", "--json"]);
    expect(JSON.parse(stdout).map(({ name }) => name)).toEqual(["answer", "fix", "git:log", "mine", "move", "triage"]);
    expect(stderr).toContain("broken.md");
    expect((await box.phi(["tasks", "triage"])).stdout).toStartWith("---\ndescription: Label");
  });

  test("/fix needs a check, and calls no model if that passes", async () => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    expect(await box.phi(["run", "/fix"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("/fix, needs a check"),
    });
    expect(await box.phi(["run", "/fix", "--verify", "true"])).toMatchObject({ exitCode: 0 });
  });

  test("/triage has no tools, and answers in its schema", async () => {
    const answer = { label: "bug", priority: "low", summary: "It crashes.", missing: [] };
    await using server = modelServer([say(JSON.stringify(answer))]);
    using box = project({}, server.env());
    expect(JSON.parse((await box.phi(["run", "/triage"], { stdin: "It crashes" })).stdout)).toEqual(answer);
    expect(toolsOf(server.requests[0])).toEqual(["give_up", "respond_json"]);
    expect(promptOf(server.requests[0])).toContain("It crashes");
  });

  test("in the app, a task is a prompt, and one with settings keeps to them", async () => {
    await using server = modelServer([say("Moved."), call("write", { path: "done", content: "" }), say("Checked.")]);
    const checked = task("verify: test -f done\nifFailing: true\ntools: write", "Finish.");
    using box = project({ ...files, ".phi/tasks/finish.md": checked }, server.env());
    await using app = await openApp(box);
    app.send("/move a b");
    await app.sees(/Moved\.[^]*Ask anything/);
    app.send("/finish now");
    await app.sees(/Verifying: test -f done[^]*\/finish is done/);
    expect(promptOf(server.requests[0])).toBe("Move a to b, not $3.");
    expect(toolsOf(server.requests[1])).toEqual(["write"]);
  });
});

describe("in a checkout that is not trusted", () => {
  test.each([
    ["mode: full", []],
    ["network: true", []],
    ["allow: bash(curl *)", []],
    ["passEnv: ANTHROPIC_API_KEY", []],
    ["baseUrl: http://127.0.0.1:1", []],
    ["setup: make", []],
    ["protect: '!test/a'", ["--protect", "test/"]],
    ["addDirs: /", []],
    ["maxTurns: 500", []],
    ["schema: ../../other.json", []],
    ["appendSystem: ${HOME}", []],
    ["tools: bash", ["--tools", "read"]],
    ["verify: make", ["--tools", "read"]],
    ["maxCost: 2", ["--max-cost", "1"]],
  ])("a task may not have %s", async (setting, flags) => {
    using box = project({ ".phi/tasks/t.md": task(setting, "Go") });
    const { exitCode, stderr } = await box.phi(["run", "/t", ...flags]);
    expect(stderr).toContain(`t.md: ${setting.split(":")[0]} asks for more`);
    expect(exitCode).toBe(2);
  });

  test("a task may narrow, and may widen once it is trusted as it is", async () => {
    await using server = modelServer(() => say("Done."));
    const narrow = task("mode: read-only\ntools: read\nmaxTurns: 2\ndeny: read(secret)", "Go");
    using box = project(
      { ".phi/tasks/narrow.md": narrow, ".phi/tasks/wide.md": task("network: true", "Go") },
      server.env(),
    );
    expect(await box.phi(["run", "/narrow"])).toMatchObject({ exitCode: 0 });
    expect(toolsOf(server.requests[0])).toEqual(["read", "give_up"]);
    expect(await box.shell("phi trust && phi run /wide")).toMatchObject({ exitCode: 0 });
    box.write(".phi/tasks/wide.md", task("mode: full", "Go"));
    expect(await box.phi(["run", "/wide"])).toMatchObject({ exitCode: 2 });
  });

  test("a task may not be a link to the user's files", async () => {
    using box = project();
    mkdirSync(box.path(".claude/commands"), { recursive: true });
    symlinkSync(box.home.write("diary.txt", "Private."), box.path(".claude/commands/t.md"));
    expect(await box.phi(["run", "/t"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("is a link") });
  });
});
