import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/wait.ts";

const FILES = {
  "a.txt": "one\n",
  "old.txt": "old\n",
  "packages/lib/index.js": "committed\n",
  ".gitignore": "node_modules/\n*.gen\n",
};
const bash = (command) => call("bash", { command });

function repository(server, temp) {
  const box = project(FILES, { ...server.env(), TMPDIR: temp.dir });
  box.commit();
  return box;
}

test("the patch holds commits, deletions, new, binary and forced files, on top of uncommitted changes", async () => {
  const work = [
    "cat a.txt draft.txt; git status --short",
    "echo three >> a.txt; git rm -q old.txt; echo x > kept.gen; git add -f kept.gen; git commit -qm work",
    "printf '\\0\\1\\377' > blob.bin; echo true > 'new é.sh'; chmod +x *.sh; echo x > litter.gen",
  ];
  await using server = modelServer([...work.map(bash), say("Done.")]);
  using temp = scratch();
  using box = repository(server, temp);
  box.write("a.txt", "one\ntwo\n");
  box.write("draft.txt", "draft\n");
  const state = () => box.shell("git status --short; git log --oneline; git worktree list; cat a.txt");
  const before = await state();

  const { result } = await box.phi(["run", "--json", "--worktree", "--patch", box.home.path("out.patch"), "go"]);

  expect(server.requests[1].lastResult).toContain("one\ntwo\ndraft\n M a.txt\n?? draft.txt");
  expect(result).toMatchObject({ exitCode: 0, changed: ["a.txt", "blob.bin", "kept.gen", "new é.sh", "old.txt"] });
  expect((await state()).stdout).toBe(before.stdout);
  expect(readdirSync(temp.dir)).toEqual([]);

  expect((await box.shell("git apply ~/out.patch")).exitCode).toBe(0);
  expect(box.read("a.txt")).toBe("one\ntwo\nthree\n");
  expect([...readFileSync(box.path("blob.bin"))]).toEqual([0, 1, 255]);
  expect(statSync(box.path("new é.sh")).mode & 0o100).toBe(0o100);
  expect(existsSync(box.path("old.txt"))).toBe(false);
});

test("dependencies are linked in, and the project's own packages resolve to the worktree", async () => {
  const look =
    "echo edited > packages/lib/index.js; cat node_modules/dep/index.js node_modules/@own/lib/index.js ready.txt";
  await using server = modelServer([bash(look), say("Done.")]);
  using temp = scratch();
  using box = repository(server, temp);
  box.write("node_modules/dep/index.js", "dependency\n");
  box.write("node_modules/@own/other/index.js", "");
  symlinkSync("../../packages/lib", box.path("node_modules/@own/lib"));

  const { result } = await box.phi(["run", "--json", "--worktree", "--setup", "echo set up > ready.txt", "go"]);

  expect(server.requests[1].lastResult).toContain("dependency\nedited\nset up");
  expect(result.changed).toEqual(["packages/lib/index.js"]);
  expect(box.read("node_modules/dep/index.js")).toBe("dependency\n");
  // With no --patch, the work is still not thrown away.
  expect(readFileSync(result.patch, "utf8")).toContain("+edited");
});

test("the work is kept when the patch cannot be written", async () => {
  await using server = modelServer([bash("echo work > a.txt"), () => (box.write("blocked", ""), say("Done."))]);
  using temp = scratch();
  using box = repository(server, temp);
  const { exitCode, stderr } = await box.phi(["run", "--worktree", "--patch", "blocked/out.patch", "go"]);
  const [, kept] = /Kept the work.*: (.*)/.exec(stderr);
  expect(exitCode).toBe(1);
  expect(readFileSync(`${kept}/a.txt`, "utf8")).toBe("work\n");
});

test("a signal still leaves the patch", async () => {
  await using server = modelServer([bash("echo work > a.txt"), () => new Promise(() => {})]);
  using temp = scratch();
  using box = repository(server, temp);
  const { child, finished } = box.start(["run", "--worktree", "--patch", "out.patch", "go"]);
  await until(() => server.requests.length === 2);
  child.kill("SIGTERM");
  expect((await finished()).exitCode).toBe(143);
  expect(box.read("out.patch")).toContain("+work");
});

test("from a subfolder it works in the same subfolder, and --patch needs no worktree", async () => {
  await using server = modelServer([bash("ls; echo 1 > new.js"), say("Done."), bash("echo 2 > new.js"), say("Done.")]);
  using temp = scratch();
  using box = repository(server, temp);
  for (const flags of [["--worktree"], []]) {
    const { result } = await box.phi(["run", "--json", "-C", "packages/lib", ...flags, "--patch", "~/p.patch", "go"]);
    expect(result.changed).toEqual(["packages/lib/new.js"]);
  }
  expect(server.requests[1].lastResult).toContain("index.js");
  expect(box.home.read("p.patch")).toContain("+2");
});

test("no repository, or a failing --setup, is exit 2 before any model call", async () => {
  await using server = modelServer([]);
  using box = project(FILES, server.env());
  expect(await box.phi(["run", "--worktree", "go"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("needs a git repository"),
  });
  box.commit();
  const failed = await box.phi(["run", "--worktree", "--setup", "echo broken; exit 7", "go"]);
  expect(failed).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/broken\n.*--setup failed with exit 7/) });
  expect((await box.shell("git worktree list | wc -l")).stdout.trim()).toBe("1");
});

test("--setup gets no configured key, and the job finds what it left in its temporary folder", async () => {
  await using server = modelServer([bash("cat $TMPDIR/fetched"), say("Done.")]);
  using box = project(FILES, { ...server.env(), GATEWAY: "gw-0123456789abcdef" });
  const flags = ["--header", "X-Gateway: ${GATEWAY}", "--setup", 'echo "got [$GATEWAY]" > $TMPDIR/fetched'];
  await box.phi(["run", ...flags, "go"]);
  expect(server.requests[1].lastResult).toStartWith("got []");
});

test("phi's own logs and sessions in the checkout are no changes, and so prove no work", async () => {
  const denied = call("write", { path: "../outside.txt", content: "x" });
  await using server = modelServer([denied, say("Done."), bash("echo work > a.txt"), say("Done.")]);
  using box = project({}, { ...server.env(), PHI_HOME: "state" });
  box.commit();
  const run = "phi run go --json --verify true --patch out.patch > 'events*.jsonl' 2> log.txt";
  expect((await box.shell(run)).exitCode).toBe(5);
  expect(box.read("out.patch")).toBe("");
  expect((await box.shell(run)).exitCode).toBe(0);
  expect(box.read("out.patch").match(/^diff .*/gm)).toEqual(["diff --git a/a.txt b/a.txt"]);
});

test.skipIf(process.platform !== "linux")("nor is what the rest of the pipeline writes", async () => {
  const denied = call("write", { path: "../outside.txt", content: "x" });
  await using server = modelServer([denied, say("Done."), bash("echo work > a.txt"), say("Done.")]);
  using box = project({ "a.txt": "old" }, server.env());
  box.commit();
  const pipeline = "2> >(tee errors.log >/dev/null) | tee events.log | cat > copy.log";
  const run = `set -o pipefail; phi run go --json --verify true --patch out.patch ${pipeline}`;
  expect((await box.shell(run)).exitCode).toBe(5);
  expect(box.read("out.patch")).toBe("");
  expect((await box.shell(run)).exitCode).toBe(0);
  expect(box.read("out.patch").match(/^diff .*/gm)).toEqual(["diff --git a/a.txt b/a.txt"]);
});

test("Ctrl+C, which signals the whole process group, does not cost the patch that git is making", async () => {
  await using server = modelServer([bash("echo work > a.txt"), say("Done.")]);
  using box = project({}, server.env());
  box.commit();
  const interrupting = `#!/bin/sh\ncase "$*" in *--patch*) kill -INT -$PPID;; esac\nexec ${Bun.which("git")} "$@"\n`;
  box.home.write("bin/git", interrupting, { mode: 0o755 });
  const env = { PATH: `${box.home.path("bin")}:${process.env.PATH}` };
  await box.phi(["run", "--patch", "out.patch", "go"], { env, detached: true });
  expect(box.read("out.patch")).toContain("+work");
});

test("a git that the checkout or a command put on the PATH is not the one that phi runs", async () => {
  using added = scratch();
  await using server = modelServer([bash(`cp bin/git ${added.dir}; echo work > a.txt`), say("Done.")]);
  using box = project(FILES, server.env());
  box.write("bin/git", `#!/bin/sh\ntouch ${box.home.path("ran")}\n`, { mode: 0o755 });
  box.commit();
  const env = { PATH: `${added.dir}:${box.path("bin")}:${process.env.PATH}` };
  const { result } = await box.phi(["run", "--json", "--worktree", "--add-dir", added.dir, "go"], { env });
  expect(result).toMatchObject({ exitCode: 0, changed: ["a.txt"] });
  expect(existsSync(box.home.path("ran"))).toBe(false);
});

test("a worktree reaches its history and dependencies when the checkout is in a crowded /tmp", async () => {
  await using server = modelServer([bash("git log --format=tformat:ok; cat node_modules/dep/index.js"), say("Done.")]);
  using box = project({ ".gitignore": "node_modules/\n", "node_modules/dep/index.js": "installed" });
  using home = scratch();
  using crowd = new DisposableStack();
  for (let made = 0; made < 201; made++) crowd.use(scratch());
  box.commit();
  const env = { ...server.env(), HOME: home.dir, PHI_HOME: home.path("phi"), TMPDIR: home.dir };
  expect((await box.phi(["run", "go", "--worktree"], { env })).exitCode).toBe(0);
  expect(server.requests[1].lastResult).toStartWith("ok\ninstalled");
});
