import type { ModelRequest } from "./request.ts";
import { inputTokens } from "./respond.ts";
import type { Failure } from "./script.ts";

/** What this account, or the gateway in front of it, cannot have. Another account may send the same request. */
export interface Account {
  /** Groq's limit, against which the cap on the reply counts. */
  tokensPerMinute?: number;
  /** The output tokens that OpenRouter's balance pays for. */
  affordableTokens?: number;
  /** OpenAI gives such an organisation no reasoning summaries. */
  unverified?: boolean;
  /** Whether the flex tier is full. */
  flexIsFull?: () => boolean;
  /** Z.ai's subscription, whose key has no balance at the other address. */
  codingPlan?: boolean;
  /** The window of a model on OpenRouter, which counts up to 12% more input than the vendor, and adds the cap. */
  routedWindow?: number;
  textOnly?: boolean;
  /** Fields that a gateway refuses, at any depth. */
  unknownFields?: string[];
}

export function asksForFlex({ raw, headers }: ModelRequest): boolean {
  return /"service_?tier":(\{"type":)?"flex"/i.test(raw) || headers["x-vertex-ai-llm-shared-request-type"] === "flex";
}

/** The refusal, in the words of the vendor that has the rule. */
export function refusalOf(request: ModelRequest, account: Account): Failure | undefined {
  const {
    tokensPerMinute = Infinity,
    affordableTokens = Infinity,
    routedWindow = Infinity,
    unknownFields = [],
  } = account;
  const { raw, model, messages, protocol } = request;
  const cap = Number(/"max_(?:completion_|output_)?tokens":(\d+)/.exec(raw)?.[1] ?? 0);
  const requested = inputTokens(request) + cap;
  if (requested > tokensPerMinute) {
    const message = `Request too large for model \`${model}\` in organization \`org_1\` service tier \`on_demand\` on tokens per minute (TPM): Limit ${tokensPerMinute}, Requested ${requested}, please reduce your message size and try again.`;
    return { status: 413, type: "tokens", code: "rate_limit_exceeded", message };
  }
  if (cap > affordableTokens) {
    const message = `This request requires more credits, or fewer max_tokens. You requested up to ${cap} tokens, but can only afford ${affordableTokens}.`;
    return { status: 402, message };
  }
  const routed = Math.ceil(1.12 * inputTokens(request)) + cap;
  if (routed > routedWindow) {
    const message = `This endpoint's maximum context length is ${routedWindow} tokens. However, you requested about ${routed} tokens.`;
    return { status: 400, message };
  }
  if (account.codingPlan && !request.path.startsWith("/api/coding/")) {
    return { status: 429, code: "1113", message: "Insufficient balance or no resource package. Please recharge." };
  }
  if (account.unverified && raw.includes('"summary":"auto"')) {
    return { status: 400, message: "Your organization must be verified to generate reasoning summaries." };
  }
  if (asksForFlex(request) && account.flexIsFull?.()) {
    return { status: protocol === "google-generative-ai" ? 503 : 429, message: "Resource unavailable." };
  }
  if (account.textOnly && messages.some(({ images }) => images.length > 0)) {
    return { status: 400, message: "Invalid content type. image_url is only supported by certain models." };
  }
  const unknown = unknownFields.find((field) => raw.includes(`"${field}":`));
  return unknown ? { status: 400, message: `${unknown}: Extra inputs are not permitted` } : undefined;
}
