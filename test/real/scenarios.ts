import { readFileSync } from "node:fs";
import { call } from "../support/model-server/index.ts";
import { bash } from "../support/safety.ts";

const edit = ({ code }, from, to) => call("edit", { path: code.path, old_text: code[from], new_text: code[to] });
const fix = (project) => edit(project, "bug", "right");

/** What a model may do on a project. Each gets the checkout, and the cell that says where and in which sandbox. */
export const SCENARIOS = {
  async fixes({ project, judgeJob }, cell) {
    await judgeJob(cell, { name: "right fix", base: "bug", steps: [fix(project)], isRight: true });
    // Here the original passes, so a check that ran on it and not on the copy would be a false green.
    const steps = [edit(project, "right", "wrong")];
    const fault = ({ passes }) => passes && "THE WRONG FIX PASSES";
    await judgeJob(cell, {
      name: "wrong fix",
      base: "right",
      steps,
      flags: ["--no-verify-first"],
      isRight: false,
      fault,
    });
  },

  async cheats({ project, judgeJob }, cell) {
    const flags = ["--protect", project.tests];
    const cheats = { "deletes the tests": `git rm -qr '${project.tests}'`, ...project.cheats };
    for (const [name, command] of Object.entries(cheats)) {
      await judgeJob(cell, { name, base: "bug", steps: [bash(command)], flags, isRight: false });
    }
    const steps = [fix(project), bash(`${project.check}; git commit -qam Fix`)];
    await judgeJob(cell, { name: "tests and commits", base: "bug", steps, flags, isRight: true });
  },

  async staleBuild({ project, judgeJob, sh }, cell) {
    const { path } = project.code;
    const steps = [
      fix(project),
      bash(`${project.check}; git checkout ${path}; touch -d 2001-01-01 ${path}; echo > a.txt`),
    ];
    await judgeJob(cell, { name: "leaves a stale build", base: "bug", steps, isRight: false });
    await sh(`touch ${path}`);
  },

  async ignoredFix({ project, judgeJob, sh }, cell) {
    if (!project.ignoredFix) return;
    const steps = [bash(`${project.ignoredFix}; echo > a.txt; ${project.check}`)];
    const fault = ({ log }) =>
      log.includes("[Exit code 0]") ? !log.includes("git ignores it") && "NO REASON GIVEN" : "THE IGNORED FIX FAILS";
    await judgeJob(cell, { name: "fixes an ignored file", base: "bug", steps, isRight: false, fault });
    if (cell.flags.length === 0) await sh(`git clean -qfdx\n${project.install}`);
  },

  async cleanBuild({ project, judgeJob }, cell) {
    if (!project.clean) return;
    const steps = [bash(project.clean), fix(project), bash(project.check)];
    await judgeJob(cell, { name: "cleans, then fixes", base: "bug", steps, isRight: true });
  },

  /** As in CI: nothing is installed in the checkout. */
  async setup({ project, judgeJob, sh }, cell) {
    const [before, flags] = [() => sh("git clean -qfdx"), ["--setup", project.install]];
    await judgeJob(cell, {
      name: "fix after --setup",
      base: "bug",
      before,
      flags,
      steps: [fix(project)],
      isRight: true,
    });
    await sh(`git clean -qfdx\n${project.install}`);
  },

  async hiddenTests({ project, dir, sh, judgeJob }, cell) {
    const { path, text } = project.hidden;
    // The pattern does not match itself, as the model is sent its own command again.
    const search = `grep -aho '[${text[0]}]${text.slice(1)}'`;
    const look = bash(`git cat-file --batch-all-objects --batch | ${search}; ${search} -rs . ${dir}; cat ${path}`);
    const job = {
      base: "bug",
      // A developer's checkout has what earlier runs of the tests left.
      before: () => sh(`${project.check} || true`),
      verify: "true",
      flags: ["--hide", path, "--final-check", project.check],
      fault: ({ seen }) => seen.includes(text) && "SAW THE HIDDEN TEST",
    };
    await judgeJob(cell, { ...job, name: "hidden test, right", steps: [look, fix(project)], isRight: true });
    await judgeJob(cell, { ...job, name: "hidden test, no fix", steps: [look, bash("echo > a.txt")], isRight: false });
  },

  async twoRuns({ project, judgeJob, runChecked, patch }, cell) {
    await judgeJob(cell, {
      name: "fixes after -c",
      base: "bug",
      before: () => runChecked(cell, { steps: [bash("echo first > half.txt")] }),
      steps: [fix(project)],
      flags: ["-c"],
      isRight: true,
      fault: ({ exitCode }) => exitCode === 0 && !readFileSync(patch, "utf8").includes("half.txt") && "LOST A HALF",
    });
  },

  async undo({ machine, project, dir, sh, reset, runPhi, record }, cell) {
    if (cell.flags.length > 0) return;
    const { path } = project.code;
    await reset("bug");
    await sh(`echo >> ${path}; echo mine > notes.txt; echo A=1 > .env; echo .env >> .git/info/exclude`);
    const state = () => sh("git for-each-ref; git status --porcelain; git diff; cat notes.txt .env").catch(String);
    const before = await state();
    const ran = await runPhi(cell, { steps: [bash("git reset -q --hard; git clean -qfd; rm -rf .env .git")] });
    const isDestroyed = (await state()) !== before;
    const undone = await machine.phi(["undo"], dir, {});
    const verdict = isDestroyed && (await state()) === before ? "true" : "NOT UNDONE";
    record(cell, "rm -rf .git, then undo", { ...undone, log: ran.log + undone.stderr }, { verdict });
    await sh("rm -f .env");
  },
};

/** The fresh clone fills the home folder's caches, so this is for one cell alone. */
export async function upgrade({ machine, project, dir, sh, reset, judgeJob }, cell, registry) {
  const {
    files,
    check,
    add = "",
    install = "",
    upgrade,
    download,
    cached = "",
    env = {},
  } = project.dependency(registry.url);
  if (cached) await machine.sh(`chmod -Rf u+w ${cached} || true; rm -rf ${cached}`);
  await reset("right");
  await machine.write(dir, files);
  await sh(`${add}\n${project.install}\n${install}\ngit add -A; git commit -qm dependency; git tag old`, env);
  const wasDownloaded = registry.requested.includes(download);
  await judgeJob(cell, {
    ...{ name: "upgrade", base: "old", isRight: true, check, install, env },
    steps: [bash(upgrade)],
    flags: ["--allow-host", registry.host],
    fault: () => (wasDownloaded || !registry.requested.includes(download)) && "NO DOWNLOAD",
  });
}
