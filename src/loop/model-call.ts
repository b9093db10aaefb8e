import { ProviderError } from "../core/errors.ts";
import type { Delta, ModelRequest, ModelStream, Reply } from "../core/provider.ts";
import { spendOf } from "../core/usage.ts";
import { anySignal, LONGEST_TIMER_MS, sleep, untilAborted } from "../util/async.ts";
import { errorInfo } from "../util/errors.ts";
import { formatDuration } from "../util/text.ts";
import type { RetryPolicy } from "./options.ts";
import type { Run } from "./run.ts";

const LONGEST_WAIT_MS = 60_000;
const DEFAULT_IDLE_MS = 300_000;
/** A host that has never answered is far more likely mistyped than down. */
const RETRIES_IF_NEVER_REACHED = 2;

export interface CallObserver {
  onAttempt(): void;
  onDelta(delta: Delta): Promise<void>;
}

/** Gets one reply, with retries and backoff, and charges the run for it. */
export async function callModel(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  const { model } = request;
  const send = run.hooks.of("aroundAttempt").reduceRight<() => Promise<Reply>>(
    (inner, hook) => () => hook({ request, send: inner }, run),
    () => attempt(run, request, observer),
  );
  let refreshed = false;
  for (let retries = 0; ;) {
    try {
      observer?.onAttempt();
      const reply = await send();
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
        delayMs = delayBefore(++retries, error, run.options.retry);
      }
      if (observer) await run.emit({ type: "retry", attempt: Math.max(retries, 1), delayMs, error: errorInfo(error) });
      await sleep(delayMs, run.signal);
    }
  }
}

/** The wait before the nth retry. Throws the error if there is to be none. */
function delayBefore(retry: number, error: ProviderError, policy: RetryPolicy = {}): number {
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

/** Asks the provider once. An abort or a long silence fails the attempt at once, whatever the provider does then. */
async function attempt(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  const { idleTimeoutMs = DEFAULT_IDLE_MS } = run.options.retry ?? {};
  const failed = new AbortController();
  const signal = anySignal(run.signal, failed.signal);
  let [open, waitingForReader] = [true, 0];
  const onIdle = (): void => {
    // Backpressure from a slow reader is not the provider's silence.
    if (waitingForReader > 0) idleTimer.refresh();
    else failed.abort(new ProviderError("broken_stream", `The model was silent for ${formatDuration(idleTimeoutMs)}.`));
  };
  using idleTimer = setTimeout(onIdle, Math.min(idleTimeoutMs, LONGEST_TIMER_MS));
  const stream: ModelStream = {
    signal,
    onActivity: () => void (open && idleTimer.refresh()),
    onNotice: (message) => run.notice("warning", message),
    async onDelta(delta) {
      if (!open) return;
      waitingForReader++;
      await observer?.onDelta(delta);
      waitingForReader--;
      stream.onActivity();
    },
  };
  try {
    signal.throwIfAborted();
    return await untilAborted(run.setup.provider(request, stream), signal);
  } catch (error) {
    failed.abort(error);
    throw error;
  } finally {
    open = false;
  }
}
