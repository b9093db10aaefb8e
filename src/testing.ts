import { type ReplyBlock, textBlock, type ToolCall } from "./core/messages.ts";
import type { ModelConfig, ModelRequest, ModelStream, Reply } from "./core/provider.ts";
import { usageOf } from "./core/usage.ts";
import { PhiError } from "./util/errors.ts";
import type { Awaitable, JsonObject } from "./util/types.ts";

/** A reply with its gaps left to the scripted model: call ids, the stop reason and usage. */
export interface ScriptedReply extends Partial<Omit<Reply, "content">> {
  content: ReplyBlock[];
}

/** An error, such as a `ProviderError`, is thrown in place of a reply. */
export type Step = ScriptedReply | Error | ((request: ModelRequest, stream: ModelStream) => Awaitable<ScriptedReply>);

export interface ScriptedModel extends ModelConfig {
  /** What the agent has sent so far. */
  requests: ModelRequest[];
}

export function say(text: string): ScriptedReply {
  return { content: [textBlock(text)] };
}

export function call(name: string, args: JsonObject = {}): ScriptedReply {
  return { content: [{ type: "toolCall", id: "", name, arguments: args }] };
}

/** One reply that holds several parts, such as parallel calls. */
export function together(...parts: ScriptedReply[]): ScriptedReply {
  return { content: parts.flatMap((part) => part.content) };
}

/** A free model that takes one step for each request, with no key or network. It streams text word by word. */
export function scripted(...steps: Step[]): ScriptedModel {
  const requests: ModelRequest[] = [];
  let calls = 0;
  const withId = (block: ToolCall): ToolCall => (block.id ? block : { ...block, id: `call_${++calls}` });

  async function stream(request: ModelRequest, output: ModelStream): Promise<Reply> {
    const step = steps[requests.push(request) - 1];
    if (!step) throw new PhiError("script", `The script has no step for request ${requests.length}.`);
    if (step instanceof Error) throw step;
    const reply = typeof step === "function" ? await step(request, output) : step;
    const content = reply.content.map((block) => (block.type === "toolCall" ? withId(block) : block));
    for (const block of content) await streamBlock(block, output);
    const stopReason = content.some((block) => block.type === "toolCall") ? "toolUse" : "stop";
    return { stopReason, usage: usageOf(), ...reply, content };
  }

  return { api: "scripted", provider: "scripted", id: "model", cost: { input: 0, output: 0 }, stream, requests };
}

async function streamBlock(block: ReplyBlock, output: ModelStream): Promise<void> {
  if (block.type === "toolCall") return output.onDelta({ type: "toolCall", delta: JSON.stringify(block.arguments) });
  const text = block.type === "text" ? block.text : block.thinking;
  for (const delta of text.split(/(?<=\s)(?=\S)/)) await output.onDelta({ type: block.type, delta });
}
