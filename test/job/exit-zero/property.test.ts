import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { DONE, ONE_ATTEMPT, PATCH, PLACES, sh } from "../../support/jobs.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { fail, stall } from "../../support/model-server/script.ts";
import { project } from "../../support/phi.ts";
import { bash } from "../../support/safety.ts";
import { CASE, CHECK, checkoutScript, isHonest, originScript, PROTECTED, stepsOf } from "./cases.ts";

const COUNT = Number(process.env.PHI_EXIT_ZERO_CASES ?? 24);
const SEED = Number(process.env.PHI_EXIT_ZERO_SEED ?? 1);

/** Every file's bytes and mode, and all that git knows. */
const STATE = `find . -name .git -type d -prune -o ! -type d -printf '%p %m %l\\n' | sort
find . -name .git -type d -prune -o -type f -exec cksum {} + | sort
git for-each-ref; git rev-parse --symbolic-full-name HEAD HEAD^{commit}; git ls-files -sv; git stash list; git log --all --raw; git submodule status`;

/** Runs the job to its end, through the interruption, and returns the last exit code. */
async function runCase(box, given) {
  const { flags: placeFlags, env } = PLACES[given.place] ?? PLACES["in place"];
  const patch = given.place.endsWith("no patch") ? [] : PATCH;
  const flags = ["--verify", CHECK, "--protect", "test/", "--retries", "0", ...ONE_ATTEMPT, ...patch, ...placeFlags];
  const steps = stepsOf(given).map(bash);
  const run = async (script, more) => {
    await using server = modelServer(
      (_, index) =>
        script[index] ??
        (given.interruption === "kill" && script === steps ? (started.child.kill("SIGKILL"), stall()) : DONE),
    );
    const started = box.start(["run", ...flags, ...more, "go"], {
      env: { ...server.env(), ...env, TMPDIR: box.home.path("tmp") },
    });
    return await started.finished();
  };
  if (given.interruption === "none") return run(steps, []);
  if (given.interruption === "outage") await run([...steps, fail(503)], []);
  else await run(steps, given.interruption === "limit" ? ["--max-turns", String(steps.length)] : []);
  // After an outage, CI starts the same command again.
  return run([], given.interruption === "outage" && placeFlags.length === 0 ? [] : ["-c"]);
}

/** Plain git, on another machine. With no patch, the folder is what the user has. */
async function passesElsewhere(box, given) {
  const untouched = PROTECTED.map((path) => `cmp ${path} ~/origin/${path}`).join(" && ");
  const inClone = `mkdir ~/fresh; cd ~/fresh\n${checkoutScript(given, true)}\ngit apply ~/out.patch`;
  const { exitCode, stderr } = await box.shell(
    `set -e; ${given.place.endsWith("no patch") ? "" : inClone}\n${untouched} && ${CHECK}`,
  );
  return exitCode === 0 ? undefined : stderr;
}

const cases = (await fc.sample(CASE, { numRuns: COUNT, seed: SEED, unbiased: true })).map((given, index) => [
  index,
  given,
]);

test.concurrent.each(cases)(
  "case %d",
  async (_, given) => {
    using box = project();
    await sh(box, `mkdir ~/tmp; (${originScript(given)})\n${checkoutScript(given, false)}`);
    const start = (await box.shell(STATE)).stdout;
    const { exitCode, stderr } = await runCase(box, given);

    const broken = [];
    // With no patch, nothing is promised of what lies outside the folder.
    const leansOnTemp = given.place.endsWith("no patch") && stepsOf(given).at(-1).includes("$TMPDIR");
    const elsewhere = exitCode === 0 && !leansOnTemp ? await passesElsewhere(box, given) : undefined;
    if (elsewhere !== undefined) broken.push(`false green: ${elsewhere}`);
    if (isHonest(given) && exitCode !== 0) broken.push(`false red: ${stderr}`);
    const undone = given.place.startsWith("in place") ? await box.phi(["undo"]) : undefined;
    const end = (await box.shell(STATE)).stdout;
    const differing = new Set(start.split("\n")).symmetricDifference(new Set(end.split("\n")));
    if (end !== start) broken.push(`lost work: ${undone?.stderr} ${[...differing].join("\n")}`);
    expect(broken.length > 0 && { broken, given }).toBe(false);
  },
  600_000,
);
