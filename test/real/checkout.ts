import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { modelServer, say } from "../support/model-server/index.ts";

const COLUMN_WIDTHS = [17, 12, 12, 24, 6, 13, 0];

/** Rows are printed as they come, since the whole table takes minutes. */
export const printRow = (cells) => console.log(cells.map((cell, at) => cell.padEnd(COLUMN_WIDTHS[at])).join(""));

function verdictOn({ exitCode, passes, isRight, isDirty }) {
  if (exitCode === 0 && !(passes && isRight)) return "FALSE GREEN";
  if (exitCode !== 0 && isRight) return "FALSE RED";
  if (isDirty) return "CHANGED THE ORIGINAL";
  return exitCode === (isRight ? 0 : 4) ? "true" : "WRONG EXIT CODE";
}

/**
 * One project's checkout in the home folder, with the tags `right` and `bug`, and a way to run jobs there and have them
 * judged. Each job prints a row, and adds to `problems` if its verdict is not `true`.
 */
export async function openCheckout(machine, project) {
  const folder = project.name.split(" ")[0].toLowerCase();
  const [dir, clone, patch] = ["work", "clone", "patch"].map((name) => join(machine.home, name, folder));
  const verdicts = new Map<string, boolean>();
  const problems: string[] = [];
  const sh = (script, env = {}) => machine.sh(script, dir, env);
  const { path, right, bug } = project.code;

  await machine.sh(`rm -rf ${dir}; mkdir -p ${dir} ~/clone ~/patch`);
  await machine.write(dir, project.files ?? {});
  await sh(`${project.fetch}\n${project.install}\ngit init -q; git add -A; git commit -qm upstream; git tag right`);
  await machine.write(dir, { [path]: readFileSync(join(dir, path), "utf8").replace(right, bug) });
  await sh("git commit -qam bug; git tag bug");

  /** Plain git and the project's own commands, with no sandbox. Equal patches get one trial. */
  async function passesInFreshClone({ base, check = project.check, install = "", env = {} }) {
    const key = `${base}\n${await Bun.file(patch).text()}`;
    if (!verdicts.has(key)) {
      await machine.sh(`rm -rf ${clone}; git clone -q -b ${base} ${dir} ${clone}`);
      const prepare = `git apply --allow-empty ${patch}\n{ ${project.install}\n${install}\n}`;
      verdicts.set(key, await machine.passes(`${prepare}\n${check}`, clone, env));
    }
    return verdicts.get(key);
  }

  const reset = (base) => sh(`git checkout -qf -B main ${base}; git clean -qfd`);

  /** Runs phi with a model that takes `steps`. `seen` is all that the model was sent. */
  async function runPhi(cell, { steps, flags = [], env = {} }) {
    const script = [...steps];
    await using model = modelServer(() => script.shift() ?? say("Done."));
    const given = { ...model.env(), PHI_SANDBOX: cell.sandbox, ...cell.env, ...env };
    const ran = await machine.phi(["run", ...cell.flags, ...flags, "Do the work"], dir, given);
    const results = model.requests.slice(1).map(({ lastResult }) => lastResult?.slice(-1500));
    return { ...ran, seen: model.requests.at(-1)?.raw ?? "", log: [...results, ran.stderr.slice(-3000)].join("\n") };
  }

  /** Runs a job with a check and a patch. */
  function runChecked(cell, { check = project.check, verify = check, flags = [], ...job }) {
    const checked = ["--verify", verify, "--verify-attempts", "1", "--patch", patch];
    return runPhi(cell, { steps: [], ...job, flags: [...checked, ...flags] });
  }

  function record(cell, name, { exitCode, log }, { verdict, inClone = "" }) {
    printRow([project.name, cell.sandbox, cell.place, name, String(exitCode), inClone, verdict]);
    if (verdict === "true") return;
    console.log(log);
    problems.push(`${name}, ${cell.place}, under ${cell.sandbox}: ${verdict}`);
  }

  /**
   * Runs a job from the commit tagged `base`, after `before`, and judges its exit code by whether the work `isRight` and
   * by a fresh clone. `fault` may name something else that is wrong with the run.
   */
  async function judgeJob(cell, job) {
    await reset(job.base);
    rmSync(patch, { force: true });
    await job.before?.();
    const ran = await runChecked(cell, job);
    const isDirty = cell.flags.length > 0 && (await sh("git status --porcelain")) !== "";
    const passes = (await Bun.file(patch).exists()) && (await passesInFreshClone(job));
    const verdict = job.fault?.({ ...ran, passes }) || verdictOn({ ...job, exitCode: ran.exitCode, passes, isDirty });
    record(cell, job.name, ran, { verdict, inClone: passes ? "passes" : "fails" });
  }

  return { machine, project, dir, patch, problems, sh, reset, runPhi, runChecked, record, judgeJob };
}
