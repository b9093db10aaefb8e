import { sleep } from "../core/async.ts";
import { errorInfo, ProviderError } from "../core/errors.ts";
import type { ModelRequest, Reply } from "../core/provider.ts";
import { formatDuration } from "../core/text.ts";
import { spendOf } from "../core/usage.ts";
import { attempt, type CallObserver } from "./attempt.ts";
import type { RetryPolicy } from "./config.ts";
import type { Run } from "./run.ts";

const LONGEST_WAIT_MS = 60_000;
/** A host that has never answered is far more likely mistyped than down. */
const RETRIES_IF_NEVER_REACHED = 2;

/** Gets one reply, with retries and backoff, and charges the run for it. */
export async function callModel(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  const { model } = request;
  const tryOnce = run.hooks.has("aroundAttempt") ? attemptInHooks : attempt;
  let refreshed = false;
  for (let retries = 0; ;) {
    try {
      observer?.onAttempt();
      const reply = await tryOnce(run, request, observer);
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
        delayMs = delayBefore(++retries, error, run.config.retry);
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

function attemptInHooks(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  return run.hooks.of("aroundAttempt").reduceRight<() => Promise<Reply>>(
    (send, hook) => () => hook({ request, send }, run),
    () => attempt(run, request, observer),
  )();
}
