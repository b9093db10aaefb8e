import type { Notice } from "../core/events.ts";
import { messageOf } from "../util/errors.ts";
import type { GuardedWorkspace } from "./guarded-workspace.ts";

const CHECK_EVERY_MS = 1000;
const STILL_RUNNING =
  "A command is still running in the background, and /stop ends it. " +
  "Until then, changes to git's hooks and config and to phi's project files are set aside, even your own.";

/** Lets what commands left running outlive their run, and keeps protected paths guarded between runs. */
export class Background {
  isBetweenRuns = true;
  readonly notice: (notice: Notice) => void;
  readonly #guard: GuardedWorkspace;
  /** Checks take turns, and a run waits for them. */
  #checking: Promise<void> = Promise.resolve();
  #timer?: Timer;
  #wasRunning = false;
  #mustEnd = false;

  constructor(guard: GuardedWorkspace, notice: (notice: Notice) => void) {
    this.#guard = guard;
    this.notice = notice;
  }

  beforeRun(): Promise<void> {
    this.isBetweenRuns = false;
    return this.#checking;
  }

  afterRun(): Promise<void> {
    this.isBetweenRuns = true;
    return this.#check({ thorough: true });
  }

  /** Ends the processes now, or with the run that is in progress. */
  end(): Promise<void> {
    this.#mustEnd = true;
    return this.#check({ thorough: true });
  }

  #check(options: { thorough: boolean }): Promise<void> {
    const check = async (): Promise<void> => {
      if (!this.isBetweenRuns) return;
      clearTimeout(this.#timer);
      if (this.#mustEnd) {
        this.#mustEnd = false;
        await this.#guard.workspace.endProcesses();
      }
      const isRunning = await this.#guard.rest(options);
      if (isRunning && !this.#wasRunning) this.notice({ level: "info", message: STILL_RUNNING });
      this.#wasRunning = isRunning;
      if (isRunning) this.#timer = setTimeout(() => void this.#check({ thorough: false }), CHECK_EVERY_MS).unref();
    };
    this.#checking = this.#checking.then(check).catch(async (error: unknown) => {
      // What cannot be watched must not go on.
      await Promise.try(() => this.#guard.workspace.endProcesses()).catch(() => {});
      this.notice({ level: "error", message: messageOf(error) });
    });
    return this.#checking;
  }
}
