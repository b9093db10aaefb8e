import { caches, prefixKey } from "../../../providers/request/cache.ts";
import { estimateText } from "../../context/estimate.ts";
import type { Hooks } from "../../core/hooks.ts";
import type { ModelRequest } from "../../core/provider.ts";
import { untilAborted, waitAtMost } from "../../util/async.ts";
import { withClockPaused } from "./semaphore.ts";

/** The least that any vendor caches. */
const MIN_CACHED_TOKENS = 512;
/** By then the vendor has read the prompt, even if the model is still thinking in silence. */
const MAX_WAIT_MS = 10_000;

function isCacheable({ model, system, tools }: ModelRequest): boolean {
  const { input = 0, cacheRead = input } = model.cost ?? {};
  return cacheRead < input && estimateText(system + JSON.stringify(tools)) >= MIN_CACHED_TOKENS;
}

/**
 * Has one task write the tools and system prompt to the vendor's cache before the others send theirs. A cache entry can
 * be read only once a reply has begun, so requests that start together would each pay to write it.
 */
export class SharedPrefixes {
  readonly #written = new Map<string, Promise<void>>();
  readonly #usedOnce = new Set<string>();

  /** For one task. They go before any hooks that hold a request back, so that a waiting task holds nothing. */
  hooks(): Hooks {
    let replyBegins: (() => void) | undefined;
    let isFirstRequest = true;
    return {
      // A job of one turn marks nothing by itself. Here its prefix has readers, once a second task has the same.
      beforeCompletion: (request) => {
        if (typeof request.cache !== "object") return;
        const key = prefixKey(request);
        if (this.#usedOnce.has(key)) return { ...request, cache: { ...request.cache, system: true } };
        this.#usedOnce.add(key);
      },
      aroundAttempt: async ({ request, send }, run) => {
        const shares = isFirstRequest && caches(request, "system") && isCacheable(request);
        isFirstRequest = false;
        if (!shares) return send();
        const key = prefixKey(request);
        const written = this.#written.get(key);
        if (written) {
          await withClockPaused(run, untilAborted(written, run.signal));
          return send();
        }
        const { promise, resolve } = Promise.withResolvers<void>();
        replyBegins = resolve;
        this.#written.set(key, waitAtMost(promise, MAX_WAIT_MS));
        return send().finally(resolve);
      },
      onEvent: ({ type }) => (type === "message_update" ? replyBegins?.() : undefined),
    };
  }
}
