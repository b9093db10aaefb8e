import { existsSync } from "node:fs";
import { errorCode, messageOf, PhiError } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import type { MountNamespace } from "./namespace.ts";
import { OutputPipe } from "./pipe.ts";
import { withOpenPipeline } from "./pipelines.ts";
import { MARK_VARIABLE } from "./survivors.ts";

/**
 * Has bash take its command from stdin, up to a NUL. On the command line, a command would be limited to 128 KiB, and
 * `pkill -f NAME` would find and end its own shell. The folder may have been made anew while the shell waited.
 */
const READ_AND_RUN = [
  "IFS= read -rd '' BASH_EXECUTION_STRING",
  'builtin cd -- "$PWD"',
  "exec </dev/null",
  "SECONDS=0",
  'eval -- "$BASH_EXECUTION_STRING"',
].join(" && ");

export interface ShellPlace {
  cwd: string;
  env: Env;
  namespace?: MountNamespace;
  /** Without it, commands run in /bin/sh. */
  bash?: string;
}

/** The shell for one command, in a session of its own. Bash can be started before its command is known. */
export class ShellProcess {
  readonly mark: string;
  readonly output = new OutputPipe();
  readonly #place: ShellPlace;
  #waiting?: Bun.Subprocess<"pipe">;

  constructor(place: ShellPlace, mark: string) {
    this.#place = place;
    this.mark = mark;
    // Even with -c, bash reads ~/.bashrc when it believes that sshd started it.
    if (place.bash) this.#waiting = this.#spawn([place.bash, "--norc", "-c", READ_AND_RUN], "pipe");
  }

  get isWaiting(): boolean {
    return this.#waiting?.exitCode === null && this.#waiting.signalCode === null;
  }

  run(command: string): Bun.Subprocess {
    const bash = this.#take();
    if (bash) send(bash.stdin, `${withOpenPipeline(command)}\0`);
    const child = bash ?? this.#spawn(["/bin/sh", "-c", command], "ignore");
    this.output.start();
    return child;
  }

  /** Ends the shell if it got no command. */
  async dismiss(): Promise<void> {
    const bash = this.#take();
    if (!bash) return;
    bash.kill("SIGKILL");
    this.output.close();
    await bash.exited;
  }

  #take(): Bun.Subprocess<"pipe"> | undefined {
    const bash = this.#waiting;
    this.#waiting = undefined;
    return bash;
  }

  #spawn<Input extends "pipe" | "ignore">(shell: readonly string[], input: Input): Bun.Subprocess<Input> {
    const { namespace } = this.#place;
    const argv = [...(namespace?.launcher(this.#place.cwd) ?? []), ...shell];
    const [cwd, env] = [namespace ? "/" : this.#place.cwd, { ...this.#place.env, [MARK_VARIABLE]: this.mark }];
    try {
      return this.output.connect((fd) => Bun.spawn(argv, { cwd, env, detached: true, stdio: [input, fd, fd] }));
    } catch (error) {
      this.output.close();
      throw new PhiError("exec", `Cannot run the command: ${spawnProblem(error, cwd)}.`, { cause: error });
    }
  }
}

/** A shell that has ended meanwhile reports that itself, by its exit code. */
function send(stdin: Bun.FileSink, text: string): void {
  Promise.try(() => Promise.all([stdin.write(text), stdin.end()])).catch(() => {});
}

function spawnProblem(error: unknown, cwd: string): string {
  if (errorCode(error) === "E2BIG") return "it is too long. Write it to a file and run that";
  return existsSync(cwd) ? messageOf(error) : `the working directory ${cwd} is gone`;
}
