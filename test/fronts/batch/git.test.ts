import { expect, test } from "bun:test";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { byId, numbered, promptOf, results, taskLines } from "../../support/batch.ts";
import { call, modelServer, say, stall } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const BATCH = ["batch", "-", "--out", "out"];

/** Runs the prompt as a command, and answers with its output. */
const shellModel = (request) =>
  request.lastResult === undefined ? call("bash", { command: promptOf(request) }) : say(request.lastResult);

function repository(files, env = {}) {
  const box = project(files, env);
  box.commit();
  return box;
}

test("each task that may write has a worktree and leaves a patch, and the user's tree is untouched", async () => {
  await using server = modelServer(shellModel);
  using temp = scratch();
  using box = repository({ "a.txt": "one\n", "sub/b.txt": "b\n" }, { ...server.env(), TMPDIR: temp.dir });
  box.write("a.txt", "draft\n");
  const tasks = [
    ...numbered(6).map(({ id }) => ({ id, prompt: `echo ${id} >> a.txt; cat a.txt`, verify: `grep ${id} a.txt` })),
    { id: "sub/b.txt", prompt: "echo more >> b.txt", cwd: "sub" },
    { id: "idle", prompt: "ls" },
  ];
  expect((await box.phi(BATCH, { stdin: taskLines(tasks) })).exitCode).toBe(0);
  const { t4, idle, "sub/b.txt": nested } = byId(box);
  expect(t4).toMatchObject({ changed: ["a.txt"], patch: box.path("out/patches/t4.patch"), verify: { passed: true } });
  expect(t4.text).toStartWith("draft\nt4\n[");
  expect(idle).not.toHaveProperty("patch");
  expect(nested).toMatchObject({ changed: ["sub/b.txt"], patch: box.path("out/patches/sub%2Fb.txt.patch") });
  expect((await box.shell("git status --short")).stdout).toBe(" M a.txt\n");
  expect(readdirSync(temp.dir)).toEqual([]);
  await box.shell(`git apply ${t4.patch} ${nested.patch}`);
  expect([box.read("a.txt"), box.read("sub/b.txt")]).toEqual(["draft\nt4\n", "b\nmore\n"]);

  await box.phi(BATCH, { stdin: taskLines([{ id: "t4", prompt: "ls" }]) });
  expect(existsSync(t4.patch)).toBe(false);
});

test("outside a repository, a task that may write is refused up front", async () => {
  await using server = modelServer([say("Done.")]);
  using box = project({}, server.env());
  const reader = { id: "reader", prompt: "x", tools: "read,grep" };
  const refused = await box.phi(BATCH, { stdin: taskLines([reader, { id: "writer", prompt: "x" }]) });
  expect(refused.exitCode).toBe(2);
  expect(refused.stderr).toMatch(/^error: stdin:2: .* not in a git repository.*--mode read-only\.\n$/);
  const allowed = [...BATCH, "--mode", "read-only", "--allow", "write"];
  expect((await box.phi(allowed, { stdin: taskLines(numbered(1)) })).exitCode).toBe(2);
  expect((await box.phi(BATCH, { stdin: taskLines([reader]) })).exitCode).toBe(0);
});

test("repo and ref name a commit of a local or remote repository", async () => {
  await using server = modelServer(shellModel);
  using other = repository({ "v.txt": "first\n", "sub/w.txt": "inner\n" });
  symlinkSync(other.home.dir, other.path("link"));
  await other.shell("git tag -a v1 -m v1; echo second > v.txt; git add -A; git commit -qm more; echo draft > v.txt");
  const v1 = (await other.shell("git rev-parse v1^{commit}")).stdout.trim();
  const url = `file://${other.dir}`;
  using temp = scratch();
  using box = project({}, { ...server.env(), TMPDIR: temp.dir });
  const tasks = [
    { id: "head", prompt: "cat v.txt", repo: other.dir },
    { id: "tag", prompt: "cat v.txt", repo: other.dir, ref: "v1", mode: "read-only" },
    { id: "remote", prompt: "cat w.txt; echo x >> w.txt", repo: url, cwd: "sub" },
    { id: "remoteTag", prompt: "cat v.txt", repo: url, ref: "v1" },
    { id: "noRef", prompt: "ls", repo: url, ref: "v9" },
    { id: "linked", prompt: "touch x", repo: url, cwd: "link" },
  ];
  expect((await box.phi(BATCH, { stdin: taskLines(tasks) })).exitCode).toBe(1);
  const text = (start) => expect.stringMatching(`^${start}`);
  expect(byId(box)).toMatchObject({
    head: { text: text("second") },
    tag: { text: text("first"), commit: v1 },
    remote: { text: text("inner"), changed: ["sub/w.txt"] },
    remoteTag: { text: text("first"), commit: v1 },
    noRef: { exitCode: 1, error: { message: text("Cannot fetch v9") } },
    linked: { exitCode: 2, error: { message: text("link is no folder") } },
  });
  expect(readdirSync(temp.dir)).toEqual([]);
  const typo = await box.phi(BATCH, { stdin: taskLines([{ ...tasks[0], ref: "v9" }]) });
  expect(typo).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("no branch, tag or commit v9") });
});

test("nothing is loaded from a task's checkout, even with --trust", async () => {
  await using server = modelServer(() => say("Done."));
  using marks = scratch();
  using other = repository({
    ".phi/config.yaml": "appendSystem: PLANTED",
    ".phi/extensions/x/phi.yaml": "name: x\nexec: ./run.sh\n",
    ".mcp.json": JSON.stringify({ mcpServers: { x: { command: "touch", args: [marks.path("mcp")] } } }),
  });
  other.write(".phi/extensions/x/run.sh", `#!/bin/sh\ntouch ${marks.path("extension")}`, { mode: 0o755 });
  using box = project({}, server.env());
  const tasks = [
    { id: "repo", prompt: "x", repo: other.dir },
    { id: "cwd", prompt: "x", cwd: other.dir },
    { id: "inPlace", prompt: "x", cwd: other.dir, mode: "read-only" },
  ];
  const { exitCode, stderr } = await box.phi([...BATCH, "--trust"], { stdin: taskLines(tasks) });
  expect({ exitCode, marks: readdirSync(marks.dir) }).toEqual({ exitCode: 0, marks: [] });
  expect(stderr).not.toContain("warning");
  expect(server.requests.filter(({ raw }) => raw.includes("PLANTED"))).toEqual([]);
});

test("the copies of a killed batch are removed by the next", async () => {
  await using server = modelServer((_, index) => (index < 2 ? stall() : say("Done.")));
  using temp = scratch();
  using box = repository({ "a.txt": "one\n" }, { ...server.env(), TMPDIR: temp.dir });
  const stdin = taskLines(numbered(2));
  const { child } = box.start(BATCH, { stdin });
  await until(() => server.requests.length === 2);
  child.kill("SIGKILL");
  await child.exited;
  const copies = () => [...new Bun.Glob("phi-batch-*/*/original").scanSync({ cwd: temp.dir, onlyFiles: false })];
  expect(copies()).toHaveLength(2);
  expect((await box.phi(BATCH, { stdin })).exitCode).toBe(0);
  expect(results(box)).toHaveLength(2);
  expect(readdirSync(temp.dir).filter((name) => name.startsWith("phi-batch-"))).toEqual([]);
});

test("tasks see the history, even a shallow one, but share no stash or branch with each other or the user", async () => {
  const bothStashed = Promise.withResolvers();
  let stashed = 0;
  await using server = modelServer(async (request) => {
    const [id, step] = [promptOf(request), request.messages.filter(({ role }) => role === "tool").length];
    if (step === 0) return call("bash", { command: `echo ${id} >> a.txt; git branch mine; git stash -q` });
    if (step === 2) return say(request.lastResult);
    if (++stashed === 2) bothStashed.resolve();
    await bothStashed.promise;
    return call("bash", { command: "git stash list | wc -l; git stash pop -q; cat a.txt; git log --format=%s main" });
  });
  using origin = repository({ "a.txt": "one\n" });
  await origin.shell("git commit -q --allow-empty -m second");
  using box = project({}, server.env());
  await box.shell(
    `git clone -q --depth 1 file://${origin.dir} . && git config user.name T && git config user.email t@example.com`,
  );
  expect((await box.phi(BATCH, { stdin: taskLines(numbered(2)) })).exitCode).toBe(0);
  for (const { id, text } of results(box)) expect(text.trim()).toStartWith(`1\none\n${id}\nsecond\n[`);
  expect((await box.shell("git branch; git stash list; git worktree list | wc -l")).stdout).toBe("* main\n1\n");
});

test("the files of a repository that a task makes are in its patch", async () => {
  await using server = modelServer(shellModel);
  using temp = scratch();
  using box = repository({ "a.txt": "one\n" }, { ...server.env(), TMPDIR: temp.dir });
  const prompt =
    "git init -q inner; cd inner; echo x > x; git add x; git -c user.name=T -c user.email=t@example.com commit -qm x";
  const { exitCode } = await box.phi([...BATCH, "--mode", "full"], { stdin: taskLines([{ id: "a", prompt }]) });
  expect(exitCode).toBe(0);
  expect((await box.shell("git apply out/patches/a.patch && cat inner/x")).stdout).toBe("x\n");
});

test("tasks in different repositories have their own set-up and protection, and say where their patch belongs", async () => {
  await using server = modelServer(shellModel);
  using web = repository({ "a.txt": "one\n", ".gitignore": "deps\n" });
  using api = repository({ "a.txt": "one\n", "spec.txt": "strict\n" });
  await web.shell("git branch next; git tag v1");
  await api.shell("git remote add origin https://me:hunter2@example.com/acme/api.git");
  const commitOf = async (repo) => (await repo.shell("git rev-parse HEAD")).stdout.trim();
  const url = `file://${web.dir}`;
  using box = project({}, server.env());
  const tasks = [
    {
      id: "web",
      prompt: "cat deps >> a.txt",
      repo: url,
      ref: "next",
      setup: "echo lib > deps",
      verify: "grep lib a.txt",
    },
    { id: "tag", prompt: "ls", repo: url, ref: "v1", setup: "exit 7" },
    { id: "api", prompt: "echo lax > spec.txt", repo: api.dir, protect: "spec.txt", verify: "grep lax spec.txt" },
  ];
  await box.phi([...BATCH, "--meta", "campaign=spring"], { stdin: taskLines(tasks) });
  expect(byId(box)).toMatchObject({
    web: { exitCode: 0, changed: ["a.txt"], repository: url, commit: await commitOf(web), branch: "next" },
    tag: { exitCode: 2, repository: url },
    api: { repository: "https://example.com/acme/api.git", commit: await commitOf(api), branch: "main" },
  });
  expect(byId(box).web.meta).toEqual({ campaign: "spring" });
  expect(byId(box).tag).not.toHaveProperty("branch");
  expect(byId(box).api.exitCode).not.toBe(0);
});
