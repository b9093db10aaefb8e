import { LONGEST_TIMER_MS, untilAborted } from "../core/async.ts";
import { messageOf, PhiError } from "../core/errors.ts";
import type { Hooks } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { Awaitable } from "../core/types.ts";
import { DEFAULT_DURATION_MS } from "../loop/budget.ts";

/** History that lives outside the agent, such as in a database. It is read at the start of each run. */
export interface History extends Pick<Hooks, "buildView"> {
  read(): Awaitable<readonly Message[]>;
  append(message: Message): Awaitable<void>;
  replace(messages: readonly Message[]): Awaitable<void>;
}

/** The run and its clock start only afterwards, so this wait has the same limit by itself. */
export async function readHistory(
  history: History,
  signal: AbortSignal,
  limitMs: number = DEFAULT_DURATION_MS,
): Promise<readonly Message[]> {
  try {
    const timeout = AbortSignal.timeout(Math.min(limitMs, LONGEST_TIMER_MS));
    return await untilAborted(history.read(), AbortSignal.any([signal, timeout]));
  } catch (error) {
    throw new PhiError("history", `Cannot read the history: ${messageOf(error)}`, { cause: error });
  }
}

export function historyHooks(history: History): Hooks {
  return {
    buildView: history.buildView?.bind(history),
    async onStored(message, run) {
      try {
        await history.append(message);
      } catch (error) {
        // The next run would go on without this message, as if it had never been.
        const problem = `Cannot add to the history: ${messageOf(error)}`;
        run.stop({ stopReason: "error", error: { kind: "history", message: problem } });
      }
    },
  };
}
