import { ProviderError } from "../core/errors.ts";
import type { Delta, ModelRequest, ModelStream, Reply } from "../core/provider.ts";
import { spendOf, type Usage } from "../core/usage.ts";
import { anySignal, LONGEST_TIMER_MS, sleep, untilAborted } from "../util/async.ts";
import { errorInfo } from "../util/errors.ts";
import { formatDuration } from "../util/text.ts";
import { LimitReached } from "./budget.ts";
import type { Run } from "./run.ts";

const LONGEST_WAIT_MS = 300_000;
const DEFAULT_IDLE_MS = 300_000;
/** A server that sends only pings, or has queued a flex request, gets so many times the idle timeout. */
const PATIENCE = 4;
/** A host that has never answered is far more likely mistyped than down. */
const RETRIES_IF_NEVER_REACHED = 2;

export interface CallObserver {
  onAttempt(): void;
  onDelta(delta: Delta): Promise<void>;
}

export interface CallOptions {
  observer?: CallObserver;
  /** Cancels the call, as the run's own signal does. */
  signal?: AbortSignal;
}

/** Gets one reply, with retries and backoff, and charges the run for it. */
export async function callModel(run: Run, request: ModelRequest, options: CallOptions = {}): Promise<Reply> {
  const { model } = request;
  const { observer } = options;
  const signal = options.signal ? anySignal(run.signal, options.signal) : run.signal;
  const send = run.hooks.of("aroundAttempt").reduceRight<() => Promise<Reply>>(
    (inner, hook) => () => hook({ request, send: inner }, run),
    () => attempt(run, request, { observer, signal }),
  );
  let refreshed = false;
  for (let retries = 0; ;) {
    try {
      observer?.onAttempt();
      const reply = await send();
      run.reached.add(model);
      run.budget.charge(spendOf(reply.usage, model.cost, reply.billing));
      return reply;
    } catch (thrown) {
      if (!(thrown instanceof ProviderError)) throw thrown;
      if (thrown.usage) run.budget.charge(spendOf(thrown.usage, model.cost));
      if (signal.aborted) throw thrown;
      if (thrown.kind !== "unreachable") run.reached.add(model);
      const lostContact = thrown.kind === "unreachable" && run.reached.has(model);
      const error = lostContact ? new ProviderError("network", thrown.message, { cause: thrown }) : thrown;

      let delayMs = 0;
      if (error.kind === "auth" && model.credentials && !refreshed) {
        refreshed = true;
        await model.credentials.invalidate();
      } else {
        delayMs = delayBefore(++retries, error, run);
      }
      const overspent = run.budget.overspent();
      if (overspent) throw new LimitReached(overspent);
      if (observer) await run.emit({ type: "retry", attempt: Math.max(retries, 1), delayMs, error: errorInfo(error) });
      await sleep(delayMs, signal);
    }
  }
}

/** The wait before the nth retry. Throws the error if there is to be none. */
function delayBefore(retry: number, error: ProviderError, run: Run): number {
  const { retries = 3, initialDelayMs = 1000, maxDelayMs = 30_000 } = run.options.retry ?? {};
  const allowed = error.kind === "unreachable" ? Math.min(retries, RETRIES_IF_NEVER_REACHED) : retries;
  if (!error.retryable || retry > allowed) throw error;
  if (error.retryAfterMs === undefined) {
    return Math.round(Math.min(initialDelayMs * 2 ** (retry - 1), maxDelayMs) * (0.8 + 0.4 * Math.random()));
  }
  const { remainingMs } = run.budget;
  // Once the time is up, the limit is what ends the run, though its timer may not have fired yet.
  if (remainingMs <= 0 || error.retryAfterMs <= Math.min(LONGEST_WAIT_MS, remainingMs)) return error.retryAfterMs;
  const { kind, status, requestId, retryAfterMs } = error;
  const message = `${error.message} The provider asks for a wait of ${formatDuration(retryAfterMs)}.`;
  throw new ProviderError(kind, message, { status, requestId, retryAfterMs, cause: error });
}

/** Asks the provider once. An abort or a long silence fails the attempt at once, whatever the provider does then. */
async function attempt(run: Run, request: ModelRequest, { observer, signal: given }: CallOptions): Promise<Reply> {
  const { idleTimeoutMs = DEFAULT_IDLE_MS } = run.options.retry ?? {};
  const failed = new AbortController();
  const signal = anySignal(given, failed.signal);
  let [open, waitingForReader] = [true, 0];
  let used: (() => Usage) | undefined;
  const failAfter = (ms: number, what: string): NodeJS.Timeout => {
    const onTimeout = (): void => {
      // Backpressure from a slow reader is not the provider's silence.
      if (waitingForReader > 0) timer.refresh();
      else failed.abort(new ProviderError("broken_stream", `The model ${what} for ${formatDuration(ms)}.`));
    };
    const timer = setTimeout(onTimeout, Math.min(ms, LONGEST_TIMER_MS));
    return timer;
  };
  using silence = failAfter(idleTimeoutMs * (request.model.serviceTier === "flex" ? PATIENCE : 1), "was silent");
  using standstill = failAfter(idleTimeoutMs * PATIENCE, "sent nothing but keep-alives");
  const stream: ModelStream = {
    signal,
    onKeepAlive: () => void (open && silence.refresh()),
    onActivity: () => void (open && silence.refresh() && standstill.refresh()),
    onAccepted: (meter) => void (used = meter),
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
    const usage = used?.();
    if (!(error instanceof ProviderError)) {
      if (usage && given?.aborted) run.budget.charge(spendOf(usage, request.model.cost));
    } else if (usage && (usage.output > 0 || (error.kind === "broken_stream" && error.retryable))) {
      // Without output, an error from the vendor, or a body that is no reply, means that no model was at work.
      error.usage = usage;
    }
    throw error;
  } finally {
    open = false;
  }
}
