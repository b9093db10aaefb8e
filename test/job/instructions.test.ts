import { expect, test } from "bun:test";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

async function run(files, { home = {}, steps = [], args = [] } = {}) {
  await using server = modelServer([...steps, say("Done")]);
  using box = project(files, server.env());
  for (const [path, text] of Object.entries(home)) box.home.write(path, text);
  const { exitCode, stderr } = await box.phi(["run", ...args, "go"]);
  const { system, messages } = server.requests.at(-1);
  const results = messages.filter(({ role }) => role === "tool").map(({ text }) => text);
  return { exitCode, stderr, system, results, rules: system.match(/RULE-\w+/g) ?? [] };
}

test.each([
  [{ "AGENTS.md": Buffer.from("\ufeffRULE-a", "utf16le"), "CLAUDE.md": "RULE-b", "GEMINI.md": "RULE-c" }, ["a"]],
  [{ ".claude/CLAUDE.md": "RULE-a", ".claude/rules/web/b.md": "RULE-b", ".cursorrules": "RULE-c" }, ["a", "b"]],
  [{ "gemini.md": "RULE-a" }, ["a"]],
  [{ ".github/copilot-instructions.md": "RULE-a", ".github/instructions/b.instructions.md": "RULE-b" }, ["a", "b"]],
  [
    {
      ".cursor/rules/a.mdc": "---\r\nglobs:\r\nalwaysApply: true\r\n---\r\nRULE-a",
      ".cursor/rules/b.mdc": "---\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\nRULE-b",
      ".cursor/rules/c.mdc": "---\ndescription:\nglobs:\nalwaysApply: false\n---\nRULE-c",
    },
    ["a", "b"],
  ],
  [
    {
      ".windsurf/rules/a.md": "---\ntrigger: model_decision\ndescription: When writing Rust\n---\nRULE-a",
      ".windsurf/rules/b.md": "---\ntrigger: manual\ndescription: Releases\n---\nRULE-b",
    },
    ["a"],
  ],
  [
    {
      "CLAUDE.md": "RULE-a. See @docs/b.md, ask @docs or @ada, and not `@c.md`.",
      "docs/b.md": "RULE-b\n@../CLAUDE.md\n@deep.txt",
      "docs/deep.txt": "RULE-deep",
      "c.md": "RULE-c",
    },
    ["a", "b", "deep"],
  ],
])("the instructions that a team already has are loaded (%#)", async (files, expected) => {
  const { rules, stderr } = await run(files, { home: { ".phi/AGENTS.md": "RULE-own" } });
  expect(rules).toEqual(["own", ...expected].map((name) => `RULE-${name}`));
  expect(stderr).not.toContain("Left out");
});

test("a rule for some files says which", async () => {
  const { system } = await run({ ".claude/rules/api.md": '---\npaths:\n  - "api/**"\n---\nRULE-a' });
  expect(system).toContain("(.claude/rules/api.md, for api/**)\nRULE-a");
});

test("an import that a tool could not read, or that is missing or garbled, is a warning and no more", async () => {
  const files = {
    "AGENTS.md": "RULE-a @~/.ssh/id_rsa @private.md @gone.md @legacy.md",
    "private.md": "RULE-denied",
    "legacy.md": Buffer.from("RULE-caf\xe9", "latin1"),
  };
  const options = { home: { ".ssh/id_rsa": "RULE-key" }, args: ["--deny", "read(private.md)"] };
  const { exitCode, rules, stderr } = await run(files, options);
  expect([exitCode, rules]).toEqual([0, ["RULE-a"]]);
  expect(stderr).toMatch(/id_rsa[^]*private\.md[^]*gone\.md[^]*legacy\.md. It is not UTF-8/);
});

test("a deeper folder's instructions come once, with the first result from there", async () => {
  const files = {
    "packages/web/AGENTS.md": "RULE-web",
    "packages/web/src/a.ts": "old",
    "packages/api/CLAUDE.md": "RULE-api",
    "node_modules/x/AGENTS.md": "RULE-x",
    "node_modules/x/a.js": "",
    "packages/web/src/agents.md": "RULE-page",
  };
  const steps = [
    call("edit", { path: "packages/web/src/a.ts", old_text: "old", new_text: "new" }),
    call("read", { path: "packages/web/src/a.ts" }),
    call("bash", { command: "cd packages/api && true" }),
    call("read", { path: "node_modules/x/a.js" }),
  ];
  const { rules, results } = await run(files, { steps });
  expect([rules, ...results.map((text) => text.match(/RULE-\w+/g))]).toEqual([
    [],
    ["RULE-web"],
    null,
    ["RULE-api"],
    null,
  ]);
});

test("a deeper folder's instructions come again once a revert has taken them out of view", async () => {
  const look = call("read", { path: "web/a.ts" });
  const steps = [look, call("revert_to_state", { category: "tangent", step: "n0", summary: "Seen." }), look];
  const { results } = await run({ "web/AGENTS.md": "RULE-web", "web/a.ts": "" }, { steps, args: ["--revert"] });
  expect(results).toEqual([expect.stringContaining("RULE-web")]);
});

test("phi doctor lists what is loaded and what is not", async () => {
  using box = project({ "AGENTS.md": "A @gone.md", "GEMINI.md": "B" });
  const { checks } = JSON.parse((await box.phi(["doctor", "--json"])).stdout);
  expect(checks.filter(({ name }) => name === "instructions")).toMatchObject([
    { status: "ok", detail: "Loaded AGENTS.md" },
    { status: "warning", detail: expect.stringContaining("Left out gone.md") },
    { status: "ok", detail: "Left out GEMINI.md. AGENTS.md takes its place." },
  ]);
});
