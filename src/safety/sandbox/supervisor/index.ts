import { join } from "node:path";
import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";
import { IS_COMPILED } from "../../../util/self.ts";
import type { PathRule } from "../../permissions/filesystem-policy.ts";
import type { Filter } from "../filter.ts";
import type { PortRange } from "../profile.ts";
import { type Refusal, Refusals } from "../refusal.ts";

export interface SupervisorOptions extends Filter {
  /** The descriptor on which the filter's calls arrive. */
  listener: number;
  rules: PathRule[];
  ports: readonly PortRange[];
}

/** What the supervisor's parts work with. */
export interface Supervision extends SupervisorOptions {
  report: (refusal: Refusal) => void;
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
  readonly #refusals = new Refusals();

  constructor() {
    // Commands would wait for ever.
    this.#worker.addEventListener("error", ({ message }) => {
      console.error(message);
      process.exit(1);
    });
    this.#reports.port1.on("message", (refusal: Refusal) => this.#refusals.add(refusal));
  }

  start(options: SupervisorOptions): void {
    const reports = this.#reports.port2;
    this.#worker.postMessage({ options, reports }, [reports]);
  }

  /** A refusal is sent before its call returns, so this has all those of a command that has ended. */
  takeRefusals(): Refusal[] {
    for (let next; (next = receiveMessageOnPort(this.#reports.port1));) this.#refusals.add(next.message as Refusal);
    return this.#refusals.take();
  }
}
