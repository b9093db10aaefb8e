import * as z from "zod";
import { type Draft, ReplyBuilder } from "../../../providers/wire/reply.ts";
import { type ModelMessage, textOf, toolCallsOf } from "../../core/messages.ts";
import type { ModelRequest, ModelStream, Reply } from "../../core/provider.ts";
import { type Usage, usageOf } from "../../core/usage.ts";
import { PhiError } from "../../util/errors.ts";
import { describeIssues } from "../../util/validation.ts";
import type { Extension } from "./extension.ts";
import type { Loaded } from "./hooks.ts";
import type { ChatMessage, ChatTool } from "./protocol/chat.ts";
import type { Fields } from "./protocol/messages.ts";

const count = z.number().nonnegative().default(0);
const usageSchema = z.object({
  prompt_tokens: count,
  completion_tokens: count,
  total_tokens: count,
  prompt_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
});
const fragmentsSchema = z.array(
  z.object({
    index: count,
    id: z.string().optional(),
    function: z.object({ name: z.string().optional(), arguments: z.string().optional() }).nullish(),
  }),
);

/** The registry is shared by all jobs of a process, so a model's config carries the way to its own job's extensions. */
export class ModelRoute {
  readonly #loaded: Loaded;

  constructor(loaded: Loaded) {
    this.#loaded = loaded;
  }

  /** Looked up for each call, as a reload replaces the process. */
  serverOf(model: string): Extension | undefined {
    return this.#loaded.running.find(({ models }) => models.some(({ name }) => name === model));
  }
}

function chatMessage(message: ModelMessage): ChatMessage {
  if (message.role === "assistant") {
    const reasoning = message.content.flatMap((block) => (block.type === "thinking" ? block.thinking : [])).join("");
    const calls = toolCallsOf(message).map(({ id, name, arguments: args }, index) => {
      return { index, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
    });
    return {
      role: "assistant",
      content: textOf(message),
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  }
  const images = message.content
    .filter((block) => block.type === "image")
    .map(({ data, mimeType }) => ({ data, mimeType }));
  return {
    ...(message.role === "user" ? { role: "user" } : { role: "tool", tool_call_id: message.toolCallId }),
    content: textOf(message, "\n\n"),
    ...(images.length > 0 && { images }),
  };
}

function invocation({ model, system, messages, tools, thinking }: ModelRequest): Fields<"ModelInvoke"> {
  const offered = tools.map(({ name, description, parameters }): ChatTool => ({ name, description, parameters }));
  return {
    model: model.id,
    messagesJson: JSON.stringify(messages.map(chatMessage)),
    toolsJson: offered.length > 0 ? JSON.stringify(offered) : "",
    systemPrompt: system,
    think: !thinking || thinking === "off" ? "" : thinking,
  };
}

function parse<Schema extends z.ZodType>(schema: Schema, json: string): z.output<Schema> {
  const parsed = schema.safeParse(JSON.parse(json));
  if (!parsed.success) throw new Error(describeIssues(parsed.error));
  return parsed.data;
}

/** The SDKs count cached tokens apart from the prompt's. A proxy may pass on OpenAI's figures, as its total shows. */
function usageFrom(json: string): Usage {
  const counts = parse(usageSchema, json);
  const { prompt_tokens: prompt, completion_tokens: output } = counts;
  const { cached_tokens: cacheRead = 0, cache_write_tokens: cacheWrite = 0 } = counts.prompt_tokens_details ?? {};
  const included = counts.total_tokens === prompt + output && prompt >= cacheRead + cacheWrite;
  return usageOf({ input: included ? prompt - cacheRead - cacheWrite : prompt, output, cacheRead, cacheWrite });
}

class Assembler {
  readonly reply: ReplyBuilder;
  readonly #thinking: Draft;
  readonly #text: Draft;
  readonly #calls = new Map<number, Draft>();

  constructor(extension: string) {
    this.reply = new ReplyBuilder(extension, new Headers());
    this.#thinking = this.reply.open("thinking");
    this.#text = this.reply.open("text");
  }

  /** False after the last frame. */
  add({ type, content, reasoning, toolCalls, usageJson, error }: Fields<"ModelStream">): boolean {
    const { reply } = this;
    if (type === "error") throw new Error(error.replace(/\.$/, "") || "it gave no reason");
    if (type !== "delta" && type !== "done") throw new Error(`it sent a model frame of the unknown type "${type}"`);
    if (usageJson) reply.usage = usageFrom(usageJson);
    if (type === "done") return false;
    reply.append(this.#thinking, reasoning);
    reply.append(this.#text, content);
    for (const { index, id, function: part } of toolCalls ? parse(fragmentsSchema, toolCalls) : []) {
      const call = this.#calls.getOrInsertComputed(index, () => ({ type: "toolCall", text: "" }));
      call.id = id || call.id;
      call.name ||= part?.name;
      reply.append(call, part?.arguments);
    }
    return true;
  }

  finish(): Reply {
    for (const [, call] of [...this.#calls].sort(([a], [b]) => a - b)) this.reply.drafts.push(call);
    this.reply.rawStop = "done";
    return this.reply.finish({ done: "stop" });
  }
}

/** The adapter for models that an extension answers for. */
export async function streamServed(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { id, compat } = request.model;
  const extension = compat?.route instanceof ModelRoute ? compat.route.serverOf(id) : undefined;
  if (!extension) throw new PhiError("extension", `No extension serves the model ${id} any more.`);
  const assembler = new Assembler(extension.name);
  async function onPart(part: Fields<"ModelStream">): Promise<boolean> {
    stream.onActivity();
    const more = assembler.add(part);
    for (const delta of assembler.reply.deltas.splice(0)) await stream.onDelta(delta);
    return more;
  }
  // The loop's own idle timer bounds the wait.
  await extension.call("ModelInvoke", invocation(request), { signal: stream.signal, timeoutMs: Infinity, onPart });
  return assembler.finish();
}
