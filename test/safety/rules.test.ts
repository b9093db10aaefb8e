import { describe, expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import * as fc from "fast-check";
import { PermissionRules } from "../../src/safety/permissions/permission-rules.ts";
import { allowFlag, matchesText } from "../../src/safety/permissions/rule-syntax.ts";
import { project } from "../support/phi.ts";

const policyIn = (box, options) =>
  new PermissionRules({ cwd: box.dir, env: box.env, tempDir: () => "/no-temp", confines: () => true, ...options });

describe("commands", () => {
  const rules = {
    mode: "read-only",
    allow: ["bash(git *)", "bash(head *)", "write(out/**)"],
    deny: ["bash(git clean *)", "read(.env)"],
  };
  const CASES = {
    allowedByRule: [
      "git log | head",
      "git",
      "git log 2>&1 >/dev/null",
      'git commit -m "a; b"',
      "git log $(git rev-parse HEAD) > out/a",
      "(git fetch || git status) && head <<< x",
    ],
    allowedByMode: [
      ...["git log && touch x", "git log $(touch x)", "git log `touch x`", "git log\ntouch x", "git log & touch x"],
      ...["head <(touch x)", "head <<E\n$(touch x)\nE", 'git log "${A:-$(touch x)}"', "git log > x", "git log > $F"],
      ...["git log >/dev/tcp/localhost/1", "git log > out/../x", "GIT_SSH_COMMAND=x git fetch", "PATH=.; git log"],
      ...["for PATH in .; do git log; done", "git() { git x; }; git log", "git log $((a[$(git x)]))", "git log ${A@P}"],
      ...["git log 'unclosed", "git log $(", "./git log", "gitx", "'git log'", "$G log", "echo git clean -fd", ""],
    ],
    denied: [
      ...[
        "git fetch; git clean -fd",
        "git clean",
        "echo $(git clean -fd)",
        "/usr/bin/git clean -fd",
        "g\\it 'clean' -f",
      ],
      ...["A=1 git  clean -f", "env A=1 timeout 5 git clean -f", "bash -lc 'git clean -f'", "eval git clean -f"],
      ...["for a in b; do git clean -f; done", "head < .env"],
      ...["cat -n .env", "grep -i key ./.env", "sh -c '. .env'", "cp .env x"],
    ],
  };
  test.each(Object.entries(CASES).flatMap(([status, commands]) => commands.map((command) => [command, status])))(
    "%j is %s",
    async (command, status) => {
      using box = project();
      expect((await policyIn(box, rules).judgeCommand(command, "bash")).status).toBe(status);
    },
  );

  test.each([
    ["Bash(rm:*)", "rm -r x", "denied"],
    ["Bash(rm:*)", "rmdir x", "allowedByMode"],
    ["Bash(npm run test:*)", "npm run test:unit", "denied"],
    ["Bash( rm * )", "rm x", "denied"],
    ["run_shell_command(git push)", "git push -f", "denied"],
    ["Shell(rm)", "cd a && rm x", "denied"],
    ["Edit(a.md)", "sed -i s/a/b/ a.md", "denied"],
    ["Edit(a.md)", "cp a.md b.md", "allowedByMode"],
    ["Read(.env)", "grep .env .gitignore; echo .env", "allowedByMode"],
  ])("with the deny rule %s, %j is %s", async (rule, command, status) => {
    using box = project();
    expect((await policyIn(box, { deny: [rule] }).judgeCommand(command, "bash")).status).toBe(status);
  });

  test("allowing a tool named shell does not allow bash", async () => {
    using box = project();
    expect((await policyIn(box, { allow: ["shell"] }).judgeCommand("ls", "bash")).status).toBe("allowedByMode");
  });

  test("deny wins over allow and over full mode, but does not bind the user's own commands", async () => {
    using box = project();
    const policy = policyIn(box, { mode: "full", allow: ["bash"], deny: ["bash(rm *)"] });
    expect((await policy.judgeCommand("rm x", "bash")).status).toBe("denied");
    expect((await policy.judgeCommand("rm x")).status).toBe("allowedByRule");
  });

  test("huge and deeply nested commands are judged, and not allowed", async () => {
    using box = project();
    for (const command of [`git ${"$(git ".repeat(5000)}`, "eval ".repeat(20_000), `git ${"a".repeat(1e6)}`]) {
      expect((await policyIn(box, rules).judgeCommand(command, "bash")).status).toBe("allowedByMode");
    }
  });

  test("the flag given for a command allows it", async () => {
    using box = project();
    const commands = fc
      .string({ unit: fc.constantFrom(..."ab *\\'\"$();|\n"), minLength: 1 })
      .filter((text) => text.trim());
    const property = fc.asyncProperty(commands, async (command) => {
      const rule = allowFlag("bash", { command }).slice("--allow '".length, -1).replaceAll("'\\''", "'");
      expect((await policyIn(box, { allow: [rule] }).judgeCommand(command, "bash")).status).toBe("allowedByRule");
    });
    await fc.assert(property, { seed: 1 });
  });

  test("a pattern matches as the regular expression for it does", async () => {
    const text = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
    const property = fc.property(text("ab*"), text("ab"), (pattern, subject) => {
      expect(matchesText(pattern, subject)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(subject));
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe("files", () => {
  test.each([
    [{}, "edit", "a.txt", "allowedByMode"],
    [{}, "write", "sub/.GIT/config", "ask"],
    [{}, "write", ".mcp.json", "ask"],
    [{}, "write", ".github/workflows/ci.yml", "allowedByMode"],
    [{ mode: "full" }, "write", ".git/config", "allowedByMode"],
    [{ mode: "read-only" }, "write", "a.txt", "ask"],
    [{ mode: "read-only", allow: ["write(docs/**)"] }, "edit", "docs/a/.b.md", "allowedByRule"],
    [{ mode: "read-only", allow: ["write(docs/**)"] }, "write", "docs/../a.md", "ask"],
    [{ allow: ["write(home/**)"] }, "write", "home/a", "ask"],
    [{ allow: ["write(~/**)"] }, "write", "home/a", "allowedByRule"],
    [{ allow: ["write(**)", "*"] }, "write", ".git/hooks/a", "ask"],
    [{ allow: ["write(.git/hooks/*)"] }, "write", ".git/hooks/a", "allowedByRule"],
    [{ allow: ["read(~/**)", "read"] }, "read", "home/.ssh/id", "ask"],
    [{ allow: ["read(~/.ssh/id)"] }, "read", "home/.ssh/id", "allowedByRule"],
    [{ deny: ["write(tests)"] }, "edit", "alias/a.ts", "denied"],
    [{ deny: ["write(alias/**)"], mode: "full" }, "write", "tests/a.ts", "denied"],
    [{ deny: ["Write(a.txt)"] }, "edit", "a.txt", "denied"],
    [{ deny: ["Edit(a.txt)"] }, "write", "a.txt", "denied"],
    [{ deny: ["Edit"] }, "write", "a.txt", "denied"],
    [{ deny: ["MultiEdit(/tests/**)"] }, "write", "tests/a.ts", "denied"],
    [{ deny: ["Read(*.ts)"] }, "read", "tests/a.ts", "denied"],
    [{ deny: ["read(*.ts)"] }, "read", "tests/a.ts", "allowedByMode"],
    [{ deny: ["Grep(./tests)"] }, "read", "tests/a.ts", "denied"],
    [{ deny: ["read($HOME/.ssh)"], mode: "full" }, "read", "home/.ssh/id", "denied"],
    [{ mode: "read-only", allow: ["Edit(*.ts)"] }, "write", "a.ts", "allowedByRule"],
    [{ mode: "read-only", allow: ["Edit(*.ts)"] }, "write", "tests/a.ts", "ask"],
    [{ allow: ["Glob(~/**)"] }, "read", "home/a", "ask"],
    [{ deny: ["write"] }, "edit", "a.txt", "allowedByMode"],
  ])("with %j, %s of %s is %s", (options, tool, path, status) => {
    using box = project({ "tests/a.ts": "" });
    box.home.write(".ssh/id", "");
    symlinkSync(box.home.dir, box.path("home"));
    symlinkSync("tests", box.path("alias"));
    expect(policyIn(box, options).judgeFile({ kind: tool === "read" ? "read" : "write", path }, tool).status).toBe(
      status,
    );
  });

  test("a link's own `..` is followed as the system follows it", () => {
    using box = project();
    box.home.write("deep/a", "");
    symlinkSync(box.home.path("deep"), box.path("out"));
    symlinkSync("out/../new", box.path("link"));
    const verdict = policyIn(box, {}).judgeFile({ kind: "write", path: "link" }, "write");
    expect(verdict).toMatchObject({ status: "ask", target: box.home.path("new"), destructive: true });
  });
});
