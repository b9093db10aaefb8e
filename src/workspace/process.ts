import type { ExecRequest, ExecResult } from "../core/workspace.ts";
import { LONGEST_TIMER_MS, untilAborted } from "../util/async.ts";
import { orUndefined, PhiError } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import type { MountNamespace } from "./namespace.ts";
import { OutputCapture } from "./output.ts";
import { type ShellPlace, ShellProcess } from "./shell-process.ts";
import { endFamily, groupExists } from "./survivors.ts";

/** Spent only while something else still holds the pipe, such as the `tee` of `exec > >(tee log)`. */
const DRAIN_MS = 50;
const UPDATE_EVERY_MS = 250;
const CHECK_GROUP_EVERY_MS = 1000;
const REAP_MS = 250;
const EXIT_CODE_OF_SIGTERM = 143;

/** Nobody is there to page, edit or type a password, and the caller's shell set-up must not change a command. */
const UNATTENDED: Env = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GIT_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  DEBIAN_FRONTEND: "noninteractive",
  // Or Python holds its output back from a pipe, and a timeout loses it.
  PYTHONUNBUFFERED: "1",
  BASH_ENV: undefined,
  BASHOPTS: undefined,
  SHELLOPTS: undefined,
  CDPATH: undefined,
};

export interface ShellOptions {
  cwd: string;
  env: Env;
  /** Where long output is saved. Called only when there is some. */
  tempDir: () => string;
  namespace?: MountNamespace;
}

/** Runs commands, each in a session of its own, and keeps track of what they leave running. */
export class Shell {
  readonly #tempDir: () => string;
  readonly #place: ShellPlace;
  readonly #mark = `${Math.random().toString(36).slice(2)}.`;
  readonly #leaders = new Set<number>();
  #started = 0;

  constructor({ cwd, env, tempDir, namespace }: ShellOptions) {
    const bash = Bun.which("bash", { PATH: env.PATH ?? "/usr/bin:/bin" }) ?? undefined;
    this.#tempDir = tempDir;
    this.#place = { cwd, namespace, bash, env: { ...env, ...UNATTENDED, PWD: cwd } };
  }

  /** Starts a shell ahead of its command, as that is a third of a short command's time. Dismiss it after `exec`. */
  prepare(): ShellProcess | undefined {
    return this.#place.bash ? orUndefined(() => this.#start()) : undefined;
  }

  /** Whether any command's process group is still there. */
  get hasProcesses(): boolean {
    return this.#leaders.size > 0;
  }

  async exec({ command, env, timeoutMs, signal, onOutput }: ExecRequest, prepared?: ShellProcess): Promise<ExecResult> {
    const isUsable = prepared?.isWaiting && prepared.mark.startsWith(this.#mark) && !env;
    if (signal?.aborted) return { exitCode: EXIT_CODE_OF_SIGTERM, output: "", interrupted: "abort" };
    if (command.includes("\0")) throw new PhiError("exec", "Cannot run the command: it holds a NUL character.");
    const shell = isUsable ? prepared : this.#start(env);
    const [child, { mark, output: pipe }] = [shell.run(command), shell];
    this.#leaders.add(child.pid);
    using capture = new OutputCapture(this.#tempDir);
    pipe.onData = (chunk) => capture.add(chunk);

    const { promise: ended, resolve: end } = Promise.withResolvers<ExecResult["interrupted"]>();
    const onAbort = (): void => end("abort");
    const update = (): void => {
      const text = capture.takeUpdate();
      if (text) onOutput?.(text);
    };
    const timeout =
      timeoutMs === undefined ? undefined : setTimeout(end, Math.min(timeoutMs, LONGEST_TIMER_MS), "timeout");
    const updates = onOutput && setInterval(update, UPDATE_EVERY_MS);
    signal?.addEventListener("abort", onAbort);
    void child.exited.then(() => end(undefined));
    const interrupted = await ended;
    signal?.removeEventListener("abort", onAbort);
    clearInterval(updates);
    clearTimeout(timeout);

    const exitCode = await (interrupted ? interrupt(child, mark) : child.exited);
    await pipe.drain(DRAIN_MS);
    // The pipe stays open for background processes, which would die of writing to a closed one.
    pipe.onData = undefined;
    this.#forgetWhenGone(child.pid);
    return { exitCode, output: capture.text(), ...(interrupted && { interrupted }) };
  }

  /** Ends running commands and all that earlier ones left behind. */
  async endProcesses(): Promise<void> {
    await endFamily({ leaders: [...this.#leaders], mark: this.#mark });
  }

  #start(env?: Env): ShellProcess {
    return new ShellProcess(
      { ...this.#place, env: { ...this.#place.env, ...env } },
      `${this.#mark}${++this.#started}.`,
    );
  }

  /** Once a group is empty its number may go to a stranger, who must not be signalled. */
  #forgetWhenGone(leader: number): void {
    if (groupExists(leader)) setTimeout(() => this.#forgetWhenGone(leader), CHECK_GROUP_EVERY_MS).unref();
    else this.#leaders.delete(leader);
  }
}

/** Does not wait for a shell that cannot be killed, as after `exec sudo` or on a dead network mount. */
async function interrupt(shell: Bun.Subprocess, mark: string): Promise<number> {
  await endFamily({ leaders: [shell.pid], mark });
  return untilAborted(shell.exited, AbortSignal.timeout(REAP_MS)).catch(() => {
    shell.unref();
    return EXIT_CODE_OF_SIGTERM;
  });
}
