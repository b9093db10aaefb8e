import { Queue } from "bullmq";
import type { Notice } from "../../../core/events.ts";
import { failure, jobResult } from "../../../job/result.ts";
import { sleep, untilAborted } from "../../../util/async.ts";
import { messageOf, PhiError } from "../../../util/errors.ts";
import { formatDuration } from "../../../util/text.ts";
import type { QueueConnection } from "./connection.ts";
import { type Delivery, isDelivery, type Order, RESULT_LIFETIME_MS } from "./wire.ts";

const POLL_MS = 100;
const RETRY_MS = 500;
/** Jobs in one request. */
const CHUNK = 200;
const ROUND_TIMEOUT_MS = 60_000;
const MAX_OUTAGE_MS = 10 * 60_000;
const WITHDRAW_TIMEOUT_MS = 2000;
const KEPT = { age: RESULT_LIFETIME_MS / 1000 };

interface Awaited {
  order: Order;
  deliver(delivery: Delivery): void;
}

/**
 * Puts orders on the queue and collects what comes back. It polls the finished jobs, where events would be missed in
 * an outage. Adding a job whose id exists does nothing, so after any doubt every open order is simply sent again.
 */
export class Submitter implements AsyncDisposable {
  readonly #queue: Queue<Order>;
  readonly #shown: string;
  readonly #notice: (notice: Notice) => void;
  readonly #awaited = new Map<string, Awaited>();
  readonly #unsent = new Set<string>();
  /** Jobs whose results are stored, or no longer wanted. */
  readonly #obsolete = new Set<string>();
  readonly #closing = new AbortController();
  readonly #polling: Promise<void>;

  constructor({ client, name, shown }: QueueConnection, notice: (notice: Notice) => void) {
    this.#shown = shown;
    this.#notice = notice;
    this.#queue = new Queue<Order>(name, {
      connection: client,
      defaultJobOptions: { removeOnComplete: KEPT, removeOnFail: KEPT },
      // Each event of a completed job repeats its whole result, and nobody here reads them.
      streams: { events: { maxLen: 100 } },
    });
    this.#queue.on("error", () => this.#doubt());
    this.#polling = this.#poll();
  }

  /** False if that is not known: some hosted servers do not list their clients. */
  async lacksWorkers(): Promise<boolean> {
    return (await this.#queue.getWorkersCount().catch(() => undefined)) === 0;
  }

  /** If a job with this id is there already, from an earlier start, its result is taken. */
  async submit(id: string, order: Order, signal: AbortSignal): Promise<Delivery> {
    const { promise, resolve } = Promise.withResolvers<Delivery>();
    this.#awaited.set(id, { order, deliver: resolve });
    this.#unsent.add(id);
    return untilAborted(promise, AbortSignal.any([signal, this.#closing.signal]));
  }

  /** Until this is called, a result stays on the queue, where a later start would find it. */
  forget(id: string): void {
    this.#obsolete.add(id);
  }

  /** Takes back the orders that no worker has started. The others are collected at the next start. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    await this.#polling;
    const withdraw = async (): Promise<void> => {
      const waiting = this.#awaited.size > 0 ? await this.#queue.getRanges(["waiting"], 0, -1, true) : [];
      for (const id of waiting) if (this.#awaited.has(id)) this.#obsolete.add(id);
      await this.#removeObsolete();
      await this.#queue.close();
    };
    await untilAborted(withdraw(), AbortSignal.timeout(WITHDRAW_TIMEOUT_MS)).catch(() => {
      if (this.#awaited.size > 0) this.#notice({ level: "warning", message: `Tasks may be left on ${this.#shown}.` });
    });
  }

  async #poll(): Promise<void> {
    const { signal } = this.#closing;
    let lostAt: number | undefined;
    while (!signal.aborted) {
      let pauseMs = RETRY_MS;
      try {
        const busy = await untilAborted(
          this.#round(),
          AbortSignal.any([signal, AbortSignal.timeout(ROUND_TIMEOUT_MS)]),
        );
        if (lostAt !== undefined) this.#notice({ level: "info", message: "The queue is back." });
        lostAt = undefined;
        pauseMs = busy ? 0 : POLL_MS;
      } catch (error) {
        if (signal.aborted) return;
        this.#doubt();
        const problem = `The queue at ${this.#shown} fails (${messageOf(error)})`;
        if (lostAt === undefined) this.#notice({ level: "warning", message: `${problem}. Trying again.` });
        lostAt ??= performance.now();
        if (performance.now() - lostAt > MAX_OUTAGE_MS) {
          this.#closing.abort(
            new PhiError("queue", `${problem} after ${formatDuration(MAX_OUTAGE_MS)}. Start again later.`),
          );
        }
      }
      await sleep(pauseMs, signal).catch(() => {});
    }
  }

  /** A server that was restarted or emptied may have lost jobs. */
  #doubt(): void {
    for (const id of this.#awaited.keys()) this.#unsent.add(id);
  }

  /** Returns whether there was anything to send or collect. */
  async #round(): Promise<boolean> {
    const unsent = this.#unsent.values().take(CHUNK).toArray();
    const jobs = unsent.flatMap((jobId) => {
      this.#unsent.delete(jobId);
      const data = this.#awaited.get(jobId)?.order;
      return data ? [{ name: "task", data, opts: { jobId } }] : [];
    });
    if (jobs.length > 0) await this.#queue.addBulk(jobs);

    await this.#removeObsolete();
    const ended = await this.#queue.getRanges(["completed", "failed"], 0, -1, true);
    const ours = ended.filter((id) => this.#awaited.has(id)).slice(0, CHUNK);
    await Promise.all(ours.map((id) => this.#collect(id)));
    if (unsent.length + ours.length > 0) return true;
    if (this.#awaited.size > 0 && (await this.#queue.getJobCountByTypes("waiting", "active")) === 0) this.#doubt();
    return false;
  }

  async #collect(id: string): Promise<void> {
    const job = await this.#queue.getJob(id);
    if (!job) return void this.#unsent.add(id);
    const value: unknown = job.returnvalue;
    const problem = job.failedReason ? `No worker could finish it: ${job.failedReason}.` : "A worker sent no result.";
    const lost = (): Delivery => ({ result: jobResult(failure(new PhiError("queue", problem))) });
    this.#awaited.get(id)?.deliver(isDelivery(value) ? value : lost());
    this.#awaited.delete(id);
  }

  async #removeObsolete(): Promise<void> {
    const remove = async (id: string): Promise<void> => {
      await this.#queue.remove(id);
      this.#obsolete.delete(id);
    };
    await Promise.all([...this.#obsolete].map(remove));
  }
}
