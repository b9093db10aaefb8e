import type { ApiProtocol } from "../../../src/core/provider.ts";

/** A request as it arrived. */
export interface WireRequest {
  /** With the query string. */
  path: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  /** The parsed JSON. */
  body: unknown;
  /** The body as text. */
  raw: string;
  bytes: number;
}

export interface SeenTool {
  name: string;
  description?: string;
  parameters?: Record<string, unknown>;
}

export interface SeenCall {
  id: string;
  name: string;
  args: unknown;
}

export interface SeenImage {
  mimeType: string;
  /** Base64. */
  data: string;
}

/** Each tool result is a message of its own, in whichever way the protocol packs them. */
export interface SeenMessage {
  role: "user" | "assistant" | "tool";
  /** The text blocks, joined by newlines. */
  text: string;
  calls: SeenCall[];
  images: SeenImage[];
  reasoning: { text: string; signature?: string }[];
  /** The call that a tool message answers. */
  callId?: string;
  /** Always false in OpenAI's protocols, which cannot say it. */
  isError: boolean;
}

/** What a request says, in terms common to all protocols. */
export interface Conversation {
  model: string;
  system: string;
  tools: SeenTool[];
  messages: SeenMessage[];
}

export interface ModelRequest extends WireRequest, Conversation {
  protocol: ApiProtocol;
  /** The text of the latest tool result, if there is one. */
  lastResult: string | undefined;
  /** What phi put in front of the prompts: the job's terms and a bundled skill. `messages` has the prompts alone. */
  terms: string;
  /** A hash of the whole conversation as it was sent, to which the reply's reasoning is bound. */
  prefix: string | undefined;
}

export function splitTerms(sent: SeenMessage[]): Pick<ModelRequest, "messages" | "terms"> {
  const blocks = /^<(job|advice)>\n[^]*?\n<\/\1>(?:\n+|$)/gm;
  const terms = sent.flatMap(({ role, text }) => (role === "user" && text.match(blocks)) || []).join("");
  const messages = sent.map((each) => (each.role === "user" ? { ...each, text: each.text.replace(blocks, "") } : each));
  return { messages, terms };
}

export function seen(role: SeenMessage["role"], parts?: Partial<SeenMessage>): SeenMessage {
  return { role, text: "", calls: [], images: [], reasoning: [], isError: false, ...parts };
}

export function addText(message: SeenMessage, text: string): void {
  message.text = [message.text, text].filter(Boolean).join("\n");
}

/** A user turn that held only tool results leaves no message of its own. */
export function isBlank({ text, calls, images, reasoning }: SeenMessage): boolean {
  return !text && calls.length + images.length + reasoning.length === 0;
}
