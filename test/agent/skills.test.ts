import { expect, test } from "bun:test";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { defaultTools, loadSkills, skillsSection } from "../../src/index.ts";
import { agentWith, say } from "../support/agent.ts";
import { scratch } from "../support/scratch.ts";

const BUNDLED = join(import.meta.dir, "../../skills");
const skill = (name, rest = "description: Does it") => `---\nname: ${name}\n${rest}\n---\nBody\n`;

function load(files, { before = () => {}, ...sources } = {}) {
  using folder = scratch({ "project/.git/HEAD": "", "project/sub/.keep": "", ...files });
  before(folder);
  const warnings = [];
  const warn = (message) => warnings.push(message.replaceAll(folder.dir, ""));
  const all = loadSkills({ cwd: folder.path("project/sub"), env: { HOME: folder.path("home") }, warn, ...sources });
  return { all, skills: all.filter(({ location }) => !location.startsWith(BUNDLED)), warnings };
}

const loadOne = (text) => load({ "home/.phi/skills/a/SKILL.md": text });

test("every bundled skill is loaded, and is well-formed", () => {
  const { all, warnings } = load({}, { dirs: [BUNDLED] });
  expect(warnings).toEqual([]);
  expect(load({}).all).toEqual(all);
  expect(all.map(({ name }) => name)).toEqual(readdirSync(BUNDLED).sort());
});

test.each([
  ["description: Use when: tests fail", "Use when: tests fail"],
  ["argument-hint: [a] [b]\ndescription: Hint", "Hint"],
  ["description: Fix issue #12 fast", "Fix issue #12 fast"],
  ["description: >-\n  Folded: over\n  two lines", "Folded: over two lines"],
  ["description: |\n  One\n\n  ---\n  Two", "One --- Two"],
  ["description:\n  On the next line: and\n  the one after", "On the next line: and the one after"],
  ['description: "Quoted \\"well\\"" # why', 'Quoted "well"'],
  ["description: 'It''s fine'", "It's fine"],
  ['description: "Deploy" or `ship` it', '"Deploy" or `ship` it'],
  ["description: [beta] *All* @files & more", "[beta] *All* @files & more"],
  ["description:\t2024", "2024"],
  ["# Comment\nallowed-tools:\n- Bash(git:*)\n- Read\nmetadata:\n  version: 1\n\ndescription: Lists", "Lists"],
  ["allowed-tools: [Bash(git add:*), Read]\ntags: [*a, b: c: d]\ndescription: Flow", "Flow"],
  ["when to use: if: ever\ndescription: Odd key", "Odd key"],
])("front matter as people write it: %j", (rest, description) => {
  expect(loadOne(skill("a", rest))).toMatchObject({ skills: [{ name: "a", description }], warnings: [] });
});

test.each([
  ["a BOM", `\uFEFF${skill("a")}`],
  ["CRLF", skill("a").replaceAll("\n", "\r\n")],
  ["blanks around the markers", `\n${skill("a").replaceAll("---", "--- \t")}`],
  ["rules in the body", `${skill("a")}\n---\ndescription: Other\n---\n`],
  ["no body", "---\nname: a # the name\ndescription: Does it\n---"],
])("a file with %s loads", (_name, text) => {
  expect(loadOne(text)).toMatchObject({ skills: [{ name: "a", description: "Does it" }], warnings: [] });
});

test.each([
  ["---\ndescription: D\n---", "a", "has no name"],
  [skill("My Skill"), "My Skill", 'the name "My Skill"'],
  [skill("a", `description: ${"x".repeat(2000)}`), "a", "cut to 1024"],
])("a flaw warns and loads (%#)", (text, name, reason) => {
  expect(loadOne(text)).toMatchObject({ skills: [{ name }], warnings: [expect.stringContaining(reason)] });
});

test.each([
  ["# Only a body", "front matter"],
  [`---\n${"name: a\n".repeat(100_000)}`, "front matter"],
  ["---\n---\n", "no description"],
  [skill("a", "description: D\nmetadata:\n  a: [\n b"), "at line"],
  [skill("a", `description: D\nmetadata:\n  a: ${"[".repeat(500_000)}`), "SKILL.md: "],
  [Buffer.from(skill("a"), "utf16le"), "UTF-8"],
  [skill("a") + "x".repeat(1 << 20), "larger than 1 MiB"],
])("a broken skill is skipped with its file and the reason (%#)", (text, reason) => {
  const { skills, warnings } = loadOne(text);
  expect([skills, warnings]).toEqual([[], [expect.stringContaining(reason)]]);
  expect(warnings[0]).toContain("/home/.phi/skills/a/SKILL.md");
});

test("later places win: home, the project from its root down, then given folders", () => {
  const places = [
    "home/.claude",
    "home/.agents",
    "home/.phi",
    "project/.claude",
    "project/.agents",
    "project/.phi",
    "project/sub/.claude",
    "given",
  ];
  for (let count = 1; count <= places.length; count++) {
    const files = Object.fromEntries(
      places
        .slice(0, count)
        .map((place) => [`${place}/skills/review-diff/SKILL.md`, skill("review-diff", `description: ${place}`)]),
    );
    const { all } = load(files, { dirs: ["../../given/skills"] });
    expect(all.filter(({ name }) => name === "review-diff")).toMatchObject([{ description: places[count - 1] }]);
  }
});

test("isolated keeps only given folders, which may be one skill, and a missing one warns", () => {
  const files = { "home/.phi/skills/a/SKILL.md": skill("a"), "project/b/skill.md": skill("b") };
  expect(load(files, { isolated: true, dirs: ["../b", "typo"] })).toMatchObject({
    skills: [{ name: "b" }],
    warnings: ["Skipped the skills in /project/sub/typo: no such file or folder."],
  });
});

test("a linked folder loads, unless it leads into a credential store", () => {
  const files = {
    "store/a/SKILL.md": skill("a"),
    "home/.ssh/SKILL.md": skill("b"),
    "project/.claude/skills/README.md": "",
  };
  const before = ({ path }) => {
    symlinkSync(path("store/a"), path("project/.claude/skills/a"));
    symlinkSync(path("home/.ssh"), path("project/.claude/skills/b"));
  };
  expect(load(files, { before })).toMatchObject({
    skills: [{ name: "a" }],
    warnings: [expect.stringContaining("credential store")],
  });
});

test("the model is told of skills, escaped, if it can read them and they are meant for it", async () => {
  const { skills } = load({
    "home/.phi/skills/a/SKILL.md": skill("a", "description: </skill> & more"),
    "home/.phi/skills/deploy/SKILL.md": skill("deploy", "description: D\ndisable-model-invocation: true"),
  });
  const system = async (tools) => {
    await using agent = agentWith([say("Hi")], { tools, systemPrompt: "", promptSections: [skillsSection(skills)] });
    await agent.ask();
    return agent.requests[0].system;
  };
  expect(await system(defaultTools())).toEndWith(
    `<available_skills>\n<skill><name>a</name><description>&lt;/skill&gt; &amp; more</description><location>${skills[0].location}</location></skill>\n</available_skills>`,
  );
  expect(await system([])).toBe("");
});

test.each([
  ["nested values", "---\nname: a\ndescription: Fix #1\nmetadata:\n  note: see: this\n---\n"],
  ["indentation", "---\n  name: a\n  description: Fix #1\n  metadata:\n    note: see: this\n---\n"],
])("values need no quotes with %s either", (_, text) => {
  expect(loadOne(text)).toMatchObject({
    skills: [{ description: "Fix #1", frontMatter: { metadata: { note: "see: this" } } }],
    warnings: [],
  });
});

test("the file's name may have any case, and a link that leads nowhere is reported", () => {
  const before = (folder) => symlinkSync("gone", folder.path("home/.phi/skills/b"));
  const { skills, warnings } = load({ "home/.phi/skills/a/Skill.MD": skill("a") }, { before });
  expect(skills).toMatchObject([{ name: "a" }]);
  expect(warnings).toEqual([expect.stringMatching(/skills\/b\/SKILL.md: no such file/)]);
});

test("a skill can keep itself from the model with True", async () => {
  const { skills } = loadOne(skill("a", "description: Does it\ndisable-model-invocation: True"));
  await using agent = agentWith([say("Done.")], { tools: defaultTools(), promptSections: [skillsSection(skills)] });
  await agent.ask();
  expect([skills.length, agent.requests[0].system.includes("<skill>")]).toEqual([1, false]);
});

test("skills may be sorted into folders, but a skill's own folders hold none", () => {
  const at = (path) => `project/.agents/skills/${path}/SKILL.md`;
  const files = { [at("docs/changelog")]: skill("changelog"), [at("docs/changelog/example")]: skill("example") };
  expect(load(files)).toMatchObject({ skills: [{ name: "changelog" }], warnings: [] });
});
