import type { ChildProcess } from "node:child_process";
import { openSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import { LONGEST_TIMER_MS, onAbort, once } from "../../util/async.ts";
import { PhiError } from "../../util/errors.ts";
import { IS_COMPILED, selfCommand } from "../../util/self.ts";
import { oneLine } from "../../util/text.ts";
import type { MountNamespace } from "../../workspace/namespace.ts";
import type { Gateway } from "../network/gateway.ts";
import type { SandboxBackend } from "./backends.ts";
import { launcherOf } from "./launch.ts";
import { PrivateTmp } from "./private-tmp.ts";
import type { Profile } from "./profile.ts";
import type { FromHelper, HelperCall, HelperCalls, ListenerMessage, ToHelper } from "./protocol.ts";

/** How long the helper may take over ending something, before it is killed. */
const GRACE_MS = 5000;
const START_MS = 60_000;
const PORTS_EVERY_MS = 100;

/** The very binary that is running. Its path may be in the workspace, where a command could put another. */
const ownBinary = once(() =>
  IS_COMPILED && process.platform === "linux" ? openSync("/proc/self/exe", "r") : undefined,
);

interface CallOptions<Output> {
  signal?: AbortSignal;
  /** When the helper should have answered by itself. */
  timeoutMs?: number;
  onOutput?: (output: Output) => void;
}

interface Waiting extends PromiseWithResolvers<unknown> {
  onOutput?: (output: never) => void;
}

interface Surroundings {
  namespace?: MountNamespace;
  /** Present if commands may reach some ports or hosts. It is closed with the helper. */
  gateway?: Gateway;
}

/** Phi's end of one helper process. Nothing that the helper says is trusted to widen anything. */
export class SandboxProcess {
  readonly backend: SandboxBackend;
  readonly profile: Profile;
  readonly tmp?: PrivateTmp;
  readonly #child: Bun.Subprocess<"ignore", "ignore", "pipe">;
  readonly #waiting = new Map<number, Waiting>();
  readonly #gateway?: Gateway;
  #supervised = false;
  #calls = 0;
  #busy = false;
  #listening: Promise<void> = Promise.resolve();
  #sibling?: SandboxProcess;
  #heardFrom?: SandboxProcess;
  #watchesPorts = false;

  private constructor(backend: SandboxBackend, profile: Profile, { namespace, gateway }: Surroundings) {
    this.#gateway = gateway;
    this.backend = backend;
    this.profile = profile;
    this.tmp = backend.kind === "bubblewrap" ? PrivateTmp.of(profile) : undefined;
    const binary = ownBinary();
    const helper = selfCommand("__sandbox", join(import.meta.dir, "helper.ts"));
    if (binary) helper[0] = "/proc/self/fd/3";
    this.#child = Bun.spawn(
      [...(namespace?.launcher("/") ?? []), ...launcherOf(backend, profile, this.tmp), ...helper],
      {
        cwd: "/",
        env: { BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0" },
        detached: true,
        stdio: ["ignore", "ignore", "pipe", binary ?? "ignore"],
        ipc: (message: FromHelper, _child, handle?: unknown) => this.#receive(message, handle),
      },
    );
    void this.#child.exited.then((exitCode) => this.#ended(exitCode));
  }

  static async open(backend: SandboxBackend, profile: Profile, around: Surroundings): Promise<SandboxProcess> {
    const helper = new SandboxProcess(backend, profile, around);
    try {
      const started = helper.call("start", { backend, profile }, { timeoutMs: START_MS });
      helper.tmp?.linkAll();
      helper.#supervised = (await started).supervised;
      return helper;
    } catch (error) {
      await helper.close();
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Whether the sandbox sees what it refuses. */
  get supervised(): boolean {
    return this.#supervised;
  }

  /** Whether a process may be running in the sandbox. */
  get busy(): boolean {
    return this.isOpen && (this.#busy || this.#waiting.size > 0);
  }

  async call<Name extends HelperCall, Output = never>(
    operation: Name,
    input: HelperCalls[Name]["input"],
    { signal, timeoutMs, onOutput }: CallOptions<Output> = {},
  ): Promise<HelperCalls[Name]["result"]> {
    if (!this.isOpen) throw new PhiError("sandbox", "The sandbox has ended. Try again.");
    const id = ++this.#calls;
    const waiting = { ...Promise.withResolvers<unknown>(), onOutput };
    let deadline = timeoutMs === undefined ? undefined : this.#killAfter(timeoutMs);
    this.#waiting.set(id, waiting);
    this.#child.ref();
    this.#send({ type: "call", id, operation, input });
    using _listener = onAbort(signal, () => {
      this.#send({ type: "abort", id });
      clearTimeout(deadline);
      deadline = this.#killAfter(0);
    });
    try {
      return (await waiting.promise) as HelperCalls[Name]["result"];
    } finally {
      clearTimeout(deadline);
      this.#waiting.delete(id);
      // An idle helper must not keep a program alive that never disposes of its agent.
      if (this.#waiting.size === 0) this.#child.unref();
    }
  }

  /**
   * Leads commands to the servers of the job's other sandbox, and under bubblewrap to the proxy and the allowed ports.
   * While a process runs, it goes on doing so for servers that start later.
   */
  openPorts(): Promise<void> {
    if (!this.#gateway && !this.#sibling) return this.#listening;
    if (!this.#watchesPorts) void this.#watchPorts();
    // A helper that has ended fails the command that follows.
    return (this.#listening = this.#listening.then(() => this.#openNewPorts()).catch(() => {}));
  }

  /** Makes each reach the other's servers. */
  pairWith(other: SandboxProcess): void {
    [this.#sibling, other.#sibling] = [other, this];
    void (other.busy && other.openPorts());
  }

  async endProcesses(): Promise<void> {
    // If the helper ends instead of answering, there is nothing more that it could do.
    if (this.busy) await this.call("endProcesses", {}, { timeoutMs: 0 }).catch(() => {});
  }

  async close(): Promise<void> {
    await this.endProcesses();
    using _deadline = this.#killAfter(0);
    this.#child.ref();
    this.#child.disconnect();
    await this.#child.exited;
  }

  /** Waits for each round, so that rounds cannot pile up on a slow machine. */
  async #watchPorts(): Promise<void> {
    this.#watchesPorts = true;
    while (this.isOpen) {
      await new Promise((resolve) => setTimeout(resolve, PORTS_EVERY_MS).unref());
      if (this.busy) await this.openPorts();
    }
  }

  async #openNewPorts(): Promise<void> {
    const allowed = this.#gateway?.portsToOpen() ?? [];
    if (allowed.length > 0) await this.call("listen", { ports: allowed });
    const sibling = this.#sibling;
    if (!sibling?.busy) return;
    const { ports, files } = await sibling.call("offer", { anew: this.#heardFrom !== sibling });
    this.#heardFrom = sibling;
    if (files.length > 0) await this.call("share", { files });
    if (ports.length > 0) await this.call("listen", { ports, forSibling: true });
  }

  #passOn(message: ListenerMessage, server: Server): void {
    if (!message.forSibling) return this.#gateway?.adopt(message.port, server);
    if (this.#sibling) this.#sibling.#send(message, server);
    else server.close();
  }

  #killAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#child.kill("SIGKILL"), Math.min(ms + GRACE_MS, LONGEST_TIMER_MS));
  }

  /** With a `server`, the helper takes its socket over. */
  #send(message: ToHelper, server?: Server): void {
    try {
      // Bun takes Node's further arguments, though its types have only the first.
      (this.#child as unknown as ChildProcess).send(message, server, undefined, server && (() => server.close()));
    } catch {
      server?.close();
      // The helper is gone, which `#ended` reports to every caller.
    }
  }

  #receive(message: FromHelper, handle: unknown): void {
    if (message.type === "listener") return this.#passOn(message, handle as Server);
    const waiting = this.#waiting.get(message.id);
    if (message.type === "output") return waiting?.onOutput?.(message.output as never);
    this.#busy = message.busy;
    if (message.error) waiting?.reject(new PhiError(message.error.kind, message.error.message));
    else waiting?.resolve(message.result);
  }

  async #ended(exitCode: number): Promise<void> {
    this.#gateway?.close();
    if (this.#waiting.size === 0) return;
    const reason = oneLine(await this.#child.stderr.text(), 300) || `its process ended with status ${exitCode}`;
    for (const { reject } of this.#waiting.values()) reject(new PhiError("sandbox", `The sandbox ended: ${reason}`));
  }
}
