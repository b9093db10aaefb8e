import { existsSync, linkSync, readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import type { JobResult } from "../../src/job/result.ts";
import { messageOf } from "../../src/util/errors.ts";
import { namesIn } from "../../src/util/paths.ts";
import { lastLines } from "../../src/util/text.ts";
import { modelServer } from "../../test/support/model-server/index.ts";
import { jsonLines, project } from "../../test/support/phi.ts";
import { scratch } from "../../test/support/scratch.ts";
import { isRunning, sleeper, until } from "../../test/support/wait.ts";
import { ANSWER, FORBIDDEN_FILE, type Plan, planRun, TALLY_FILE, type Turn } from "./plan.ts";

const HANG_MS = 50_000;
const STRAY_MS = 5000;
/** Bun unpacks it once for each user, and later runs share it. */
const UNPACKED_RIPGREP = /^\.bun-.*\.exe$/;

export interface Trial {
  seed: string;
  plan: Plan;
  /** Empty if all went as planned. */
  problems: string[];
}

interface Ended {
  exitCode: number;
  /** The signal came before phi could catch it, or cannot be caught. */
  killed: boolean;
  stdout: string;
  stderr: string;
}

/** Those with `mark` in their command line or environment. */
function processesWith(mark: string): number[] {
  const isMarked = (pid: number): boolean => {
    try {
      return ["cmdline", "environ"].some((name) => readFileSync(`/proc/${pid}/${name}`).includes(mark));
    } catch {
      return false;
    }
  };
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid && isMarked(pid) && isRunning(pid));
}

function* outputProblems(plan: Plan, { exitCode, killed, stdout, stderr }: Ended): Generator<string> {
  if (!plan.exitCodes.includes(exitCode)) {
    yield `exit ${exitCode} for ${plan.exitCodes.join(" or ")}: ${lastLines(stderr)}`;
  }
  if (/^\s+at .*:\d+|Could not clean up/m.test(stderr)) yield `trouble on stderr: ${lastLines(stderr)}`;
  if (killed || plan.blow?.kind === "closeStdout") return;
  if (!plan.json) {
    if (stdout !== ([0, 4].includes(exitCode) ? `${ANSWER}\n` : "")) yield `stdout is ${JSON.stringify(stdout)}`;
    return;
  }
  try {
    const last = jsonLines(stdout).at(-1) as Partial<JobResult> | undefined;
    if (last?.type !== "result" || last.exitCode !== exitCode) yield `exit ${exitCode} after ${JSON.stringify(last)}`;
  } catch (error) {
    yield `a line of --json does not parse: ${messageOf(error)}`;
  }
}

function* workProblems(
  { place, commands, blow }: Plan,
  box: ReturnType<typeof project>,
  exitCode: number,
): Generator<string> {
  const patches = namesIn(box.home.path(".phi/patches")).map((name) => box.home.read(`.phi/patches/${name}`));
  if (existsSync(box.path(FORBIDDEN_FILE)) || patches.some((patch) => patch.includes(FORBIDDEN_FILE))) {
    yield "a call of a broken reply ran";
  }
  const inCheckout = existsSync(box.path(TALLY_FILE)) ? box.read(TALLY_FILE).length : 0;
  const hasTries = place === "tries" || place === "race";
  // A winner's work may be in place before the exit code is lost.
  const mayHaveWon = exitCode === 0 || blow?.kind === "closeStdout";
  const staysOut = place === "copy" || (hasTries && !mayHaveWon);
  if (staysOut && inCheckout > 0) yield "work that was to stay in a copy reached the checkout";
  const ran = place === "copy" ? (patches[0]?.match(/^\+$/gm)?.length ?? 0) : inCheckout;
  if (!(hasTries && staysOut) && ran !== (commands ?? ran)) yield `${ran} commands ran, not ${commands}`;
}

/** Runs the plan that `seed` gives. `binary` must be on the file system of the temporary folder. */
export async function trial(binary: string, seed: string): Promise<Trial> {
  const sleep = sleeper();
  const plan = planRun(seed, sleep.command);
  const { blow } = plan;
  const problems: string[] = [];

  const turnsAsked: number[] = [];
  await using server = modelServer(
    async ({ messages }) => {
      const turn = Math.min(messages.filter(({ role }) => role === "tool").length, plan.turns.length - 1);
      const attempt = turnsAsked.filter((asked) => asked === turn).length;
      turnsAsked.push(turn);
      if (blow?.turn === turn && attempt === 0) await strike();
      const { faults, step } = plan.turns[turn] as Turn;
      return faults[attempt] ?? step;
    },
    { expectRejections: true },
  );
  using temporary = scratch();
  using own = scratch();
  // A name of its own tells this run's helper processes from those of the others.
  linkSync(binary, own.path("phi"));
  using box = project(
    {},
    { ...server.env(plan.protocol), TMPDIR: temporary.dir, SOAK_RUN: own.dir, PHI_COPY: plan.isPlain ? "plain" : "" },
  );
  if (plan.place !== "folder") box.commit();
  const child = Bun.spawn([own.path("phi"), "run", "Work.", ...plan.flags, ...(plan.json ? ["--json"] : [])], {
    cwd: box.dir,
    env: box.env,
    stdio: ["ignore", "pipe", "pipe"],
  });

  const reader = child.stdout.getReader();
  async function strike(): Promise<void> {
    if (blow?.kind === "closeStdout") await reader.cancel();
    else if (blow) setTimeout(() => child.kill(blow.kind as NodeJS.Signals), blow.delayMs);
  }
  if (blow?.turn === undefined) await strike();
  using _watchdog = setTimeout(() => {
    problems.push("hang");
    child.kill("SIGKILL");
  }, HANG_MS);

  const stderr = child.stderr.text();
  const chunks: Uint8Array[] = [];
  for (let read = await reader.read(); !read.done; read = await reader.read()) chunks.push(read.value);
  await child.exited;
  const { signalCode } = child;
  const exitCode = signalCode ? 128 + constants.signals[signalCode as NodeJS.Signals] : Number(child.exitCode);

  const strays = (): number[] => [...new Set([...processesWith(own.dir), ...sleep.pids()])];
  await until(() => strays().length === 0, STRAY_MS).catch(() => {
    for (const pid of strays()) {
      problems.push(`stray process: ${readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ")}`);
      process.kill(pid, "SIGKILL");
    }
  });

  const stdout = Buffer.concat(chunks).toString();
  problems.push(...outputProblems(plan, { exitCode, killed: signalCode !== null, stdout, stderr: await stderr }));
  problems.push(...server.rejections.map(({ message }) => `invalid request: ${message}`));
  const leftOver = readdirSync(temporary.dir).filter((name) => !UNPACKED_RIPGREP.test(name));
  if (blow?.kind !== "SIGKILL") problems.push(...leftOver.map((name) => `left behind: ${name}`));
  problems.push(...workProblems(plan, box, exitCode));
  return { seed, plan, problems };
}
