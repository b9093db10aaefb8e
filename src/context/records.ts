import type { ModelMessage, TurnId } from "../core/messages.ts";

/** The kinds of app-only message that change what the model sees of the history before them. */
export const COMPACTION_KIND = "phi.compaction";
export const REVERT_KIND = "phi.revert";

/** Inclusive. */
export interface TurnRange {
  startTurn?: TurnId;
  endTurn?: TurnId;
}

/** The view becomes these three parts, followed by all later messages. */
export interface CompactionBlock {
  /** The messages at the start of the view that stay as they are. */
  keepFirst: TurnRange & { messageCount: number };
  keepCompacted: { range: TurnRange; messages: ModelMessage[] };
  keepRecent: { range: TurnRange; messages: ModelMessage[] };
  createdAt: number;
}

export const TAG_KINDS = {
  failure: "lesson",
  tangent: "finding",
  completion: "outcome",
  "step-summary": "checkpoint",
} as const;

export type RevertCategory = keyof typeof TAG_KINDS;

export interface Tag {
  kind: (typeof TAG_KINDS)[RevertCategory];
  text: string;
  /** How many replies the history held. */
  createdAtTurn: number;
  abandonedNodeIds: number[];
}

/** The view ends at `target` again, which gets the tag. */
export interface Revert {
  target: number;
  tag: Tag;
}
