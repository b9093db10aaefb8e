import type { Message, TurnId } from "../../core/messages.ts";
import type { Spend } from "../../core/usage.ts";
import type { TurnFigures } from "../../job/figures.ts";
import type { TrySummary } from "../../job/result.ts";

export interface ReportData {
  sessionId: string;
  /** `completed` is shown as success, `failed` as failure, and any other word as neither. */
  outcome: string;
  /** Why it ended so. */
  reason?: string;
  /** Absent if no figures were kept. */
  figures?: Spend & { durationMs: number };
  /** Further facts for the head of the page, by label. Those with no value are left out. */
  facts: readonly (readonly [label: string, value: string | undefined])[];
  /** All that the job changed. Without it, the page shows what the file tools did. */
  patch?: string;
  tries?: readonly TrySummary[];
  turns: readonly TurnFigures[];
  messages: readonly Message[];
}

export function turnKey({ loopId, turnIndex }: TurnId): string {
  return `${loopId}/${turnIndex}`;
}
