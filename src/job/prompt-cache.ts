import { thinksByBudget } from "../../providers/adapters/claude.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import { baseModelOf, type ModelConfig, type ModelRequest } from "../core/provider.ts";
import type { Usage } from "../core/usage.ts";
import { sleep } from "../util/async.ts";

const MINUTE_MS = 60_000;
const LIFETIMES: readonly [RegExp, number][] = [
  [/claude/, 5 * MINUTE_MS],
  [/^gpt-/, 30 * MINUTE_MS],
];
/** The part of its lifetime after which a cached prompt is read again. */
const REFRESH_AT = 0.9;
const REFRESH_TOKENS = 1;
/** The model is called again only if the check fails, so a refresh may be in vain. */
const CHANCE_OF_NEXT_TURN = 0.5;
/** A call of one of these ends the run. */
const FINAL_TOOLS = ["give_up", "respond_json"];

interface Refreshes {
  lifetime: number;
  left: number;
  /** When the cached prompt was last read, in epoch milliseconds. */
  readAt: number;
  signal: AbortSignal;
}

/** A cache write costs more than plain input, so the only request of a job asks for none. */
export function noCacheForOneTurn(maxTurns: number | undefined): Hooks {
  return {
    beforeCompletion(request) {
      const isLast = maxTurns === 1 || request.tools.every(({ name }) => FINAL_TOOLS.includes(name));
      if (isLast && request.messages.every(({ role }) => role === "user")) return { ...request, cache: {} };
    },
  };
}

function lifetimeOf(model: ModelConfig): number | undefined {
  return model.cacheLifetime ?? LIFETIMES.find(([pattern]) => pattern.test(baseModelOf(model)))?.[1];
}

/** How many reads of the cached prompt cost less than writing it again is likely to. */
function refreshesWorthMaking({ model, thinking = "off" }: ModelRequest, usage: Usage | undefined): number {
  const { cacheRead, cacheWrite } = model.cost ?? {};
  if (!cacheRead || !cacheWrite || !usage || usage.cacheRead + usage.cacheWrite === 0) return 0;
  // A thinking budget has to fit in the reply's cap, and Claude's cache is void once the budget changes.
  if (thinking !== "off" && thinksByBudget(model)) return 0;
  return Math.floor((CHANCE_OF_NEXT_TURN * (cacheWrite - cacheRead)) / cacheRead);
}

/** Keeps the history cached while a run waits for a long command or check, by asking for one token of the last reply. */
export function keepCacheWarm(): Hooks {
  const waits = new WeakMap<RunContext, AbortController>();

  async function refresh(request: ModelRequest, run: RunContext, plan: Refreshes): Promise<void> {
    const { lifetime, signal } = plan;
    for (let { left, readAt } = plan; left > 0; left--) {
      await sleep(Math.max(readAt + REFRESH_AT * lifetime - Date.now(), 0), signal);
      // After a very long reply, or while the machine slept, the cache has lapsed already.
      if (Date.now() > readAt + lifetime) return;
      readAt = Date.now();
      const { usage } = await run.complete({ ...request, cache: request.cache, maxTokens: REFRESH_TOKENS, signal });
      if (!usage?.cacheRead) return;
    }
  }

  return {
    subAgents: true,
    async aroundAttempt({ request, send }, run) {
      if (request.maxTokens === REFRESH_TOKENS) return send();
      waits.get(run)?.abort();
      const readAt = Date.now();
      const reply = await send();
      const lifetime = lifetimeOf(request.model);
      const left = refreshesWorthMaking(request, reply.usage);
      if (lifetime && left > 0) {
        const wait = new AbortController();
        waits.set(run, wait);
        // A refresh that fails costs only the saving.
        refresh(request, run, { lifetime, left, readAt, signal: wait.signal }).catch(() => {});
      }
      return reply;
    },
    onStop: (_summary, run) => waits.get(run)?.abort(),
  };
}
