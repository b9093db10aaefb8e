import { z } from "zod";
import type { Conversation, SeenImage, SeenMessage, WireRequest } from "./request.ts";

/** A request that the real service would not accept. */
export class Refusal extends Error {
  readonly status: number;

  constructor(message: string, status: number = 400) {
    super(message);
    this.status = status;
  }
}

export function demand(condition: unknown, message: string, status?: number): asserts condition {
  if (!condition) throw new Refusal(message, status);
}

export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Refusal(result.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
}

export function parseBody(raw: string): unknown {
  try {
    return JSON.parse(raw, (key, value: unknown) => {
      if (key.isWellFormed() && (typeof value !== "string" || value.isWellFormed())) return value;
      throw new Error("lone surrogate in string");
    });
  } catch (error) {
    throw new Refusal(`The request body is not valid JSON: ${String(error)}`);
  }
}

export const visibleText = z.string().regex(/\S/, "text must contain non-whitespace text");
export const jsonObject = z.record(z.string(), z.unknown());
export const toolName = z.string().regex(/^[\w-]{1,64}$/);
export const objectSchema = z.looseObject({ type: z.literal("object"), properties: jsonObject });

/** Content that may be a bare string, which stands for one text block. */
export function blocks<T>(block: z.ZodType<T>, textType: string = "text"): z.ZodType<T[]> {
  const widen = (value: unknown): unknown => (typeof value === "string" ? [{ type: textType, text: value }] : value);
  return z.preprocess(widen, z.array(block).min(1));
}

export function bearer({ headers }: WireRequest): string | undefined {
  return /^Bearer (\S+)$/.exec(headers.authorization ?? "")?.[1];
}

export function checkKey(given: string | undefined, expected: string | undefined): void {
  demand(given, "The request carries no API key", 401);
  demand(expected === undefined || given === expected, "Invalid API key", 401);
}

export function dataUrlImage(url: string): SeenImage {
  const [, mimeType, data] = /^data:([^;]+);base64,(.*)$/.exec(url) ?? [];
  demand(mimeType && data, "Invalid image URL: expected a base64 data URL");
  return { mimeType, data };
}

export function callArguments(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Refusal(`A tool call's arguments are not valid JSON: ${JSON.stringify(json)}`);
  }
}

/** The rules that hold in every protocol. */
export function checkConversation({ tools, messages }: Conversation): void {
  const names = tools.map((tool) => tool.name);
  demand(new Set(names).size === names.length, "tools: Tool names must be unique");
  demand(messages.length > 0, "messages: at least one message is required");
  checkPairing(messages);
  demand(messages.at(-1)?.role !== "assistant", "Prefill is not supported: the conversation must end with a user turn");
  for (const { role, text, images, calls } of messages) {
    demand(text.trim() || images.length + calls.length > 0, `messages: a ${role} message has no content`);
    images.forEach(checkImage);
  }
}

function checkPairing(messages: SeenMessage[]): void {
  const used = new Set<string>();
  const open = new Set<string>();
  const demandAllAnswered = (): void =>
    demand(open.size === 0, `Tool calls were found without a result immediately after: ${[...open].join(", ")}`);
  for (const { role, calls, callId = "" } of messages) {
    if (role === "tool") demand(open.delete(callId), `Unexpected tool result: no open call has the id ${callId}`);
    else demandAllAnswered();
    for (const { id } of calls) {
      demand(!used.has(id), `Tool call ids must be unique: ${id}`);
      used.add(id);
      open.add(id);
    }
  }
  demandAllAnswered();
}

const IMAGE_STARTS: Record<string, RegExp> = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
};

function checkImage({ mimeType, data }: SeenImage): void {
  const start = Buffer.from(data.slice(0, 16), "base64").toString("latin1");
  demand(IMAGE_STARTS[mimeType]?.test(start), `Could not process image: the data is not a supported ${mimeType}`);
}
