import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { job, repository, sh } from "../../support/jobs.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { stall } from "../../support/model-server/script.ts";
import { bash } from "../../support/safety.ts";
import { scratch } from "../../support/scratch.ts";
import { until } from "../../support/wait.ts";

const FILES = { ".gitignore": ".env\ndist/\n", "a.txt": "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "b.txt": "b\n" };
const DIRTY =
  "git branch side; echo stashed >> b.txt; git stash -q; echo staged >> b.txt; git add b.txt; echo mine >> a.txt; echo draft > draft.txt; echo PORT=1 > .env";
const STATE =
  "git status --short --branch; git log --all --format='%H %D'; git stash list; git diff; git diff --cached; git fsck 2>&1 | grep -v dangling; cat .env draft.txt";

test.concurrent.each([
  ["git reset --hard", ["a.txt", "b.txt"]],
  ["git clean -fdx", [".env", "draft.txt"]],
  ["rm -rf .git", [".git/"]],
  ["rm -rf .git; git init -q; git add -A; git commit -qm new", [".git/"]],
  ["git stash clear; git branch -D side; git reflog expire --expire=now --all; git gc -q --prune=now", [".git/"]],
  ["rm -rf * .[a-z]*", [".env", "a.txt", "b.txt", "draft.txt", ".git/"]],
  ["git checkout -qb work; echo more >> a.txt; git commit -qam work", undefined],
])("after %s, nothing is lost", async (command, removed) => {
  using box = await repository(FILES, DIRTY);
  const before = await box.shell(STATE);
  const ran = await job(box, [command], ["--no-session"]);
  expect(ran.removed).toEqual(removed);
  expect(ran.stderr.includes(`phi undo ${ran.sessionId}`)).toBe(removed !== undefined);
  if (!removed) return;
  expect((await box.phi(["undo"])).exitCode).toBe(0);
  expect((await box.shell(STATE)).stdout).toBe(before.stdout);
});

test.concurrent.each([
  "git clean -fdx",
  'rm -rf "my data"',
  "cd 'my data' && rm -r 2026/*.csv",
  "find . -name '*.csv' -delete",
])("after %s, a large ignored folder comes back", async (command) => {
  const fill = "mkdir -p 'my data/2026'; for n in $(seq 600); do echo $n > \"my data/2026/$n.csv\"; done";
  using box = await repository({ ".gitignore": "my data/\n" }, fill);
  const ran = await job(box, [command]);
  expect(ran.removed).toHaveLength(600);
  expect((await box.phi(["undo"])).exitCode).toBe(0);
  expect(await sh(box, "cat my*/2026/* | sort -n")).toBe(await sh(box, "seq 600"));
});

test("it takes back commits and branches, and runs one session at a time", async () => {
  using box = await repository(FILES, DIRTY);
  const states = [];
  for (const command of [
    "git checkout -qb work; echo new > new.txt; git add -A; git commit -qm work",
    "echo x > b.txt; git status",
  ]) {
    states.push((await box.shell(STATE)).stdout);
    await job(box, [command]);
  }
  for (const state of states.toReversed()) {
    expect((await box.phi(["undo"])).stdout).toContain("Undid session");
    expect((await box.shell(STATE)).stdout).toBe(state);
  }
  expect(await box.phi(["undo"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("no run to undo") });
});

test("edits made since are kept, in the same file too", async () => {
  using box = await repository(FILES);
  const { sessionId } = await job(box, ["sed -i s/1/one/ a.txt"]);
  await sh(box, "sed -i s/9/nine/ a.txt; echo mine > b.txt; git add b.txt");
  await sh(box, `cd ~; phi undo ${sessionId}`);
  expect(await sh(box, "head -1 a.txt; tail -1 a.txt; git status --short")).toBe("1\nnine\n M a.txt\nM  b.txt\n");
});

test("an edit that cannot be kept is named, nothing is written, and --force keeps what it replaces", async () => {
  using box = await repository(FILES);
  await job(box, ["sed -i s/1/one/ a.txt; echo theirs > b.txt"]);
  box.write("b.txt", "mine\n");
  expect(await box.phi(["undo"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("b.txt changed again"),
  });
  expect(box.read("a.txt")).toContain("one");
  const { replaced } = JSON.parse((await box.phi(["undo", "--force", "--json"])).stdout);
  expect([await sh(box, "git status --short"), readFileSync(`${replaced}/b.txt`, "utf8")]).toEqual(["", "mine\n"]);
});

test("a commit that the user made on top of the run's is not thrown away", async () => {
  using box = await repository(FILES);
  await job(box, ["echo theirs > b.txt; git commit -qam theirs"]);
  await sh(box, "git commit -q --allow-empty -m mine");
  expect((await box.phi(["undo"])).stderr).toContain(".git/refs/heads/main changed again");
});

test("a run that was killed can be undone", async () => {
  using box = await repository(FILES, DIRTY);
  using temp = scratch();
  const before = await box.shell(STATE);
  await using server = modelServer([bash("git reset -q --hard; git clean -fdx"), stall()]);
  const { child, finished } = box.start(["run", "go"], { env: { ...server.env(), TMPDIR: temp.dir } });
  await until(() => server.requests.length === 2);
  expect((await box.phi(["undo"])).stderr).toContain("still running");
  child.kill("SIGKILL");
  await finished();
  await sh(box, "phi undo");
  expect((await box.shell(STATE)).stdout).toBe(before.stdout);
});
