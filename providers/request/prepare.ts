import {
  type ModelRequest,
  type ModelStream,
  type Reply,
  THINKING_LEVELS,
  type ThinkingLevel,
  type ToolSpec,
} from "../../src/core/provider.ts";
import { byIdentity } from "../memo.ts";
import { claimCallId, sendableHistory } from "./history.ts";
import { portableTools } from "./tools.ts";

/** Some models list their whole window as their output limit, and some backends reserve credit for the cap. */
const DEFAULT_CAP = 128_000;
const WINDOW_MARGIN = 512;
/** The estimate errs high, so a request that seems to leave no room is still worth sending. */
const MIN_OUTPUT_TOKENS = 1024;

interface Prepared {
  /** `thinking` is absent where the request should say nothing of it, and `maxTokens` where no cap is known. */
  request: ModelRequest;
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

function fittingLevel({ thinking = "off", model: { thinkingLevels } }: ModelRequest): ThinkingLevel | undefined {
  if (!thinkingLevels) return thinking === "off" ? undefined : thinking;
  const wanted = THINKING_LEVELS.indexOf(thinking);
  const has = (level: ThinkingLevel): boolean => thinkingLevels.includes(level);
  return THINKING_LEVELS.slice(wanted).find(has) ?? THINKING_LEVELS.findLast(has);
}

/** Some backends count the cap against the window. */
function fittingCap({ maxTokens, model }: ModelRequest, inputTokens: number): number | undefined {
  if (!maxTokens && !model.maxOutputTokens) return undefined;
  const cap = Math.min(maxTokens ?? DEFAULT_CAP, model.maxOutputTokens ?? Infinity);
  const room = Math.floor((model.contextWindow ?? Infinity) - inputTokens - WINDOW_MARGIN);
  return Math.min(cap, Math.max(room, MIN_OUTPUT_TOKENS));
}

/** Does once what every protocol needs done to a request. Stored history is not touched. */
export function prepare(request: ModelRequest, stream: ModelStream): Prepared {
  const tools = toolsFor(declaredTools(request), (message) => stream.onNotice(message));
  const { messages, prefix, tokens, callIds } = sendableHistory(request, tools);
  return {
    request: {
      ...request,
      system: request.system.trim() && request.system.toWellFormed(),
      messages,
      tools: tools.specs,
      thinking: fittingLevel(request),
      maxTokens: fittingCap(request, tokens),
    },
    restore(reply: Reply): Reply {
      const content = reply.content.map((block) =>
        block.type === "toolCall" ? { ...tools.fromWire(block), id: claimCallId(block.id, callIds) } : block,
      );
      return { ...reply, content, prefix };
    },
  };
}

/** Whether a part of the request is to be marked for caching. */
export function caches({ cache = "auto" }: ModelRequest, part: "system" | "tools" | "messages"): boolean {
  return typeof cache === "string" ? cache === "auto" : cache[part] === true;
}
