import type { TurnId } from "../core/messages.ts";
import type { Spend } from "../core/usage.ts";
import type { JobEnvironment } from "./feature.ts";

export interface TurnFigures extends TurnId {
  number: number;
  durationMs: number;
  /** Until the first token. */
  waitMs: number;
  /** From the first token to the end of the reply. */
  modelMs: number;
  toolMs: number;
  tools: readonly string[];
  failed: boolean;
  /** USD; null if unknown. */
  cost: number | null;
}

/** What a session has used over all its runs, for reports and front ends, whichever feature measured it. */
export interface SessionFigures extends Spend {
  durationMs: number;
  turns: readonly TurnFigures[];
  /** Further facts by label. */
  facts: readonly (readonly [label: string, value: string | undefined])[];
  /** The feature's own JSON, which its store can import on another machine. Absent if it is not to be kept. */
  record?: unknown;
}

export interface FigureStore {
  load(sessionId: string): Promise<SessionFigures | undefined>;
  /** `source` names the record in errors. */
  import(record: unknown, source: string): Promise<void>;
}

/** Nothing if no feature keeps figures. */
export async function figureStore(environment: JobEnvironment): Promise<FigureStore | undefined> {
  return environment.features.find((feature) => feature.figureStore)?.figureStore?.(environment);
}
