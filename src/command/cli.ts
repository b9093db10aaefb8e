import { type ConsolaInstance, createConsola, LogLevels, type LogObject } from "consola/core";
import type { Notice } from "../core/events.ts";
import type { JobEnvironment } from "../job/feature.ts";
import { Interrupted } from "../job/result.ts";
import { painter } from "../render/colors.ts";
import { inert, inertJson } from "../render/escape.ts";
import type { Settings, SettingsLayer } from "../settings/index.ts";
import { loadSettings } from "../settings/load.ts";
import { givenWith } from "../settings/setting.ts";
import { errorCode, fileProblem, PhiError } from "../util/errors.ts";
import { phiHome } from "../util/folders.ts";
import type { Env } from "../util/types.ts";
import { checkOutputFile } from "./output-file.ts";
import { Output } from "./output.ts";

export const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 } as const;
const SIGPIPE = 13;
/** Supervisors as a rule allow ten seconds before they kill. */
const LONGEST_DELAY_MS = 8000;
const CI_VARIABLES = ["CI", "GITHUB_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION"];

/** The process, as commands see it. */
export class Cli {
  /** `PHI_HOME` is made absolute, since `--cwd` changes the directory. */
  readonly env: Env = { ...process.env, ...(process.env.PHI_HOME && { PHI_HOME: phiHome(process.env) }) };
  readonly cwd: string = process.cwd();
  readonly stdout = new Output(1, (error) => this.#outputBroke(error));
  /** Losing progress is no reason to stop. */
  readonly stderr = new Output(2, () => {});
  readonly #interruption = new AbortController();
  /** Fires on SIGINT, SIGTERM and SIGHUP, and when nobody reads stdout any more. */
  readonly signal: AbortSignal = this.#interruption.signal;
  /** How long a command has to wind down after a signal. */
  graceMs = 2500;
  /** The exit code for output that could not be delivered. */
  #lostOutput = 0;
  /** Where this process writes. What goes there is no part of a job's changes. */
  readonly #logFiles = ["/dev/stdout", "/dev/stderr"];
  /** Whether a job has work to save before the process may go. */
  #isSaving = false;

  /** Every level goes to stderr, where consola's own reporters would put some on stdout. */
  readonly log: ConsolaInstance = createConsola({
    level: LogLevels.info,
    throttle: 0,
    reporters: [{ log: (entry) => this.#report(entry) }],
  });
  readonly #program: Pick<JobEnvironment, "features" | "table">;

  constructor(program: Pick<JobEnvironment, "features" | "table">) {
    this.#program = program;
  }

  readonly notice = ({ level, message }: Notice): void => this.log[level === "warning" ? "warn" : level](message);

  /** What a job needs of the process, with what the command adds. */
  environment(more: Partial<JobEnvironment> = {}): JobEnvironment {
    const { env, cwd, notice, signal } = this;
    const delayExit = (): void => void (this.#isSaving = true);
    return { ...this.#program, env, cwd, notice, signal, logFiles: this.#logFiles, delayExit, ...more };
  }

  /** Loads the settings and moves into their directory, where some extensions look for their parent. */
  async enterSettings(
    flags: SettingsLayer,
    environment: JobEnvironment = this.environment(),
    task?: SettingsLayer,
  ): Promise<Settings> {
    const settings = await loadSettings(flags, environment, task);
    const outputs = givenWith("outputFile", environment.table, settings).map(({ value }) => String(value));
    for (const path of outputs) checkOutputFile(path);
    this.#logFiles.push(...outputs);
    if (settings.quiet) this.log.level = LogLevels.warn;
    process.chdir(settings.cwd);
    return settings;
  }

  /** Prints a line on stdout: exactly, unless a terminal or a CI runner may be reading. */
  print(text: string): Promise<void> | undefined {
    const watched = this.stdout.isTTY || (!this.stdout.isFile && CI_VARIABLES.some((name) => this.env[name]));
    return this.stdout.write((watched ? inert(text) : text) + (text.endsWith("\n") ? "" : "\n"));
  }

  printJson(value: unknown): Promise<void> | undefined {
    return this.stdout.write(`${inertJson(value, 2)}\n`);
  }

  catchSignals(): void {
    for (const [name, number] of Object.entries(SIGNALS)) {
      process.on(name, () => this.#interrupt(new Interrupted(name, number)));
    }
  }

  /** Exits once the output is delivered. If it could not be, success is not claimed. */
  async exit(code: number): Promise<never> {
    await this.stdout.flush();
    await this.stderr.flush();
    return process.exit(code === 0 && this.#lostOutput ? this.#lostOutput : code);
  }

  #report({ type, args }: LogObject): void {
    const [paint, text] = [painter(this.stderr, this.env), inert(args.join(" "))];
    const label = type === "error" ? paint("red", "error:") : paint("yellow", "warning:");
    void this.stderr.write(type === "info" ? `${paint("dim", text)}\n` : `${label} ${text}\n`);
  }

  #outputBroke(error: unknown): void {
    const closed = errorCode(error) === "EPIPE";
    const reason = closed
      ? new Interrupted("SIGPIPE", SIGPIPE)
      : new PhiError("output", `Cannot write to stdout: ${fileProblem(error)}.`);
    this.#lostOutput = closed ? 128 + SIGPIPE : 1;
    if (!closed) this.notice({ level: "error", message: reason.message });
    if (!this.signal.aborted) this.#interrupt(reason);
  }

  #interrupt(reason: PhiError): void {
    const leave = (): never => process.exit(reason instanceof Interrupted ? reason.exitCode : 1);
    // Supervisors often signal both the process and its group, so a second signal only shortens a long wait.
    const graceMs = this.signal.aborted ? Math.min(this.graceMs, 2000) : this.graceMs;
    const leaveUnlessSaving = (): unknown => setTimeout(leave, this.#isSaving ? LONGEST_DELAY_MS - graceMs : 0);
    if (Number.isFinite(graceMs)) setTimeout(leaveUnlessSaving, graceMs);
    this.#interruption.abort(reason);
  }
}
