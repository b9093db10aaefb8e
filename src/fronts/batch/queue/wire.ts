import * as z from "zod";
import { OUTCOMES } from "../../../core/events.ts";
import { usageSchema } from "../../../core/message-schema.ts";
import type { JsonObject } from "../../../util/types.ts";
import type { TaskResult } from "../runner.ts";

export const WIRE_FORMAT = 1;

/** How long a result waits for a submitter that has gone. */
export const RESULT_LIFETIME_MS = 7 * 86_400_000;

/** What goes to a worker. It holds no key, address or path of the submitter's. */
export interface Order {
  format: number;
  /** Names the start of the batch that sent it. */
  scope: string;
  task: JsonObject;
}

/** What comes back. */
export interface Delivery {
  result: TaskResult;
  /** Base64, since a patch need not be UTF-8. */
  patch?: string;
  /** A record, or a list with one for each try. */
  metrics?: unknown;
}

const cost = z.number().min(0).nullable();
const deliverySchema = z.object({
  result: z.looseObject({
    id: z.never().optional(),
    exitCode: z.int(),
    stopReason: z.enum(Object.keys(OUTCOMES)),
    usage: usageSchema,
    cost,
    turns: z.int(),
    tries: z.array(z.object({ model: z.string().optional(), exitCode: z.int(), cost })).optional(),
    error: z.object({ kind: z.string(), message: z.string() }).optional(),
  }),
  patch: z.string().optional(),
});

/** Checks the fields that the submitter reads. The original is kept, for the order of its keys. */
export function isDelivery(value: unknown): value is Delivery {
  return deliverySchema.safeParse(value).success;
}
