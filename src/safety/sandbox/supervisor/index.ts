import { join } from "node:path";
import { IS_COMPILED } from "../../../util/self.ts";
import type { PathRule } from "../../permissions/filesystem-policy.ts";
import type { Filter } from "../filter.ts";
import type { PortRange } from "../profile.ts";
import { type Refusal, Refusals } from "../refusal.ts";
import { pendingOn } from "./messages.ts";

export interface SupervisorOptions extends Filter {
  /** The descriptor on which the filter's calls arrive. */
  listener: number;
  rules: PathRule[];
  ports: readonly PortRange[];
}

/** A socket on which a command listens: a TCP one with the port that commands know it by, or a Unix one. */
type OwnServer = { inode: number; port: number } | { file: string };

/** What the supervisor's parts work with. */
export interface Supervision extends SupervisorOptions {
  report: (refusal: Refusal) => void;
  announce: (server: OwnServer) => void;
  /** The Unix sockets of the job's other sandbox that have come since the last take. */
  takeSharedFiles: () => string[];
}

/** What the thread is started with. */
export interface Start {
  options: SupervisorOptions;
  reports: MessagePort;
  /** Counts the reports that were sent. */
  sent: Int32Array;
}

/**
 * A thread of the helper that answers the system calls which a filter cannot judge by their numbers alone. It must be
 * made before the helper is confined, or it would wait for its own answers.
 */
export class Supervisor {
  readonly #worker = new Worker(IS_COMPILED ? Bun.main : join(import.meta.dir, "thread.ts"), {
    argv: ["__supervisor"],
  });
  readonly #reports = new MessageChannel();
  readonly #sent = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  #received = 0;
  readonly #refusals = new Refusals();
  readonly #servers = { ports: new Map<number, number>(), files: [] as string[] };

  constructor() {
    // Commands would wait for ever.
    this.#worker.addEventListener("error", ({ message }) => {
      console.error(message);
      process.exit(1);
    });
    this.#reports.port1.onmessage = ({ data }) => this.#receive(data as Refusal | OwnServer);
  }

  start(options: SupervisorOptions): void {
    const reports = this.#reports.port2;
    this.#worker.postMessage({ options, reports, sent: this.#sent } satisfies Start, [reports]);
  }

  /** What commands have listened on so far. Ports are by their sockets' inodes. */
  get servers(): { ports: ReadonlyMap<number, number>; files: string[] } {
    this.#catchUp();
    return this.#servers;
  }

  /** Lets commands connect to these Unix sockets too. */
  share(files: string[]): void {
    this.#reports.port1.postMessage(files);
  }

  takeRefusals(): Refusal[] {
    this.#catchUp();
    return this.#refusals.take();
  }

  /** A report is sent before its call returns, so this gets all those of a command that has ended. */
  #catchUp(): void {
    if (this.#received === Atomics.load(this.#sent, 0)) return;
    for (const report of pendingOn<Refusal | OwnServer>(this.#reports.port1)) this.#receive(report);
  }

  #receive(report: Refusal | OwnServer): void {
    this.#received++;
    if ("kind" in report) this.#refusals.add(report);
    else if ("file" in report) this.#servers.files.push(report.file);
    else this.#servers.ports.set(report.inode, report.port);
  }
}
