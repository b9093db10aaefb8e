import { sleep } from "../core/async.ts";
import { errorInfo, ProviderError } from "../core/errors.ts";
import type { Delta, ModelRequest, ModelStream, Reply } from "../core/provider.ts";
import { formatDuration } from "../core/text.ts";
import type { Awaitable } from "../core/types.ts";
import { spendOf } from "../core/usage.ts";
import type { RetryPolicy } from "./config.ts";
import type { Run } from "./run.ts";

const LONGEST_WAIT_MS = 60_000;
const LONGEST_TICK_MS = 5000;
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
  const controller = new AbortController();
  const { promise: reply, resolve, reject } = Promise.withResolvers<Reply>();
  const watch = new IdleWatch(run.config.retry?.idleTimeoutMs ?? 300_000, reject);
  try {
    const stream: ModelStream = {
      signal: controller.signal,
      onActivity: () => watch.touch(),
      onNotice: (message) => run.notice("warning", message),
      onDelta(delta: Delta): Awaitable<void> {
        if (watch.over) return;
        watch.touch();
        const backlog = observer?.onDelta(delta);
        return backlog && watch.excuse(backlog);
      },
    };
    run.config.provider(request, stream).then(resolve, reject);
    return await run.waits.race(reply);
  } catch (error) {
    controller.abort(error);
    throw error;
  } finally {
    watch.end();
  }
}

/** Fails a stream that has been silent for too long. It counts the ticks of a timer, so a delta costs next to nothing. */
class IdleWatch {
  over = false;
  readonly #timer: Timer;
  #silentTicks = 0;
  #excuses = 0;

  constructor(limitMs: number, fail: (error: ProviderError) => void) {
    const ticks = Math.max(10, Math.ceil(limitMs / LONGEST_TICK_MS));
    const tick = (): void => {
      if (this.#excuses > 0 || ++this.#silentTicks <= ticks) return;
      fail(new ProviderError("broken_stream", `The model was silent for ${formatDuration(limitMs)}.`));
    };
    this.#timer = setInterval(tick, Math.min(limitMs / 10, LONGEST_TICK_MS));
  }

  touch(): void {
    this.#silentTicks = 0;
  }

  /** Time spent waiting for a slow reader is not the provider's silence. */
  async excuse(backlog: Promise<void>): Promise<void> {
    this.#excuses++;
    await backlog;
    this.#excuses--;
  }

  end(): void {
    this.over = true;
    clearInterval(this.#timer);
  }
}
