import {
  type AssistantMessage,
  type ImageBlock,
  type InputBlock,
  type ModelMessage,
  type ReplyBlock,
  textBlock,
  type ToolCall,
  toolCallsOf,
  type ToolResultMessage,
  userMessage,
} from "../../src/core/messages.ts";
import type { ModelConfig, ModelRequest } from "../../src/core/provider.ts";
import { compatOf } from "../compat.ts";
import { fingerprint } from "./json.ts";
import type { PortableTools } from "./tools.ts";

const CHARS_PER_TOKEN = 3;
const TOKENS_PER_IMAGE = 2000;
const IMAGE_SIGNATURES: readonly [mimeType: string, start: RegExp][] = [
  ["image/png", /^\x89PNG/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8/],
  ["image/webp", /^RIFF.{4}WEBP/s],
];

/** History as it may be sent. A message keeps its identity while all before it is unchanged. */
export interface RepairedHistory {
  messages: ModelMessage[];
  /** Stands for the model, system prompt, tools and messages: the next reply's reasoning is bound to it. */
  prefix: string;
  /** The size of the whole request, erring high. */
  tokens: number;
  /** How many of those the vendor had in its cache at the last reply. */
  cached: number;
  callIds: Set<string>;
}

/** A stored message as it was last sent, which holds for as long as the same prefix comes before it. */
interface Sent {
  before: string;
  after: string;
  message: ModelMessage;
  tokens: number;
}

const lastSent = new WeakMap<object, Sent>();
const disowned = new WeakSet<ModelMessage>();

/** Keeps the reasoning in these messages from being sent again. False if there was none to lose. */
export function disownReasoning(messages: readonly ModelMessage[]): boolean {
  const bound = messages.filter((message) => lastSent.get(message)?.message.content.some((block) => block.opaque));
  for (const message of bound) {
    disowned.add(message);
    lastSent.delete(message);
  }
  return bound.length > 0;
}

/** A backend takes back any id of its own making, and some keep a tool's name or a signature in it. */
const CALL_IDS = { short: /^[A-Za-z\d]{9}$/, portable: /^[\w-]{1,40}$/, own: /^[!-~]+$/ };

/** Returns `id` if it is new and has the form, else one made from it, and adds that to `taken`. */
export function claimCallId(id: string, taken: Set<string>, form: keyof typeof CALL_IDS): string {
  let claimed = id;
  while (!CALL_IDS[form].test(claimed) || taken.has(claimed)) {
    const hash = fingerprint(`${claimed} ${taken.size}`);
    claimed = form === "short" ? hash.slice(-9) : `call_${hash}`;
  }
  taken.add(claimed);
  return claimed;
}

export function hasImage({ content }: ModelMessage): boolean {
  return content.some((block) => block.type === "image");
}

/** A bad image would fail this request and every later one, and so would one whose type is misnamed. */
function sendableImage({ data }: ImageBlock, model: ModelConfig): InputBlock {
  if (model.images === false) return textBlock("(An image was left out: this model reads only text.)");
  const start = Buffer.from(data.slice(0, 16), "base64").toString("latin1");
  const [mimeType] = IMAGE_SIGNATURES.find(([, signature]) => signature.test(start)) ?? [];
  return mimeType ? { type: "image", data, mimeType } : textBlock("(An image was left out: it could not be read.)");
}

function sendableInput(content: readonly InputBlock[], model: ModelConfig): InputBlock[] {
  const blocks = content.flatMap((block) => {
    if (block.type === "image") return [sendableImage(block, model)];
    return block.text.trim() ? [textBlock(block.text.toWellFormed())] : [];
  });
  return blocks.length > 0 ? blocks : [textBlock("(empty)")];
}

/** The results that come after the reply at `index` and before the next one. */
function resultsAfter(messages: readonly ModelMessage[], index: number): ToolResultMessage[] {
  const results: ToolResultMessage[] = [];
  for (let message; (message = messages[++index]) && message.role !== "assistant";) {
    if (message.role === "toolResult") results.push(message);
  }
  return results;
}

function tokensOf({ content }: ModelMessage, json: string): number {
  const images = content.filter((block) => block.type === "image");
  const chars = images.reduce((rest, image) => rest - image.data.length, json.length);
  return chars / CHARS_PER_TOKEN + images.length * TOKENS_PER_IMAGE;
}

/**
 * Copies history into a form that every protocol accepts: a user's turn comes before each reply and last, each call is followed
 * by exactly one result, nothing is empty, and reasoning is kept only under the model and prefix that it was made with.
 */
export function sendableHistory({ model, system, messages }: ModelRequest, tools: PortableTools): RepairedHistory {
  const history: RepairedHistory = {
    messages: [],
    prefix: fingerprint(JSON.stringify([model.api, model.provider, model.id, model.images, model.compat, system])),
    tokens: (system.length + tools.size) / CHARS_PER_TOKEN,
    cached: 0,
    callIds: new Set(),
  };
  history.prefix += tools.fingerprint;

  const add = (source: object, make: () => ModelMessage): ModelMessage => {
    let sent = lastSent.get(source);
    if (sent?.before !== history.prefix) {
      const message = make();
      const json = JSON.stringify([message.role, message.content, message.role === "toolResult" && message.isError]);
      const after = fingerprint(history.prefix + json);
      sent = { before: history.prefix, after, message, tokens: tokensOf(message, json) };
      lastSent.set(source, sent);
    }
    if (sent.message.content.length === 0) return sent.message;
    history.messages.push(sent.message);
    history.prefix = sent.after;
    history.tokens += sent.tokens;
    return sent.message;
  };
  const ensureUserTurn = (): void => {
    if ((history.messages.at(-1)?.role ?? "assistant") === "assistant") add({}, () => userMessage("Continue."));
  };

  const sendableReply = (reply: AssistantMessage): AssistantMessage => {
    const bound = reply.prefix === history.prefix && !disowned.has(reply);
    const isOwn = reply.api === model.api && reply.provider === model.provider && reply.model === model.id;
    const idForm = compatOf(model).shortCallIds ? "short" : isOwn ? "own" : "portable";
    const content = reply.content.flatMap((stored): ReplyBlock[] => {
      const block = bound ? stored : { ...stored, opaque: undefined };
      if (block.type === "thinking") return bound ? [{ ...block, thinking: block.thinking.toWellFormed() }] : [];
      if (block.type === "text") {
        return block.text.trim() || block.opaque ? [{ ...block, text: block.text.toWellFormed() }] : [];
      }
      return [{ ...tools.toWire(block), id: claimCallId(block.id, history.callIds, idForm) }];
    });
    const saysSomething = content.some(
      (block) => block.type === "toolCall" || (block.type === "text" && block.text.trim()),
    );
    return { ...reply, content: saysSomething ? content : [] };
  };

  const sendableResult = (result: ToolResultMessage | undefined, call: ToolCall): ToolResultMessage => ({
    role: "toolResult",
    toolCallId: call.id,
    toolName: call.name,
    content: sendableInput(result?.content ?? [textBlock("Interrupted; outcome unknown")], model),
    isError: result?.isError ?? true,
    timestamp: result?.timestamp ?? 0,
  });

  messages.forEach((message, index) => {
    if (message.role === "user") add(message, () => ({ ...message, content: sendableInput(message.content, model) }));
    if (message.role !== "assistant") return;
    ensureUserTurn();
    const measured = message.prefix === history.prefix ? message.usage : undefined;
    const sent = add(message, () => sendableReply(message));
    if (measured?.totalTokens) {
      history.tokens = measured.totalTokens;
      history.cached = measured.cacheRead + measured.cacheWrite;
    }
    const results = resultsAfter(messages, index);
    const stored = toolCallsOf(message).values();
    for (const call of sent.content) {
      if (call.type !== "toolCall") continue;
      history.callIds.add(call.id);
      const storedId = stored.next().value?.id;
      const at = results.findIndex((result) => result.toolCallId === storedId);
      const [result] = at < 0 ? [] : results.splice(at, 1);
      add(result ?? call, () => sendableResult(result, call));
    }
  });
  ensureUserTurn();
  return history;
}
