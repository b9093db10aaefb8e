import type { Hooks, RunContext, StoppingDecision } from "../../core/hooks.ts";
import type { JobContext } from "../../job/feature.ts";
import type { CheckVerdict, JobResult } from "../../job/result.ts";
import type { Inspection, Tracker } from "../../job/work/tracker.ts";
import { listPaths } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { ANSWER_VARIABLE, answerOf, type CheckOutcome, runCheck, shownOutput } from "./check.ts";
import type { Protection } from "./protection.ts";

const MAX_NAMES = 20;
/** Models describe an edit, or make one that fails, and then take it for made. */
const NOTHING_CHANGED = "You have changed no file since the last check. Call a tool to make the change.";

interface Failure {
  /** One sentence, for people and the result. */
  summary: string;
  /** What else the model needs. Absent if it gets no second go. */
  detail?: string;
}

/** Decides whether a model that has stopped is done. */
export class Verification {
  /** How the check went before the model started. */
  first?: CheckOutcome;
  readonly #job: JobContext;
  readonly #protection?: Protection;
  /** The states of the work in which the check has failed. */
  readonly #failedOn = new Set<string | undefined>();
  #attempts = 0;
  #passed = false;
  #final?: CheckVerdict;
  /** Where changes cannot be told: how many calls may have made some, and whether a file tool has. */
  #calls = 0;
  #wroteFiles = false;
  #didWork = false;

  readonly hooks: Hooks = {
    subAgents: true,
    onStart: ({ parentLoopId }) => {
      if (parentLoopId) return;
      [this.#attempts, this.#passed, this.#didWork, this.#final] = [0, false, false, undefined];
      if (this.#job.environment.person) this.#failedOn.clear();
    },
    afterTool: ({ tool, input, result }) => {
      if (!tool.readOnly) this.#calls++;
      this.#wroteFiles ||= !result.isError && tool.access?.(input).kind === "write";
    },
    onStopping: (_ending, run) => (run.parentLoopId ? undefined : this.#decide(run)),
  };

  constructor(job: JobContext, protection: Protection | undefined) {
    this.#job = job;
    this.#protection = protection;
  }

  get report(): JobResult["verify"] {
    const { verify, finalCheck } = this.#job.settings;
    const command = verify ?? finalCheck;
    const before = this.first && (this.first.passed ? "passed" : "failed");
    if (!command) return undefined;
    return {
      command: this.#job.safety.mask(command),
      attempts: this.#attempts,
      passed: this.#passed,
      before,
      final: this.#final,
    };
  }

  /** Whether the run changed files and the command then passed, which shows that the work got done. */
  get provesWork(): boolean {
    return this.#didWork && this.report?.passed === true;
  }

  /** Runs the check before the model starts, unless the base of several tries has. */
  async checkFirst(command: string, known?: CheckOutcome): Promise<void> {
    const { copy, environment, safety, signal } = this.#job;
    const tracker = await copy.work?.tracker(signal);
    const before = await tracker?.inspect(signal);
    if (!known) environment.notice({ level: "info", message: safety.mask(`Checking first: ${command}`) });
    if (before?.paths.length) await copy.work?.beforeCode();
    this.first = known ?? (await runCheck(this.#job, command, { signal }));
    if (before && !known) tracker?.sortOutFirstCheck(before, this.first);
    if (!this.first.passed) this.#failedOn.add(this.#stateOf(tracker, before, ""));
  }

  /** With `--if-failing`: whether the job is done as things stand, and if so, says that it has passed. */
  async acceptAsItIs(): Promise<boolean> {
    const { copy, signal } = this.#job;
    if (!this.first?.passed) return false;
    const tracker = await copy.work?.tracker(signal);
    const inspection = await tracker?.inspect(signal);
    // Work of an earlier run has yet to face the other checks.
    this.#passed =
      !inspection?.paths.length || (!this.#job.settings.finalCheck && !(await this.#tampering(tracker, inspection)));
    return this.#passed;
  }

  async #decide(run: RunContext): Promise<StoppingDecision | undefined> {
    this.#attempts++;
    // What the model left running could answer in the project's place, or swap files during the check.
    await run.workspace.endProcesses();
    const failure = await this.#judge(run);
    this.#passed = !failure;
    if (!failure) return undefined;

    const attemptsLeft = this.#job.settings.verifyAttempts - this.#attempts;
    if (attemptsLeft <= 0 || !failure.detail) {
      return { fail: { stopReason: "verifyFailed", error: { kind: "verify", message: failure.summary } } };
    }
    run.notice("warning", `${failure.summary} Back to the model, with ${plural(attemptsLeft, "attempt")} left.`);
    return { continueWith: `The job is not done. ${failure.summary}\n\n${failure.detail}` };
  }

  async #judge(run: RunContext): Promise<Failure | undefined> {
    const { settings, copy } = this.#job;
    const tracker = await copy.work?.tracker(run.signal);
    const inspection = await tracker?.inspectBeforeCheck({
      signal: run.signal,
      looksAgain: settings.verify !== undefined,
    });
    // Before the command runs, since a test report or a build's output is not the model's work.
    this.#didWork = inspection ? inspection.paths.length > 0 : this.#wroteFiles;
    const tampering = await this.#tampering(tracker, inspection);
    if (tampering) return tampering;
    if (settings.expectChanges && !this.#didWork) {
      return {
        summary: "No file was changed.",
        detail: "This job must change files. Make the change, or give up if none is possible.",
      };
    }
    if (settings.verify || settings.finalCheck) await copy.work?.beforeCode();
    const failure = settings.verify ? await this.#verify(settings.verify, run, tracker, true) : undefined;
    return failure ?? (settings.finalCheck ? this.#checkFinally(settings.finalCheck, run, tracker) : undefined);
  }

  async #tampering(tracker: Tracker | undefined, inspection: Inspection | undefined): Promise<Failure | undefined> {
    const paths = (tracker && inspection && (await this.#protection?.violations(tracker, inspection))) ?? [];
    if (paths.length === 0) return undefined;
    return {
      summary: `Protected files were changed: ${listPaths(paths, MAX_NAMES)}.`,
      detail: "Put them back exactly as they were, delete those that are new, and do the job without them.",
    };
  }

  /** All that may turn a failure into a pass. With no patch, that can be anything that a command did. */
  #stateOf(tracker: Tracker | undefined, inspection: Inspection | undefined, answer: string): string {
    const isPatch = this.#job.copy.work?.wantsPatch;
    const beside = !isPatch ? this.#calls : inspection?.paths.length ? tracker?.installs : 0;
    const judgesAnswer = this.#job.settings.verify?.includes(ANSWER_VARIABLE);
    return JSON.stringify([inspection?.fingerprint, beside, judgesAnswer && answer]);
  }

  /** Whether the model has surely changed nothing since the check last failed, in ignored files either. */
  #isUnchanged(state: string, tracker: Tracker | undefined, inspection: Inspection | undefined): boolean {
    if (inspection?.ignored.length || tracker?.untracked.lastChanged?.length) return false;
    return this.#failedOn.has(state) || inspection?.paths.length === 0;
  }

  async #verify(
    command: string,
    run: RunContext,
    tracker: Tracker | undefined,
    mayRepeat: boolean,
  ): Promise<Failure | undefined> {
    const [{ settings, copy }, { signal }, answer] = [this.#job, run, answerOf(run)];
    const before = await tracker?.inspect(signal);
    // What an earlier check wrote among the protected files must not sway this one.
    const without = before?.byproducts.filter(
      (path) => this.#protection?.covers(path) && !tracker?.byproducts.isOfFirstCheck(path),
    );
    const snapshot = copy.work?.wantsPatch ? await tracker?.snapshot() : undefined;
    run.notice("info", `Verifying: ${command}`);
    const outcome = await runCheck(this.#job, command, { signal, answer, without });
    const after = before && (await tracker?.inspectAfterCheck(before, { ...outcome, isFirst: false, signal }));
    const state = this.#stateOf(tracker, before, answer);
    if (!outcome.passed) {
      const isUnchanged = !command.includes(ANSWER_VARIABLE) && this.#isUnchanged(state, tracker, before);
      this.#failedOn.add(state).add(this.#stateOf(tracker, after, answer));
      const shown = shownOutput(outcome);
      // A try that fails is routine, as another may follow.
      if (shown) run.notice(this.#attempts < settings.verifyAttempts || this.#job.role ? "info" : "warning", shown);
      const detail = [
        `<output>\n${outcome.output.trimEnd()}\n</output>`,
        ...outcome.remarks,
        isUnchanged ? NOTHING_CHANGED : "Fix the cause with your tools. The command runs again when you stop.",
      ];
      return { summary: `\`${command}\` failed with exit ${outcome.exitCode}.`, detail: detail.join("\n") };
    }
    if (this.#failedOn.has(state)) {
      return {
        summary: `\`${command}\` failed and then passed with nothing changed${snapshot ? " in the patch" : ""}, so it is flaky or depends on something else.`,
        detail: "A pass by chance does not count. Find the cause of the failure and fix it.",
      };
    }
    const tampering = await this.#tampering(tracker, after);
    if (tampering || !tracker || !snapshot) return tampering;
    // It may have formatted the code or updated a lockfile, and what it left has not been checked.
    if (mayRepeat && (after?.wasStale || after?.fingerprint !== snapshot.fingerprint)) {
      return this.#verify(command, run, tracker, false);
    }
    tracker.proven = snapshot;
  }

  /** The model learns neither the command nor its output, so those go past the run's events. */
  async #checkFinally(command: string, run: RunContext, tracker: Tracker | undefined): Promise<Failure | undefined> {
    const { environment, safety, copy } = this.#job;
    if (tracker && copy.work?.wantsPatch) tracker.proven ??= await tracker.snapshot();
    run.notice("info", "Running the final check.");
    const outcome = await runCheck(this.#job, command, { signal: run.signal, answer: answerOf(run), isFinal: true });
    this.#final = outcome.passed ? "passed" : "failed";
    // In a copy, what it wrote may tell of the hidden files, so it is not looked at.
    if (!copy.privateCopy) tracker?.forget();
    if (outcome.passed) return undefined;
    environment.notice({
      level: "warning",
      message: safety.mask(shownOutput(outcome) || "The final check printed nothing."),
    });
    return { summary: `The final check failed with exit ${outcome.exitCode}.` };
  }
}
