import type { Hooks, RunContext, StoppingDecision } from "../../core/hooks.ts";
import type { JobContext, JobPlugin } from "../../job/feature.ts";
import type { JobResult } from "../../job/result.ts";
import { listPaths } from "../../util/paths.ts";
import { lastLines, plural } from "../../util/text.ts";
import { Protection } from "./protection.ts";

const MAX_NAMES = 20;

interface Failure {
  /** One sentence, for people and the result. */
  summary: string;
  /** What else the model needs. */
  detail: string;
}

export async function verifyPlugin(job: JobContext): Promise<JobPlugin> {
  const { settings, safety, environment } = job;
  const { verify, protect, cwd } = settings;
  if (verify && !environment.person) safety.assertShellUsable();
  const protection = protect.length > 0 ? await Protection.start(protect, safety.workspace, cwd) : undefined;
  const verification = new Verification(job, protection);
  return {
    agent: { hooks: [verification.hooks] },
    provesWork: verify ? () => verification.provesWork : undefined,
    finish: () => ({ verify: verification.report }),
  };
}

/** `--verify` and `--protect`: decides whether a model that has stopped is done. */
class Verification {
  readonly #job: JobContext;
  readonly #protection?: Protection;
  #attempts = 0;
  #passed = false;
  #wroteFiles = false;
  #didWork = false;

  readonly hooks: Hooks = {
    onStart: () => {
      this.#attempts = 0;
      this.#passed = false;
      this.#didWork = false;
    },
    // Only spares the model a wasted attempt: what counts is the comparison before the command runs.
    gateTool: ({ tool, input }) => {
      const access = tool.access?.(input);
      if (access?.kind === "write" && this.#protection?.covers(access.path)) {
        return { block: `${access.path} is protected: this job may not change it.` };
      }
    },
    afterTool: ({ tool, input, result }) => {
      this.#wroteFiles ||= !result.isError && tool.access?.(input).kind === "write";
    },
    onStopping: (_ending, run) => this.#decide(run),
  };

  constructor(job: JobContext, protection: Protection | undefined) {
    this.#job = job;
    this.#protection = protection;
  }

  get report(): JobResult["verify"] {
    const command = this.#job.settings.verify;
    return command
      ? { command: this.#job.safety.mask(command), attempts: this.#attempts, passed: this.#passed }
      : undefined;
  }

  /** Whether the run changed files and the command then passed, which shows that the work got done. */
  get provesWork(): boolean {
    return this.#didWork && this.report?.passed === true;
  }

  async #decide(run: RunContext): Promise<StoppingDecision | undefined> {
    this.#attempts++;
    // Before the command runs, since a test report or a build's output is not the model's work.
    if (this.report && this.#job.denials().length > 0) {
      const changed = await this.#job.copy.changed?.().catch(() => undefined);
      this.#didWork = changed ? changed.length > 0 : this.#wroteFiles;
    }
    // What the model left running could answer in the project's place, or swap files during the check.
    await run.workspace.endProcesses();
    const failure = (await this.#tampering()) ?? (await this.#runCommand(run)) ?? (await this.#tampering());
    this.#passed = !failure;
    if (!failure) return undefined;

    const attemptsLeft = this.#job.settings.verifyAttempts - this.#attempts;
    if (attemptsLeft <= 0) {
      return { fail: { stopReason: "verifyFailed", error: { kind: "verify", message: failure.summary } } };
    }
    run.notice("warning", `${failure.summary} Back to the model, with ${plural(attemptsLeft, "attempt")} left.`);
    return { continueWith: `The job is not done. ${failure.summary}\n\n${failure.detail}` };
  }

  async #tampering(): Promise<Failure | undefined> {
    const paths = (await this.#protection?.violations()) ?? [];
    if (paths.length === 0) return undefined;
    return {
      summary: `Protected files were changed: ${listPaths(paths, MAX_NAMES)}.`,
      detail: "Put them back exactly as they were, delete those that are new, and do the job without them.",
    };
  }

  async #runCommand(run: RunContext): Promise<Failure | undefined> {
    const { settings, safety } = this.#job;
    const command = settings.verify;
    if (!command) return undefined;
    run.notice("info", `Verifying: ${command}`);
    const { exitCode, output, notes = [] } = await run.workspace.exec({ command, signal: run.signal });
    run.signal.throwIfAborted();
    if (exitCode === 0) return undefined;

    const withheld = safety.withheldEnv();
    const remarks =
      withheld.length > 0
        ? [...notes, `Withheld from the command: ${listPaths(withheld, MAX_NAMES)}. --env NAME passes one.`]
        : notes;
    const shown = [lastLines(output), ...remarks].filter(Boolean).join("\n");
    if (shown) run.notice(this.#attempts < settings.verifyAttempts ? "info" : "warning", shown);
    return {
      summary: `\`${command}\` failed with exit ${exitCode}.`,
      detail: [
        `<output>\n${output.trimEnd()}\n</output>`,
        ...remarks,
        "Fix the cause. The command runs again when you stop.",
      ].join("\n"),
    };
  }
}
