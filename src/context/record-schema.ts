import * as z from "zod";
import { messageSchema } from "../core/message-schema.ts";
import { COMPACTION_KIND, REVERT_KIND, TAG_KINDS } from "./records.ts";

const part = z.object({ messages: z.array(messageSchema) });
const keepFirst = z.object({ messageCount: z.int().min(0) });
const tag = z.object({ kind: z.enum(TAG_KINDS), text: z.string(), createdAtTurn: z.int() });

/** Checks the `data` of phi's own app-only messages, by kind. */
export const RECORD_SCHEMAS: ReadonlyMap<string, z.ZodType> = new Map<string, z.ZodType>([
  [COMPACTION_KIND, z.object({ keepFirst, keepCompacted: part, keepRecent: part })],
  [REVERT_KIND, z.object({ target: z.int(), tag })],
]);
