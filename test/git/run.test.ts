import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { runGit } from "../../src/git/run.ts";
import { project } from "../support/phi.ts";

const COMMANDS = [
  ["status"],
  ["diff"],
  ["add", "-A"],
  ["-c", "user.name=A", "commit", "-m", "second"],
  ["show"],
  ["worktree", "add", "../linked"],
];

async function rigged() {
  const box = project({ "repo/a.txt": "1\n", "repo/.gitattributes": "*.txt filter=a=b diff=d\n" });
  const program = (name) => box.home.write(`bin/${name}`, `#!/bin/sh\n: > ${box.path("ran", name)}\n`, { mode: 0o755 });
  box.write("ran/.keep", "");
  const settings = [
    "core.fsmonitor",
    "filter.a=b.clean",
    "filter.a=b.smudge",
    "diff.d.textconv",
    "diff.external",
    "gpg.program",
  ];
  const script = [
    "cd repo; git init -q; git config user.name A; git config user.email a@example.com; git add -A; git commit -qm first",
    ...settings.map((key) => `git config '${key}' ${program(key.replace("=", ""))}`),
    ...["pre-commit", "post-checkout", "post-index-change"].map((name) => `cp ${program(name)} .git/hooks`),
    "git config commit.gpgSign true; echo 2 > a.txt",
  ];
  expect((await box.shell(script.join("\n"))).exitCode).toBe(0);
  return box;
}

test("the rigged checkout does run its programs under plain git", async () => {
  using box = await rigged();
  await box.shell(`cd repo; ${COMMANDS.map((args) => `git ${args.join(" ")}`).join("; ")}`);
  expect(readdirSync(box.path("ran")).length).toBeGreaterThan(7);
});

test("under phi's git, it runs none, and the commands work", async () => {
  using box = await rigged();
  const outputs = [];
  for (const args of COMMANDS) {
    const { exitCode, stdout, stderr } = await runGit(args, { cwd: box.path("repo"), env: box.env });
    expect([args, exitCode, stderr]).toEqual([args, 0, stderr]);
    outputs.push(Buffer.from(stdout).toString());
  }
  expect(readdirSync(box.path("ran"))).toEqual([".keep"]);
  expect(outputs[1]).toContain("-1\n+2");
  expect(box.read("linked/a.txt")).toBe("2\n");
});

test("no remote is reached", async () => {
  using box = project();
  box.commit();
  await box.shell("git config core.sshCommand 'touch ran; false'");
  const { stderr } = await runGit(["fetch", "ssh://127.0.0.1:1/x"], { cwd: box.dir, env: box.env });
  expect(stderr).toContain("not allowed");
  expect(readdirSync(box.dir)).toEqual([".git"]);
});
