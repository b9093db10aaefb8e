import { expect, test } from "bun:test";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { pdf } from "../support/tools.ts";

const skill = (name, description) => `---\nname: ${name}\ndescription: ${description}\n---\nBody of ${name}\n`;
const names = ({ tools }) => tools.map(({ name }) => name);

test("what differs between jobs is in the first message, and the system prompt and tools are the same", async () => {
  await using server = modelServer(() => say("Done"));
  const files = { "AGENTS.md": "Use tabs.", "src/a.ts": "", ".agents/skills/a/SKILL.md": skill("a", "Does a") };
  using first = project(files, server.env());
  using second = project(files, server.env());
  first.commit();
  await first.phi(["run", "--allow", "bash(npm install *)", "--deny", "bash(rm *)", "go"]);
  await second.phi(["run", "--network", "go"]);

  const [a, b] = server.requests;
  expect([a.system, a.tools]).toEqual([b.system, b.tools]);
  for (const fact of [first.dir, ".agents/, src/, AGENTS.md", "on branch main", "Mode: workspace", "no network"]) {
    expect(a.terms).toContain(fact);
  }
  expect(a.terms).toMatch(/Allowed.*bash\(npm install \*\)\nDenied: bash\(rm \*\)/);
  expect(b.terms).toMatch(/not a repository[^]*can use the network/);
});

test("a session's terms stay as they were told, and a later prompt has only those that changed", async () => {
  await using server = modelServer(() => say("Done"));
  using box = project({}, server.env());
  await box.phi(["run", "one"]);
  box.write("new/file", "");
  await box.phi(["run", "-c", "two"]);
  await box.phi(["run", "-c", "--network", "three"]);

  const [one, two, three] = server.requests.map(({ terms }) => terms);
  expect(two).toBe(one);
  expect(three).toStartWith(one);
  expect(three.slice(one.length)).toMatch(/replace the earlier ones[^]*can use the network/);
});

test.each([
  ["fix the failing test", "Start from the first error"],
  ["Review this", "Report what would go wrong"],
  ["write a commit message", "Read the change"],
  ["add a review page", undefined],
])(
  "%j gets the bundled skill that fits it, with no path, in a first request of at most 6 KB",
  async (prompt, advice) => {
    await using server = modelServer([say("Done")]);
    const crowded = Array.from({ length: 99 }, (_, i) => [`a-file-with-a-rather-long-name-${i}.config.js`, ""]);
    using box = project(Object.fromEntries(crowded), server.env("openai-responses"));
    box.commit();
    await box.phi(["run", "--worktree", "--verify", "true", "--protect", "*.js", prompt]);
    const [{ terms, raw, bytes }] = server.requests;
    expect(/<advice>\n.*\n\n(.*)/.exec(terms)?.[1]).toEqual(advice && expect.stringContaining(advice));
    expect(raw).not.toContain("SKILL");
    expect(bytes).toBeLessThanOrEqual(6000);
  },
);

test("400 skills are searched, not listed", async () => {
  const many = Array.from({ length: 399 }, (_, i) => [
    `s${i}`,
    `Handles the widget numbered ${i} and all that goes with it`,
  ]);
  const files = [...many, ["notes", "Writes release notes"]].map(([name, description]) => [
    `.agents/skills/${name}/SKILL.md`,
    skill(name, description),
  ]);
  await using server = modelServer([
    call("find_skills", { query: "write the notes for a release" }),
    ({ lastResult }) => call("read", { path: /<location>(.*?)</.exec(lastResult)[1] }),
    say("Done"),
  ]);
  using box = project(Object.fromEntries(files), server.env());
  await box.phi(["run", "go"]);
  expect(server.requests[0].bytes).toBeLessThanOrEqual(6000);
  expect(server.requests[2].lastResult).toContain("Body of notes");
});

test("hundreds of skills are not read until they are searched", async () => {
  const files = Array.from({ length: 200 }, (_, i) => [`.agents/skills/s${i}/SKILL.md`, skill(`s${i}`, i ? "A" : "")]);
  await using server = modelServer([say("Done"), call("find_skills", { query: "s1" }), say("Done")]);
  using box = project(Object.fromEntries(files), server.env());
  expect((await box.phi(["run", "go"])).stderr).not.toContain("has no description");
  expect((await box.phi(["run", "go"])).stderr).toContain("s0/SKILL.md has no description");
});

test("a project's own skill takes the place of its bundled namesake", async () => {
  await using server = modelServer([say("Done")]);
  using box = project({ ".agents/skills/review-diff/SKILL.md": skill("review-diff", "Ours") }, server.env());
  await box.phi(["run", "Review this"]);
  expect(server.requests[0].system).toContain("Ours");
  expect(server.requests[0].terms).not.toContain("<advice>");
});

test("a read-only job is not offered write or edit, so trying one does not block it", async () => {
  await using server = modelServer([call("write", { path: "a", content: "" }), say("Looks fine"), say("Done")]);
  using box = project({}, server.env());
  expect(await box.phi(["run", "--mode", "read-only", "go"])).toMatchObject({ exitCode: 0, stdout: "Looks fine\n" });
  await box.phi(["run", "--mode", "read-only", "--allow", "write(notes.md)", "go"]);
  expect(names(server.requests[0])).toEqual(["bash", "read", "ls", "grep", "give_up"]);
  expect(names(server.requests[2])).toContain("write");
  expect(server.requests[0].tools.at(-1).description).toMatch(/impossible[^]*to finish, reply/);
});

test("a task file may be UTF-16", async () => {
  await using server = modelServer([say("Done")]);
  using box = project({ "t.md": Buffer.from("\ufeff---\r\ntools: none\r\n---\r\nGrüße", "utf16le") }, server.env());
  await box.phi(["run", "--task", "t.md"]);
  expect([names(server.requests[0]), server.requests[0].messages[0].text]).toEqual([["give_up"], "Grüße"]);
});

test("attachments may be PDFs, notebooks or UTF-16, and a legacy encoding is named", async () => {
  await using server = modelServer([say("Done")]);
  const files = {
    "a.pdf": pdf("From the PDF"),
    "b.ipynb": JSON.stringify({ cells: [{ cell_type: "markdown", source: ["From the ", "notebook"] }] }),
    "c.txt": Buffer.from("\ufeffFrom Notepad", "utf16le"),
    "d.txt": Buffer.from("caf\xe9", "latin1"),
  };
  using box = project(files, server.env());
  const { stdout } = await box.phi(["run", ...Object.keys(files).flatMap((name) => ["-f", name]), "go"]);
  expect(stdout).toBe("Done\n");
  expect(server.requests[0].messages[0].text).toMatch(
    /Page 1 of 1]\nFrom the PDF[^]*From the notebook[^]*From Notepad[^]*not UTF-8/,
  );
});
