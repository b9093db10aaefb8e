import type { Notice } from "../../core/events.ts";
import { untilAborted } from "../../util/async.ts";
import { messageOf, PhiError } from "../../util/errors.ts";
import type { Env } from "../../util/types.ts";
import { VERSION } from "../../util/version.ts";
import { type CallOptions, ExtensionConnection, type Timeouts } from "./connection.ts";
import type { Manifest } from "./manifest.ts";
import { ExtensionProcess, logPath } from "./process.ts";
import { decode, WireError } from "./protocol/codec.ts";
import { type Frame, MAX_LARGE_PAYLOAD_BYTES } from "./protocol/frames.ts";
import { type CallName, CAPS, type Fields, INTERCEPTS, PROTOCOL_VERSION, type ReplyTo } from "./protocol/messages.ts";
import { type ExtensionUi, levelOf, parseConfirmation } from "./ui.ts";

export interface ExtensionOptions {
  /** The project's folder. */
  cwd: string;
  /** The extension's whole environment. */
  env: Env;
  sessionId: string;
  ui: ExtensionUi;
  timeouts: Timeouts;
  /** Stops the clocks of the runs in progress while a person is being asked. */
  pauseRuns(): Disposable;
}

/** One running extension: what it registered, and the way to call it. */
export class Extension {
  readonly name: string;
  readonly commands: Fields<"RegisterCommand">[] = [];
  readonly tools: Fields<"RegisterTool">[] = [];
  readonly models: Fields<"RegisterModel">[] = [];
  readonly events = new Set<number>();
  readonly intercepts = new Set<number>();

  readonly #manifest: Manifest;
  readonly #options: ExtensionOptions;
  readonly #connection: ExtensionConnection;
  readonly #ready = Promise.withResolvers<void>();
  #phase: "greeting" | "registering" | "serving" = "greeting";

  private constructor(manifest: Manifest, options: ExtensionOptions) {
    this.name = manifest.name;
    this.#manifest = manifest;
    this.#options = options;
    this.#connection = new ExtensionConnection(new ExtensionProcess(manifest, options.env), options.timeouts, {
      onFrame: (frame) => this.#receive(frame),
      onStop: (reason) => this.#stopped(reason),
    });
  }

  /** Resolves once the extension has registered all that it has. Otherwise it throws, and no process is left. */
  static async start(manifest: Manifest, options: ExtensionOptions): Promise<Extension> {
    const extension = new Extension(manifest, options);
    try {
      await extension.#connection.within(options.timeouts.startMs, "it was not ready", extension.#ready.promise);
      return extension;
    } catch (error) {
      await extension.close();
      throw new Error(`${messageOf(error)}; see ${logPath(manifest.name, options.env)}`, { cause: error });
    }
  }

  /** Why it takes no more calls, or undefined while it does. */
  get problem(): string | undefined {
    const { ended } = this.#connection;
    return ended.aborted ? messageOf(ended.reason) : undefined;
  }

  /** Whether a job must not go on without it. With `tool_call` it could not: every call would be blocked. */
  get isGuard(): boolean {
    return this.#manifest.optional ? this.intercepts.has(INTERCEPTS.tool_call) : this.intercepts.size > 0;
  }

  /** Unless it was aborted, a call fails with an error that names the extension. */
  async call<Name extends CallName>(
    name: Name,
    message: Partial<Fields<Name>>,
    options: CallOptions<Name> = {},
  ): Promise<ReplyTo<Name>> {
    try {
      return await this.#connection.call(name, message, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      throw this.#failure(error);
    }
  }

  post<Name extends "Event" | "SessionMeta">(name: Name, message: Partial<Fields<Name>>): void {
    try {
      this.#connection.post(name, message);
    } catch (error) {
      this.warn(this.#failure(error).message);
    }
  }

  /** Shows a message of the extension's own, under its name. */
  notify(level: Notice["level"], message: string): void {
    if (message) this.#options.ui.notice({ level, message: `${this.name}: ${message}` });
  }

  warn(message: string): void {
    this.#options.ui.notice({ level: "warning", message });
  }

  close(): Promise<void> {
    this.#options.ui.status(this.name, "");
    return this.#connection.close();
  }

  #failure(error: unknown): PhiError {
    const reason = error instanceof WireError ? `it cannot be sent ${error.message}` : messageOf(error);
    const what = this.problem ? "is not running" : "failed";
    return new PhiError("extension", `The extension "${this.name}" ${what}: ${reason}.`, { cause: error });
  }

  #stopped(reason: string): void {
    if (this.#phase !== "serving") return;
    this.#options.ui.status(this.name, "");
    this.warn(`The extension "${this.name}" was stopped: ${reason}; see ${logPath(this.name, this.#options.env)}.`);
  }

  #receive(frame: Frame): void {
    if (this.#phase === "greeting") this.#greet(frame);
    else if (frame.name === "Notify" || frame.name === "HostRequest") this.#serve(frame);
    else if (this.#phase === "registering") this.#register(frame);
  }

  #greet({ name, payload }: Frame): void {
    if (name !== "Hello") throw new Error("its first frame was not a Hello");
    const { protocol, caps } = decode(name, payload);
    if (protocol > PROTOCOL_VERSION) throw new Error(`it needs protocol ${protocol}, so a newer phi`);
    if (caps & CAPS.largeFrames) this.#connection.limit = MAX_LARGE_PAYLOAD_BYTES;
    this.#connection.overlapsCalls = (caps & CAPS.overlappingTools) !== 0;
    this.#phase = "registering";
    this.#connection.send("HelloAck", {
      protocol: PROTOCOL_VERSION,
      phiVersion: `v${VERSION}`,
      cwd: this.#options.cwd,
      sessionId: this.#options.sessionId,
      extensionDir: this.#manifest.dir,
    });
  }

  #register({ name, payload }: Frame): void {
    if (name === "RegisterCommand") this.commands.push(decode(name, payload));
    else if (name === "RegisterTool") this.tools.push(decode(name, payload));
    else if (name === "RegisterModel") this.models.push(checkModel(decode(name, payload)));
    else if (name === "Subscribe") {
      const { events, intercept } = decode(name, payload);
      for (const code of events) this.events.add(code);
      for (const code of intercept) this.intercepts.add(code);
    } else if (name === "Ready") {
      this.#phase = "serving";
      this.#ready.resolve();
    }
  }

  /** Nothing here waits: the extension's replies must still be read while a person thinks. */
  #serve({ name, id, payload }: Frame): void {
    try {
      if (name === "Notify") this.#show(decode(name, payload));
      else this.#answer(decode("HostRequest", payload), id);
    } catch (error) {
      if (!(error instanceof WireError)) throw error;
      this.warn(`The extension "${this.name}" sent ${error.message}, which is ignored.`);
    }
  }

  #show({ level, message, status, statusSet }: Fields<"Notify">): void {
    this.notify(levelOf(level), message);
    if (statusSet && !this.problem) this.#options.ui.status(this.name, status);
  }

  #answer({ method, arg }: Fields<"HostRequest">, id: number | undefined): void {
    const { ui } = this.#options;
    const reply = (result: Partial<Fields<"HostResult">>): void => {
      if (id !== undefined) this.#connection.send("HostResult", result, id);
    };
    if (method === "confirm") {
      void this.#connection.whileAsking(async (signal) => {
        using _paused = this.#options.pauseRuns();
        const ask = async (): Promise<boolean> =>
          !signal.aborted && ui.confirm(parseConfirmation(this.name, arg), signal);
        reply({ ok: await untilAborted(ask(), signal).catch(() => false) });
      });
    } else if (method === "send_user_message") {
      if (arg.trim()) ui.submit(arg);
      reply({ ok: true });
    } else reply({ error: "unknown method" });
  }
}

function checkModel(model: Fields<"RegisterModel">): Fields<"RegisterModel"> {
  if (!model.name) throw new Error("it registered a model with no name");
  if (model.conn && model.conn !== "ext") {
    throw new Error(`its model ${model.name} has the unknown conn "${model.conn}"`);
  }
  return model;
}
