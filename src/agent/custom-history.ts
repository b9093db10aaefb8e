import type { Hooks } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import { DEFAULT_DURATION_MS } from "../loop/budget.ts";
import { anySignal, LONGEST_TIMER_MS, untilAborted } from "../util/async.ts";
import { messageOf, PhiError } from "../util/errors.ts";
import type { Awaitable } from "../util/types.ts";

/** History that lives outside the agent, such as in a database. It is read at the start of each run. */
export interface History extends Pick<Hooks, "buildView"> {
  read(): Awaitable<readonly Message[]>;
  append(message: Message): Awaitable<void>;
  replace(messages: readonly Message[]): Awaitable<void>;
}

/** Returns a failure, for the run to end with. The run's clock has not started yet, so this has its own timeout. */
export async function readHistory(
  history: History,
  signal: AbortSignal,
  limitMs: number = DEFAULT_DURATION_MS,
): Promise<Message[] | PhiError> {
  try {
    const timeout = AbortSignal.timeout(Math.min(limitMs, LONGEST_TIMER_MS));
    return [...(await untilAborted(history.read(), anySignal(signal, timeout)))];
  } catch (error) {
    return new PhiError("history", `Cannot read the history: ${messageOf(error)}`, { cause: error });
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
