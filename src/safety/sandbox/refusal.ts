/** Something that the sandbox saw a command try, and stopped. */
export type Refusal =
  /** `direct` says that the command did not ask the proxy. */
  | { kind: "host"; host: string; direct: boolean }
  /** An allowed name that leads to this machine or its private network. `address` includes the port. */
  | { kind: "private"; host: string; address: string }
  /** A loopback port on which none of the job's commands listens. */
  | { kind: "port"; port: number }
  /** A port that a server asked for and something outside has, and the one that it got instead. */
  | { kind: "taken"; port: number; given: number }
  | { kind: "datagram" }
  | { kind: "unixDatagram" }
  | { kind: "socket"; path: string }
  | { kind: "write"; path: string }
  | { kind: "signal"; pid: number };

const MAX_KEPT = 64;

/** Collects refusals between the ends of commands, each once. */
export class Refusals {
  readonly #seen = new Map<string, Refusal>();

  add(refusal: Refusal): void {
    // The latest stay, as a command's failure comes at its end.
    if (this.#seen.size === MAX_KEPT) this.#seen.delete(this.#seen.keys().next().value!);
    this.#seen.set(JSON.stringify(refusal), refusal);
  }

  take(): Refusal[] {
    const taken = [...this.#seen.values()];
    this.#seen.clear();
    return taken;
  }
}
