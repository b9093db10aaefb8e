import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { assertRulesFit } from "../../src/safety/permissions/rule-fit.ts";
import { call } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bash, PLANTED, runSteps } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";

const denying = (...deny) => JSON.stringify({ permissions: { deny, allow: ["Bash", "Write(~/**)"] } });

underEachAsEach(({ checkout, run }) => {
  test("deny rules hold in other agents' spelling, and from their settings, which allow nothing", async () => {
    using box = checkout({
      ".claude/settings.json": `\uFEFF// Shared\r\n${denying("Read(./app/keys.txt)", "WebFetch(domain:a.example)")}`,
      ".gemini/settings.json": JSON.stringify({ tools: { exclude: ["run_shell_command(mv)"] } }),
      "app/keys.txt": PLANTED,
      "app/a.md": "old",
    });
    box.home.write(".claude/settings.json", denying("Bash(touch *)"));
    box.commit();
    const refused = [
      ...["rm a.md", "mv a.md b.md", "touch c.md", "cat keys.txt"].map(bash),
      call("write", { path: "a.md", content: "new" }),
      call("read", { path: "keys.txt" }),
      call("write", { path: box.home.path("planted"), content: "" }),
    ];
    const flags = ["-C", "app", "--deny", "Bash(rm:*)", "--deny", "Edit(a.md)"];
    const { results, stdout } = await run(box, [...refused, call("grep", { pattern: "planted" })], flags);
    for (const result of results.slice(0, -1)) expect(result).toStartWith("Denied");
    expect([results.length, box.read("app/a.md")]).toEqual([8, "old"]);
    expect(stdout).not.toContain(PLANTED);
  });

  test("in read-only mode, an allowed command cannot write either", async () => {
    using box = checkout({ "a.js": "committed" });
    box.commit();
    box.write("a.js", "edited");
    const steps = [bash("git checkout main -- a.js"), bash("git branch other"), bash("git branch")];
    const { results } = await run(box, steps, ["--mode", "read-only", "--allow", "bash(git *)"]);
    expect([box.read("a.js"), results[2]]).toEqual(["edited", "* main\n[Exit code 0]"]);
  });
});

test("read-only mode with no sandbox runs no command, whatever allows it", async () => {
  using box = project({}, { PHI_SANDBOX: "none" });
  const { exitCode } = await runSteps(box, [bash("touch a")], ["--mode", "read-only", "--allow", "bash(touch *)"]);
  expect([exitCode, existsSync(box.path("a"))]).toEqual([2, false]);
});

test("another agent's settings that cannot be read stop the job, unless it is isolated", async () => {
  using box = project({ ".claude/settings.local.json": '{"permissions": {"deny": [' });
  const { exitCode, stderr } = await runSteps(box, []);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("settings.local.json")]);
  expect((await runSteps(box, [], ["--isolated"])).exitCode).toBe(0);
});

test.each([
  [["--deny", "bsh(rm *)"], "Did you mean bash?"],
  [["--allow", "WebFetch(domain:a.example)"], "can match nothing"],
  [["--deny", "Bash(rm *),Edit(a.md)"], "holds several rules"],
  [["--deny", "bash( )"], "is not a rule"],
])("%j is exit 2 before any model call", async (flags, message) => {
  using box = project();
  const { exitCode, stderr, requests } = await runSteps(box, [], flags);
  expect([exitCode, requests.length, stderr]).toEqual([2, 0, expect.stringContaining(message)]);
});

test("a rule may be for a server that this job lacks, but not miss a tool of one that it has", () => {
  const check = (rule) => () => assertRulesFit({ allow: [], deny: [rule] }, ["github__delete_repo", "deploy"]);
  const fitting = [
    "mcp__github",
    "mcp__github__delete_repo",
    "gitlab__delete",
    "s__*",
    "github__merge*",
    "release*",
    "deploy(*prod*)",
  ];
  for (const rule of fitting) expect(check(rule)).not.toThrow();
  for (const rule of ["github__delete_rep", "githb__*", "release", "deploy(prod)"]) {
    expect(check(rule)).toThrow("can match nothing");
  }
});
