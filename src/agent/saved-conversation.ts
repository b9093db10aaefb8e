import type { Message } from "../core/messages.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { isObject } from "../util/types.ts";
import { describeIssues } from "../util/validation.ts";

const FORMAT = 1;

export function saveConversation(messages: readonly Message[]): string {
  return JSON.stringify({ format: FORMAT, messages });
}

/** All or nothing. */
export async function loadConversation(json: string): Promise<Message[]> {
  const { messageSchema } = await import("../core/message-schema.ts");
  const { RECORD_SCHEMAS } = await import("../context/record-schema.ts");
  const refuse = (reason: string): UsageError => new UsageError(`Cannot restore the conversation: ${reason}.`);
  let saved: unknown;
  try {
    saved = JSON.parse(json.replace(/^\uFEFF/, ""));
  } catch (error) {
    throw refuse(messageOf(error));
  }
  if (!isObject(saved) || !Array.isArray(saved.messages)) throw refuse("it was not written by saveMessages");
  if (saved.format !== FORMAT) throw refuse(`it has format ${String(saved.format)}, and this phi reads ${FORMAT}`);
  for (const [index, message] of saved.messages.entries()) {
    const { data, error: damage } = messageSchema.safeParse(message);
    const error = data?.role === "extension" ? RECORD_SCHEMAS.get(data.kind)?.safeParse(data.data).error : damage;
    if (error) throw refuse(`message ${index + 1}: ${describeIssues(error)}`);
  }
  return saved.messages as Message[];
}
