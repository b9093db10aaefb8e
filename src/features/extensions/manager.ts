import type { Tool } from "../../core/tool.ts";
import type { SwitchReason } from "../../job/conversation.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import type { Awaitable, Env } from "../../util/types.ts";
import { didYouMean } from "../../util/validation.ts";
import type { Timeouts } from "./connection.ts";
import { Extension } from "./extension.ts";
import { announce, ExtensionHooks, type Loaded } from "./hooks.ts";
import { Intercepts } from "./intercepts.ts";
import { byName, enabledManifests, type ExtensionSources, type LoadFailure, type Manifest } from "./manifest.ts";
import { extensionTools } from "./tools.ts";
import type { ExtensionUi } from "./ui.ts";

const TIMEOUTS: Timeouts = { startMs: 5000, replyMs: 30_000, shutdownMs: 2000 };

const HOW_TO_GO_WITHOUT = 'To run without an extension that fails, put "optional: true" in its phi.yaml.';

export interface ManagerOptions {
  /** Asked again at each reload, as a project may have lost its trust by then. */
  sources(): Awaitable<ExtensionSources>;
  /** Nobody would see a warning, so an extension that does not load is an error unless it is optional. */
  failClosed?: boolean;
  /** The project's folder. */
  cwd: string;
  /** The extensions' whole environment. */
  env: Env;
  ui: ExtensionUi;
  timeouts?: Partial<Timeouts>;
}

export interface ExtensionState extends Pick<Manifest, "name" | "version" | "description" | "dir"> {
  /** `failed` never got as far as running. */
  state: "running" | "stopped" | "failed";
  /** Why it is not running. */
  problem?: string;
}

export interface ExtensionCommand {
  /** Without the slash. */
  name: string;
  description: string;
  /** On a bare `/name`, let the user type on. */
  needsArgs: boolean;
  extension: string;
}

interface Slot {
  manifest: Manifest;
  extension?: Extension;
  failure?: string;
}

/** All the extensions of one job or one interactive session. Add `hooks` to the agent: they bring the tools too. */
export class ExtensionManager implements Loaded, AsyncDisposable {
  readonly hooks: ExtensionHooks = new ExtensionHooks(this, (message) => this.#warn(message));
  /** In name order. One that has stopped stays, so that a dead guard goes on blocking. */
  running: readonly Extension[] = [];
  tools: readonly Tool[] = [];

  readonly #options: ManagerOptions;
  #slots: Slot[] = [];
  /** Empty until the first session starts, which may be after the extensions have. */
  #sessionId = "";
  /** Reloads and the shutdown take turns, so that no process is lost between them. */
  #changing: Promise<unknown> = Promise.resolve();

  /** Nothing runs until the first `reload`. */
  constructor(options: ManagerOptions) {
    this.#options = options;
  }

  get extensions(): ExtensionState[] {
    return this.#slots.map(({ manifest: { name, version, description, dir }, extension, failure }) => {
      const problem = extension ? extension.problem : failure;
      const state = !extension ? "failed" : problem ? "stopped" : "running";
      return { name, version, description, dir, state, problem };
    });
  }

  /** The first extension that has stopped although the job relies on its intercepts. */
  get lostGuard(): Extension | undefined {
    return this.running.find(({ problem, isGuard }) => problem && isGuard);
  }

  /** Of two with one name, the first extension's. */
  get commands(): ExtensionCommand[] {
    const all = this.running.flatMap(({ name, commands }) =>
      commands.map((command) => ({ ...command, extension: name })),
    );
    return all.filter(({ name }, index) => name && all.findIndex((other) => other.name === name) === index);
  }

  /** Throws a `PhiError` if the command fails. A prompt that it submits goes to the UI. */
  async runCommand(name: string, args: string, signal?: AbortSignal): Promise<void> {
    const extension = this.running.find(({ commands }) => commands.some((command) => command.name === name));
    if (!extension) {
      const known = this.commands.map((command) => `/${command.name}`);
      throw new UsageError(`No extension has the command /${name}.${didYouMean(`/${name}`, known)}`);
    }
    const { ok, error, notify, submit } = await extension.call("CommandInvoked", { name, args }, { signal });
    extension.notify("info", notify);
    if (!ok) throw new PhiError("extension", error ? `/${name}: ${error}` : `The command /${name} failed.`);
    if (submit.trim()) this.#options.ui.submit(submit);
  }

  /** Asks before a switch of sessions. Gives the reason if an extension refuses. */
  vetoSwitch(reason: SwitchReason, targetId?: string): Promise<string | undefined> {
    return new Intercepts(this.running).sessionSwitch(reason, targetId);
  }

  /** Tells the extensions of the first session, or that a switch has happened. */
  switchSession(reason: SwitchReason | "startup", sessionId: string): void {
    const previousSessionId = this.#sessionId;
    this.#endSession(this.running, { reason, targetSessionId: sessionId });
    if (previousSessionId) for (const { name } of this.running) this.#options.ui.status(name, "");
    this.#sessionId = sessionId;
    this.#startSession(this.running, { reason, previousSessionId });
  }

  /** Starts every extension afresh and in parallel, or only the one named. If one fails, its old process serves on. */
  reload(only?: string): Promise<void> {
    return this.#inTurn(async () => {
      const fatal: string[] = [];
      const report = ({ message, optional }: LoadFailure): void =>
        void (this.#options.failClosed && !optional ? fatal.push(message) : this.#warn(message));
      const found = await enabledManifests(await this.#options.sources(), report);
      const known = [...found, ...this.extensions].map(({ name }) => name);
      if (only && !known.includes(only)) {
        throw new UsageError(`There is no extension "${only}".${didYouMean(only, known)}`);
      }

      const chosen = ({ name }: Manifest): boolean => !only || name === only;
      const fresh = await Promise.all(found.filter(chosen).map((manifest) => this.#launch(manifest, report)));
      await this.#replace([...this.#slots.filter(({ manifest }) => !chosen(manifest)), ...fresh], "reload");
      if (fatal.length > 0) throw new UsageError(`${fatal.join(" ")} ${HOW_TO_GO_WITHOUT}`);
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#inTurn(() => this.#replace([], "quit"));
  }

  #inTurn(change: () => Promise<void>): Promise<void> {
    const done = this.#changing.then(change);
    this.#changing = done.catch(() => {});
    return done;
  }

  async #launch(manifest: Manifest, report: (failure: LoadFailure) => void): Promise<Slot> {
    const { cwd, env, ui } = this.#options;
    const { startTimeoutSec, optional } = manifest;
    try {
      const extension = await Extension.start(manifest, {
        ...{ cwd, env, ui, sessionId: this.#sessionId },
        timeouts: {
          ...TIMEOUTS,
          ...this.#options.timeouts,
          ...(startTimeoutSec && { startMs: startTimeoutSec * 1000 }),
        },
        pauseRuns: () => this.hooks.pauseClocks(),
      });
      return { manifest, extension };
    } catch (error) {
      const failure = messageOf(error);
      report({ message: `The extension in ${manifest.dir} did not load: ${failure}.`, optional });
      return this.#slots.find((old) => old.extension?.name === manifest.name) ?? { manifest, failure };
    }
  }

  async #replace(slots: Slot[], reason: "reload" | "quit"): Promise<void> {
    const before = this.running;
    this.#slots = slots.sort((a, b) => byName(a.manifest, b.manifest));
    this.running = slots.flatMap(({ extension }) => extension ?? []);
    this.tools = extensionTools(this.running);

    const retired = before.filter((extension) => !this.running.includes(extension));
    this.#endSession(retired, { reason });
    const closing = Promise.all(retired.map((extension) => extension.close()));
    const started = this.running.filter((extension) => !before.includes(extension));
    this.#startSession(started, { reason });
    await closing;
  }

  #startSession(extensions: readonly Extension[], fields: { reason: string; previousSessionId?: string }): void {
    const sessionId = this.#sessionId;
    if (!sessionId) return;
    for (const extension of extensions) extension.post("SessionMeta", { sessionId, cwd: this.#options.cwd });
    announce(extensions, "session_start", { ...fields, sessionId });
  }

  #endSession(extensions: readonly Extension[], fields: { reason: string; targetSessionId?: string }): void {
    if (this.#sessionId) announce(extensions, "session_shutdown", { ...fields, sessionId: this.#sessionId });
  }

  #warn(message: string): void {
    this.#options.ui.notice({ level: "warning", message });
  }
}
