import { sleep, untilAborted } from "../core/async.ts";
import { errorInfo, ProviderError } from "../core/errors.ts";
import type { Delta, ModelRequest, Reply } from "../core/provider.ts";
import { formatDuration } from "../core/text.ts";
import type { Awaitable } from "../core/types.ts";
import { spendOf } from "../core/usage.ts";
import type { RetryPolicy } from "./config.ts";
import type { Run } from "./run.ts";

const LONGEST_WAIT_MS = 60_000;
/** A host that has never answered is far more likely mistyped than down. */
const RETRIES_IF_NEVER_REACHED = 2;

export interface CallObserver {
  onAttempt(): void;
  onDelta(delta: Delta): Awaitable<void>;
}

/** Gets one reply, with retries and backoff, and charges the run for it. */
export async function callModel(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  const { model } = request;
  const policy = run.config.retry ?? {};
  const wrapped = run.hooks.of("aroundAttempt").reduceRight<() => Promise<Reply>>(
    (send, hook) => () => hook({ request, send }, run),
    () => attempt(run, request, observer),
  );
  let refreshed = false;
  for (let retries = 0; ;) {
    try {
      observer?.onAttempt();
      const reply = await wrapped();
      run.reached.add(model);
      run.budget.charge(spendOf(reply.usage, model.cost));
      return reply;
    } catch (thrown) {
      if (!(thrown instanceof ProviderError) || run.signal.aborted) throw thrown;
      if (thrown.usage) run.budget.charge(spendOf(thrown.usage, model.cost));
      if (thrown.kind !== "unreachable") run.reached.add(model);
      const lostContact = thrown.kind === "unreachable" && run.reached.has(model);
      const error = lostContact ? new ProviderError("network", thrown.message, { cause: thrown }) : thrown;

      let delayMs = 0;
      if (error.kind === "auth" && model.credentials && !refreshed) {
        refreshed = true;
        await model.credentials.invalidate();
      } else {
        delayMs = delayBefore(++retries, error, policy);
      }
      if (observer) await run.emit({ type: "retry", attempt: Math.max(retries, 1), delayMs, error: errorInfo(error) });
      await sleep(delayMs, run.signal);
    }
  }
}

/** The wait before the nth retry. Throws the error if there is to be none. */
function delayBefore(retry: number, error: ProviderError, policy: RetryPolicy): number {
  const { retries = 3, initialDelayMs = 1000, maxDelayMs = 30_000 } = policy;
  const allowed = error.kind === "unreachable" ? Math.min(retries, RETRIES_IF_NEVER_REACHED) : retries;
  if (!error.retryable || retry > allowed) throw error;
  if (error.retryAfterMs === undefined) {
    return Math.round(Math.min(initialDelayMs * 2 ** (retry - 1), maxDelayMs) * (0.8 + 0.4 * Math.random()));
  }
  if (error.retryAfterMs <= LONGEST_WAIT_MS) return error.retryAfterMs;
  const { kind, status, requestId, retryAfterMs } = error;
  const message = `${error.message} The provider asks for a wait of ${formatDuration(retryAfterMs)}.`;
  throw new ProviderError(kind, message, { status, requestId, retryAfterMs, cause: error });
}

async function attempt(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  run.signal.throwIfAborted();
  using watch = new IdleWatch(run.config.retry?.idleTimeoutMs ?? 300_000);
  const signal = AbortSignal.any([run.signal, watch.signal]);
  const reply = run.config.provider(request, {
    signal,
    onActivity: () => watch.touch(),
    onNotice: (message) => run.notice("warning", message),
    onDelta(delta: Delta): Awaitable<void> {
      if (signal.aborted) return;
      watch.touch();
      const backlog = observer?.onDelta(delta);
      return backlog && watch.excuse(backlog);
    },
  });
  try {
    return await untilAborted(reply, signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  }
}

/** Fires when a stream has been silent for too long. It checks a timestamp, so a delta costs no timer. */
class IdleWatch implements Disposable {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #limitMs: number;
  #lastEvent = performance.now();
  #excused = false;
  #timer?: Timer;

  constructor(limitMs: number) {
    this.#limitMs = limitMs;
    this.#check();
  }

  touch(): void {
    this.#lastEvent = performance.now();
  }

  /** Time spent waiting for a slow reader is not the provider's silence. */
  async excuse(backlog: Promise<void>): Promise<void> {
    this.#excused = true;
    await backlog;
    this.#excused = false;
    this.touch();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
  }

  #check(): void {
    if (this.#excused) this.touch();
    const leftMs = this.#limitMs - (performance.now() - this.#lastEvent);
    if (leftMs > 0) this.#timer = setTimeout(() => this.#check(), Math.min(leftMs, LONGEST_WAIT_MS));
    else
      this.#controller.abort(
        new ProviderError("broken_stream", `The model was silent for ${formatDuration(this.#limitMs)}.`),
      );
  }
}
