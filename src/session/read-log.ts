import * as z from "zod";
import { OUTCOMES } from "../core/events.ts";
import { messageSchema } from "../core/message-schema.ts";
import { UsageError } from "../util/errors.ts";
import { readUserFile } from "../util/files.ts";
import { jsonNestsWithin } from "../util/nesting.ts";
import { decodeText, plural } from "../util/text.ts";
import { type JsonObject, parseObject } from "../util/types.ts";
import { SESSION_FORMAT, type SessionRecord } from "./records.ts";
import type { StoredSession } from "./store.ts";

const MAX_LOG_BYTES = 1024 ** 3;
const MAX_RECORD_NESTING = 1000;
/** However deep a shorter line goes, it is cheap to parse. */
const LONG_LINE = 1024 ** 2;

const stamped = z.object({ timestamp: z.number().min(0).max(8.64e15) });
const origin = stamped.extend({ agentId: z.string().optional(), cwd: z.string().optional() });

const RECORD_SCHEMAS = new Map<unknown, z.ZodType>(
  Object.entries({
    session: origin.extend({ format: z.literal(SESSION_FORMAT), id: z.string(), parentId: z.string().optional() }),
    resume: origin,
    message: stamped.extend({ message: messageSchema }),
    clear: stamped,
    stop: stamped.extend({
      stopReason: z.enum(Object.keys(OUTCOMES)),
      error: z.object({ kind: z.string(), message: z.string() }).optional(),
    }),
    note: stamped.extend({ kind: z.string() }),
  } satisfies Record<SessionRecord["type"], z.ZodType>),
);

function parseLine(line: string): JsonObject | undefined {
  if (line.length > LONG_LINE && !jsonNestsWithin(line, MAX_RECORD_NESTING)) return undefined;
  const value = parseObject(line);
  return typeof value?.type === "string" ? value : undefined;
}

/** Reads every intact record of a log, and counts the rest in a warning. */
export function readLog(path: string): StoredSession {
  const records: SessionRecord[] = [];
  let damaged = 0;
  for (const line of decodeText(readUserFile(path, MAX_LOG_BYTES)).split("\n")) {
    // After a power cut, a file system may show NULs where the last writes should have been.
    const pieces = line.includes("\0") ? line.split(/\0+/) : [line];
    let intact = pieces.length === 1;
    for (const value of pieces.filter((piece) => piece.trim()).map(parseLine)) {
      if (records.length === 0 && typeof value?.format === "number" && value.format > SESSION_FORMAT) {
        throw new UsageError(`${path} has format ${value.format}, which needs a newer phi. Upgrade phi to open it.`);
      }
      const fits = value && RECORD_SCHEMAS.get(value.type)?.validate(value);
      // The original is kept, not zod's copy: providers are sent a message's keys in their stored order.
      if (fits) records.push(value as SessionRecord);
      if (!value || fits === false) intact = false;
    }
    if (!intact) damaged++;
  }
  if (damaged === 0) return { records };
  return { records, warning: `Skipped ${plural(damaged, "damaged record")} in ${path}; the rest is intact.` };
}
