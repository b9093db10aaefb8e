import { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type * as Api from "@anthropic-ai/sdk/resources/messages";
import { Messages } from "@anthropic-ai/sdk/resources/messages/messages";
import type { InputBlock, ModelMessage, ReplyBlock } from "../../src/core/messages.ts";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "../../src/core/provider.ts";
import { usageOf } from "../../src/core/usage.ts";
import { accepts } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import { caches } from "../request/cache.ts";
import { type Fetch, headersFor, SDK_OPTIONS, sendWith, withExtraBody } from "../wire/http.ts";
import { readEvents } from "../wire/read.ts";
import { type Draft, ReplyBuilder } from "../wire/reply.ts";
import { CLAUDE_STOPS, claudeOutputSchema, claudeThinking, DEFAULT_MAX_TOKENS, resultContent } from "./claude.ts";
import { type Parts, systemPromptOf, turnsOf, turnsToMark } from "./turns.ts";

/** The SDK's own default is newer than what other servers of this protocol know. */
const API_VERSION = "2023-06-01";

type Opaque = { signature: string } | { redacted: string };
type Event = Api.RawMessageStreamEvent | { type: "error" | "ping" };

function inputPart(block: InputBlock): Api.TextBlockParam | Api.ImageBlockParam {
  if (block.type === "text") return { type: "text", text: block.text };
  const media_type = block.mimeType as Api.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type, data: block.data } };
}

function replyParts(block: ReplyBlock): Api.ContentBlockParam[] {
  if (block.type === "text") return [{ type: "text", text: block.text }];
  if (block.type === "toolCall") return [{ type: "tool_use", id: block.id, name: block.name, input: block.arguments }];
  const opaque = block.opaque as Opaque | undefined;
  if (!opaque) return [];
  if ("redacted" in opaque) return [{ type: "redacted_thinking", data: opaque.redacted }];
  return [{ type: "thinking", thinking: block.thinking, signature: opaque.signature }];
}

const partsOf = byIdentity((message: ModelMessage): Parts<Api.ContentBlockParam> => {
  if (message.role === "assistant") return { parts: message.content.flatMap(replyParts) };
  if (message.role === "user") return { parts: message.content.map(inputPart) };
  const { inside, trailing } = resultContent(message);
  const result = { tool_use_id: message.toolCallId, content: inside.map(inputPart), is_error: message.isError };
  return { parts: [{ type: "tool_result", ...result }], trailing: trailing.map(inputPart) };
});

/** Asks for everything up to and including the last of these to be cached. */
function markLast(parts: object[] | undefined): void {
  const last = parts?.pop();
  if (last) parts?.push({ ...last, cache_control: { type: "ephemeral" } });
}

export function anthropicBody(request: ModelRequest): Api.MessageCreateParamsStreaming {
  const { model, output, temperature } = request;
  const prompt = systemPromptOf(request);
  const system: Api.TextBlockParam[] | undefined = prompt ? [{ type: "text", text: prompt }] : undefined;
  const tools = request.tools.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters as Api.Tool.InputSchema,
    // Otherwise nothing of a long argument, such as a file's content, arrives until all of it is written.
    eager_input_streaming: accepts(model, "eagerStreaming") || undefined,
  }));
  const messages = turnsOf(request.messages, partsOf);
  if (caches(request, "tools")) markLast(tools);
  if (caches(request, "system")) markLast(system);
  if (caches(request, "messages")) for (const turn of turnsToMark(messages)) markLast(turn.content);
  const { thinking, output_config } = claudeThinking(request);
  const schema = output?.type === "json_schema" && claudeOutputSchema(output.schema);
  return {
    model: model.id,
    max_tokens: request.maxTokens ?? DEFAULT_MAX_TOKENS,
    stream: true,
    // Gone from the SDK's type, but earlier models and other servers of this protocol take it.
    ...{ temperature },
    thinking,
    output_config: schema ? { ...output_config, format: { type: "json_schema", schema } } : output_config,
    system,
    tools: tools.length > 0 ? tools : undefined,
    messages,
  };
}

function decoder(reply: ReplyBuilder): (event: Event) => boolean | void {
  const drafts = new Map<number, Draft>();
  let stop: string | undefined;

  const count = (counts: Partial<Api.MessageDeltaUsage> | undefined): void => {
    if (!counts) return;
    reply.usage = usageOf({
      input: counts.input_tokens ?? reply.usage?.input,
      output: counts.output_tokens ?? reply.usage?.output,
      reasoning: counts.output_tokens_details?.thinking_tokens ?? reply.usage?.reasoning,
      cacheRead: counts.cache_read_input_tokens ?? reply.usage?.cacheRead,
      cacheWrite: counts.cache_creation_input_tokens ?? reply.usage?.cacheWrite,
    });
  };

  const open = ({ index, content_block: block }: Api.RawContentBlockStartEvent): void => {
    const start = (draft: Draft, text?: string): void => {
      drafts.set(index, draft);
      reply.append(draft, text);
    };
    switch (block.type) {
      case "text":
        return start(reply.open("text"), block.text);
      case "thinking":
        return start(
          reply.open("thinking", block.signature ? { opaque: { signature: block.signature } } : {}),
          block.thinking,
        );
      case "redacted_thinking":
        return start(reply.open("thinking", { opaque: { redacted: block.data } }));
      case "tool_use": {
        // Some gateways send the arguments here, whole.
        const whole = Object.keys(block.input ?? {}).length > 0 ? JSON.stringify(block.input) : "";
        return start(reply.open("toolCall", { id: block.id, name: block.name }), whole);
      }
    }
  };

  return (event) => {
    switch (event.type) {
      case "content_block_delta": {
        const { delta } = event;
        const draft = drafts.get(event.index);
        if (!draft) return;
        if (delta.type === "text_delta") reply.append(draft, delta.text);
        else if (delta.type === "input_json_delta") reply.append(draft, delta.partial_json);
        else if (delta.type === "thinking_delta") reply.append(draft, delta.thinking);
        else if (delta.type === "signature_delta" && delta.signature) draft.opaque = { signature: delta.signature };
        return;
      }
      case "content_block_start":
        return open(event);
      case "message_start":
        return count(event.message.usage);
      case "message_delta":
        stop = event.delta.stop_reason ?? stop;
        reply.stopDetail = event.delta.stop_details?.explanation ?? undefined;
        return count(event.usage);
      case "message_stop":
        reply.rawStop = stop;
        reply.ended = true;
        return;
      case "error":
        throw reply.failure(event);
      default:
        return event.type === "content_block_stop";
    }
  };
}

export async function readAnthropic(response: Response, model: ModelConfig, stream: ModelStream): Promise<Reply> {
  const reply = new ReplyBuilder(model.provider, response.headers);
  await readEvents({ response, reply, stream }, decoder(reply));
  return reply.finish(CLAUDE_STOPS);
}

export async function streamAnthropic(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  // This protocol's base URL is the only one without its version, and is often written with it.
  const baseURL = model.baseUrl?.replace(/\/v1\/?$/, "");
  const body = withExtraBody(anthropicBody(request), model);
  const headers = { "anthropic-version": API_VERSION, ...headersFor(model, "x-api-key") };
  const create = (fetch: Fetch): Promise<Response> => {
    const messages = new Messages(new BaseAnthropic({ ...SDK_OPTIONS, baseURL, fetch, openTelemetry: false }));
    // `create` prints a warning at each call of a deprecated model, so the model's name goes in by the options.
    return messages.create({ ...body, model: "" }, { body }).asResponse();
  };
  return readAnthropic(await sendWith(create, { model, headers, signal: stream.signal }), model, stream);
}
