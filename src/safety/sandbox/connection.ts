import { openSync } from "node:fs";
import { join } from "node:path";
import { LONGEST_TIMER_MS, once } from "../../core/async.ts";
import { PhiError } from "../../core/errors.ts";
import { IS_COMPILED, selfCommand } from "../../core/self.ts";
import { oneLine } from "../../core/text.ts";
import { launcherOf } from "./launch.ts";
import { PrivateTmp } from "./private-tmp.ts";
import type { Profile } from "./profile.ts";
import type { FromHelper, Operation, Operations, ToHelper } from "./protocol.ts";
import type { Relay } from "./relay.ts";
import type { Candidate } from "./support.ts";

/** How long the helper may take over ending something, before it is killed. */
const GRACE_MS = 5000;
const START_MS = 60_000;
const PORTS_EVERY_MS = 500;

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

/** Phi's end of one helper process. Nothing that the helper says is trusted to widen anything. */
export class Connection {
  readonly candidate: Candidate;
  readonly profile: Profile;
  readonly tmp?: PrivateTmp;
  readonly #child: Bun.Subprocess<"ignore", "ignore", "pipe">;
  readonly #waiting = new Map<number, Waiting>();
  #calls = 0;
  #busy = false;
  #relay?: Relay;
  #portsTimer?: Timer;

  private constructor(candidate: Candidate, profile: Profile) {
    this.candidate = candidate;
    this.profile = profile;
    this.tmp = candidate.kind === "bubblewrap" ? PrivateTmp.of(profile) : undefined;
    const binary = ownBinary();
    const helper = selfCommand("__sandbox", join(import.meta.dir, "helper.ts"));
    if (binary) helper[0] = "/proc/self/fd/3";
    this.#child = Bun.spawn([...launcherOf(candidate, profile, this.tmp), ...helper], {
      cwd: "/",
      env: { BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0" },
      detached: true,
      stdio: ["ignore", "ignore", "pipe", binary ?? "ignore"],
      ipc: (message: FromHelper) => this.#receive(message),
    });
    void this.#child.exited.then((exitCode) => this.#ended(exitCode));
  }

  static async open(candidate: Candidate, profile: Profile): Promise<Connection> {
    const connection = new Connection(candidate, profile);
    try {
      const started = connection.call("start", { candidate, profile }, { timeoutMs: START_MS });
      connection.tmp?.linkAll();
      await started;
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  get isOpen(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** Whether a process may be running in the sandbox. */
  get busy(): boolean {
    return this.isOpen && (this.#busy || this.#waiting.size > 0);
  }

  async call<Name extends Operation, Output = never>(
    operation: Name,
    input: Operations[Name]["input"],
    { signal, timeoutMs, onOutput }: CallOptions<Output> = {},
  ): Promise<Operations[Name]["result"]> {
    if (!this.isOpen) throw new PhiError("sandbox", "The sandbox has ended. Try again.");
    const id = ++this.#calls;
    const waiting = { ...Promise.withResolvers<unknown>(), onOutput };
    let deadline = timeoutMs === undefined ? undefined : this.#killAfter(timeoutMs);
    const onAbort = (): void => {
      this.#send({ type: "abort", id });
      clearTimeout(deadline);
      deadline = this.#killAfter(0);
    };
    this.#waiting.set(id, waiting);
    this.#child.ref();
    this.#send({ type: "call", id, operation, input });
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    try {
      return (await waiting.promise) as Operations[Name]["result"];
    } finally {
      signal?.removeEventListener("abort", onAbort);
      clearTimeout(deadline);
      this.#waiting.delete(id);
      // An idle helper must not keep a program alive that never disposes of its agent.
      if (this.#waiting.size === 0) this.#child.unref();
    }
  }

  /** Under bubblewrap, leads the allowed ports to their services, also those that start later. */
  async relayPorts(): Promise<void> {
    const { ports, network } = this.profile;
    if (this.candidate.kind !== "bubblewrap" || network || ports.length === 0) return;
    const { Relay, servedPorts } = await import("./relay.ts");
    this.#relay ??= new Relay((message) => this.#send(message), ports);
    this.#portsTimer ??= setInterval(
      () => void (this.busy && this.relayPorts().catch(() => {})),
      PORTS_EVERY_MS,
    ).unref();
    await this.call("relay", { ports: servedPorts(ports) });
  }

  async endProcesses(): Promise<void> {
    // If the helper ends instead of answering, there is nothing more that it could do.
    if (this.busy) await this.call("endProcesses", {}, { timeoutMs: 0 }).catch(() => {});
  }

  async close(): Promise<void> {
    await this.endProcesses();
    const deadline = this.#killAfter(0);
    this.#child.ref();
    this.#child.disconnect();
    await this.#child.exited;
    clearTimeout(deadline);
  }

  #killAfter(ms: number): Timer {
    return setTimeout(() => this.#child.kill("SIGKILL"), Math.min(ms + GRACE_MS, LONGEST_TIMER_MS));
  }

  #send(message: ToHelper): void {
    try {
      this.#child.send(message);
    } catch {
      // The helper is gone, which `#ended` reports to every caller.
    }
  }

  #receive(message: FromHelper): void {
    if (message.type === "relay") return this.#relay?.receive(message);
    const waiting = this.#waiting.get(message.id);
    if (message.type === "output") return waiting?.onOutput?.(message.output as never);
    this.#busy = message.busy;
    if (message.error) waiting?.reject(new PhiError(message.error.kind, message.error.message));
    else waiting?.resolve(message.result);
  }

  async #ended(exitCode: number): Promise<void> {
    clearInterval(this.#portsTimer);
    this.#relay?.close();
    if (this.#waiting.size === 0) return;
    const reason = oneLine(await this.#child.stderr.text(), 300) || `its process ended with status ${exitCode}`;
    for (const { reject } of this.#waiting.values()) reject(new PhiError("sandbox", `The sandbox ended: ${reason}`));
  }
}
