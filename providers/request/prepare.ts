import { type ModelMessage, textBlock } from "../../src/core/messages.ts";
import {
  type ModelRequest,
  type ModelStream,
  type Reply,
  THINKING_LEVELS,
  type ThinkingLevel,
  type ToolSpec,
} from "../../src/core/provider.ts";
import { type Usage, usageOf } from "../../src/core/usage.ts";
import { compatOf } from "../compat.ts";
import { byIdentity } from "../memo.ts";
import type { Concessions } from "./concessions.ts";
import { claimCallId, hasImage, sendableHistory } from "./history.ts";
import { fingerprint } from "./json.ts";
import { portableTools, type PortableTools } from "./tools.ts";

/** Some models list their whole window as their output limit, and some backends reserve credit for the cap. */
const DEFAULT_CAP = 128_000;
const WINDOW_MARGIN = 512;
/** The estimate errs high, so a request that seems to leave no room is still worth sending. */
const MIN_OUTPUT_TOKENS = 1024;

interface Prepared {
  /** `thinking` is absent where the request should say nothing of it, and `maxTokens` where no cap is known. */
  request: ModelRequest;
  /** The size of the input, as far as it can be told before the vendor has counted it. */
  estimate: Usage;
  /** Gives a reply the tools' own names, call ids that are new to the conversation, and its prefix. */
  restore(reply: Reply): Reply;
}

const toolsFor = byIdentity(portableTools);

const NO_TOOLS: readonly ToolSpec[] = [
  {
    name: "none",
    description: "No tools are available. Never call this.",
    parameters: { type: "object", properties: {} },
  },
];

/** Bedrock wants tools whenever history holds a call. Settled here, since reasoning is bound to the tools as sent. */
function declaredTools({ model, tools, messages }: ModelRequest): readonly ToolSpec[] {
  const lacksOne = model.api === "bedrock-converse-stream" && tools.length === 0;
  return lacksOne && messages.some(({ role }) => role === "toolResult") ? NO_TOOLS : tools;
}

function fittingLevel({ thinking, model: { thinkingLevels } }: ModelRequest): ThinkingLevel | undefined {
  if (!thinking || !thinkingLevels) return thinking;
  const wanted = THINKING_LEVELS.indexOf(thinking);
  const has = (level: ThinkingLevel): boolean => thinkingLevels.includes(level);
  return THINKING_LEVELS.slice(wanted).find(has) ?? THINKING_LEVELS.findLast(has);
}

function withoutTools(tools: PortableTools, names: readonly string[] = []): PortableTools {
  if (names.length === 0) return tools;
  const specs = tools.specs.filter(({ name }) => !names.includes(name));
  return { ...tools, specs, fingerprint: tools.fingerprint + fingerprint(names.join()) };
}

const asText = byIdentity((message: ModelMessage): ModelMessage => {
  if (message.role === "assistant") return message;
  const note = textBlock("(An image was left out: the model could not take it.)");
  return { ...message, content: message.content.map((block) => (block.type === "image" ? note : block)) };
});

function withoutImages(request: ModelRequest, { imagesIn = [], textOnly }: Concessions): ModelRequest {
  if (!textOnly && imagesIn.length === 0) return request;
  const isRefused = (message: ModelMessage): boolean => (textOnly ? hasImage(message) : imagesIn.includes(message));
  return { ...request, messages: request.messages.map((message) => (isRefused(message) ? asText(message) : message)) };
}

/** Some backends count the cap against the window. */
function fittingCap({ maxTokens, model }: ModelRequest, inputTokens: number): number | undefined {
  if (!maxTokens && !model.maxOutputTokens) return undefined;
  const cap = Math.min(maxTokens ?? DEFAULT_CAP, model.maxOutputTokens ?? Infinity);
  const counted = inputTokens * (compatOf(model).overcount ?? 1);
  const room = Math.floor((model.contextWindow ?? Infinity) - counted - WINDOW_MARGIN);
  return Math.min(cap, Math.max(room, MIN_OUTPUT_TOKENS));
}

/** Does once what every protocol needs done to a request. Stored history is not touched. */
export function prepare(request: ModelRequest, stream: ModelStream, concessions: Concessions): Prepared {
  const { compat, maxTokens = Infinity, options, serviceTier = request.model.serviceTier } = concessions;
  const portable = toolsFor(declaredTools(request), (message) => stream.onNotice(message));
  const tools = withoutTools(portable, concessions.tools);
  const { messages, prefix, tokens, cached, callIds } = sendableHistory(withoutImages(request, concessions), tools);
  const cap = Math.min(fittingCap(request, tokens) ?? Infinity, maxTokens);
  return {
    request: {
      ...request,
      // Not before this point: earlier reasoning is bound to the model's own quirks.
      model: { ...request.model, serviceTier, compat: { ...request.model.compat, ...compat } },
      system: request.system.trim() && request.system.toWellFormed(),
      messages,
      tools: tools.specs,
      thinking: fittingLevel(request),
      maxTokens: Number.isFinite(cap) ? cap : undefined,
      ...options,
    },
    estimate: usageOf({ input: Math.max(Math.round(tokens) - cached, 0), cacheRead: cached }),
    restore(reply: Reply): Reply {
      const content = reply.content.map((block) =>
        block.type === "toolCall" ? { ...tools.fromWire(block), id: claimCallId(block.id, callIds, "own") } : block,
      );
      return { ...reply, content, prefix };
    },
  };
}
