import * as z from "zod";
import { type Message, MESSAGE_SOURCES } from "./messages.ts";

const text = z.object({ type: z.literal("text"), text: z.string() });
const image = z.object({ type: z.literal("image"), data: z.string(), mimeType: z.string() });
const thinking = z.object({ type: z.literal("thinking"), thinking: z.string() });
const toolCall = z.object({
  type: z.literal("toolCall"),
  id: z.string(),
  name: z.string(),
  arguments: z.looseObject({}),
  invalid: z.string().optional(),
});
const input = z.array(z.discriminatedUnion("type", [text, image]));

const stamped = {
  timestamp: z.number(),
  turnId: z.object({ loopId: z.string(), turnIndex: z.number() }).optional(),
  nodeId: z.number().optional(),
  parentId: z.number().optional(),
};

export const usageSchema = z.object({
  input: z.number(),
  output: z.number(),
  reasoning: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  totalTokens: z.number(),
});

/** Checks a message that comes from outside. Keep the original rather than the parsed copy: key order is replayed. */
export const messageSchema: z.ZodType<Message> = z.discriminatedUnion("role", [
  z.object({
    ...stamped,
    role: z.literal("user"),
    content: input,
    source: z.enum(MESSAGE_SOURCES).optional(),
    terms: z.string().optional(),
  }),
  z.object({
    ...stamped,
    role: z.literal("assistant"),
    content: z.array(z.discriminatedUnion("type", [text, thinking, toolCall])),
    stopReason: z.enum(["stop", "toolUse", "length", "error", "aborted", "guardRail", "paused", "contextCompacted"]),
    api: z.string(),
    provider: z.string(),
    model: z.string(),
    usage: usageSchema.optional(),
    errorMessage: z.string().optional(),
    prefix: z.string().optional(),
  }),
  z.object({
    ...stamped,
    role: z.literal("toolResult"),
    content: input,
    toolCallId: z.string(),
    toolName: z.string(),
    isError: z.boolean(),
  }),
  z.object({ ...stamped, role: z.literal("extension"), kind: z.string(), data: z.unknown().optional() }),
]);
