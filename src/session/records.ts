import type { Ending } from "../core/events.ts";
import type { Message } from "../core/messages.ts";
import { oneLine } from "../util/text.ts";

/** Raised only for a change that older versions would misread. They skip record types that they do not know. */
export const SESSION_FORMAT = 1;

const TITLE_LENGTH = 80;

/** Who is using a session, and where. */
export interface SessionOrigin {
  agentId?: string;
  cwd?: string;
}

export type RecordBody =
  /** The first record. `parentId` is the session that this one was forked from. */
  | ({ type: "session"; format: number; id: string; version: string; parentId?: string } & SessionOrigin)
  | ({ type: "resume" } & SessionOrigin)
  | { type: "message"; message: Message }
  /** The conversation was replaced: the messages so far are no longer part of it. */
  | { type: "clear" }
  | ({ type: "stop" } & Ending)
  /** Data that belongs to the session but not to its conversation, such as a turn's metrics. */
  | { type: "note"; kind: string; data: unknown };

/** One entry of a session's log. `timestamp` is in epoch milliseconds. */
export type SessionRecord = RecordBody & { timestamp: number };

/** What a listing shows of a session. */
export interface SessionInfo extends SessionOrigin {
  id: string;
  createdAt: number;
  activeAt: number;
  /** The start of the first prompt. */
  title?: string;
  parentId?: string;
}

/** Describes a session from its records, or from an earlier description and the records since. */
export function describeSession(id: string, records: readonly SessionRecord[], earlier?: SessionInfo): SessionInfo {
  const createdAt = records[0]?.timestamp ?? 0;
  const info: SessionInfo = { id, createdAt, activeAt: createdAt, ...earlier };
  for (const record of records) {
    info.activeAt = record.timestamp;
    if (record.type === "session") info.parentId = record.parentId;
    if (record.type === "session" || record.type === "resume") {
      info.agentId = record.agentId;
      info.cwd = record.cwd;
    }
    if (record.type === "message" && record.message.role === "user") {
      // The task comes after any attachments.
      const task = record.message.content.findLast((block) => block.type === "text");
      info.title ??= task && oneLine(task.text, TITLE_LENGTH);
    }
  }
  return info;
}

export function messagesOf(records: readonly SessionRecord[]): Message[] {
  const start = records.findLastIndex((record) => record.type === "clear") + 1;
  return records.slice(start).flatMap((record) => (record.type === "message" ? [record.message] : []));
}

/** How the last run ended. Undefined while it goes on, and if it was killed. */
export function endingOf(records: readonly SessionRecord[]): Ending | undefined {
  const last = records.findLast(({ type }) => type === "stop" || type === "message");
  return last?.type === "stop" ? last : undefined;
}

export function notesOf(records: readonly SessionRecord[], kind: string): unknown[] {
  return records.flatMap((record) => (record.type === "note" && record.kind === kind ? [record.data] : []));
}
