import type { ProviderError } from "../src/core/errors.ts";
import type { ModelRequest } from "../src/core/provider.ts";
import { accepts, type Compat, compatOf, type OptionalField } from "./compat.ts";
import type { Concessions } from "./request/concessions.ts";
import { disownReasoning, hasImage } from "./request/history.ts";

/** A reply with less room than this is of no use. */
const MIN_CAP = 1024;
/** With less room than this in the window, it is the history that has to shrink. */
const MIN_CAP_IN_WINDOW = 8192;

/** A request that the backend would not take. */
export interface Refused {
  error: ProviderError;
  /** As the loop made it. */
  asked: ModelRequest;
  /** As the adapter got it. */
  sent: ModelRequest;
  made: Concessions;
}

export interface Remedy {
  concessions: Concessions;
  /** Follows the backend's name. */
  notice: string;
  /** Holds for this request alone. */
  once?: boolean;
}

interface Rule {
  /** The vendor's words. */
  says: RegExp;
  /** Looks at every kind of error, and not only at an invalid request. */
  anyKind?: true;
  /** Undefined if there is nothing left to give up. */
  remedy(refused: Refused, found: string[]): Remedy | undefined;
}

function omit(field: OptionalField, what: string): Rule["remedy"] {
  return ({ sent: { model } }) => {
    const concessions = { compat: { omit: [...(compatOf(model).omit ?? []), field] } };
    return accepts(model, field) ? { concessions, notice: `refused ${what}, so phi does without.` } : undefined;
  };
}

function quirk<Key extends keyof Compat>(key: Key, value: Compat[Key], notice: string): Rule["remedy"] {
  return ({ sent }) =>
    compatOf(sent.model)[key] === value ? undefined : { concessions: { compat: { [key]: value } }, notice };
}

function capAt(tokens: number, { sent }: Refused): Remedy | undefined {
  const maxTokens = Math.floor(tokens);
  if (!(maxTokens >= MIN_CAP && maxTokens < (sent.maxTokens ?? Infinity))) return undefined;
  const notice = `refused to reserve so long a reply, so replies are limited to ${maxTokens} tokens.`;
  return { concessions: { maxTokens }, notice };
}

/** The cap that fits a limit on input and cap together. Half of the room is left for the history to grow. */
function capWithin({ sent }: Refused, [limit, requested]: string[]): number {
  return ((sent.maxTokens ?? 0) - Number(requested) + Number(limit)) / 2;
}

function standardTier({ sent, error }: Refused): Remedy | undefined {
  if (sent.model.serviceTier !== "flex" || !compatOf(sent.model).serviceTiers) return undefined;
  const once = error.kind === "rate_limit" || error.kind === "server";
  const notice = once
    ? "had no room in the flex tier. Such requests go to the standard tier, at its price."
    : "has no flex tier for this model, so the standard price applies.";
  return { concessions: { serviceTier: "standard" }, notice, once };
}

/** The newest images are the likely cause, since the earlier ones were taken. */
function dropImages({ asked: { messages }, sent, made, error }: Refused): Remedy | undefined {
  if (!sent.messages.some(hasImage)) return undefined;
  if (/support|multi-?modal|vision|text.only|unknown variant/i.test(error.message)) {
    return { concessions: { textOnly: true }, notice: "takes no images for this model, so they are left out." };
  }
  const left = messages.filter((message) => hasImage(message) && !made.imagesIn?.includes(message));
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const newest = left.filter((message) => messages.indexOf(message) > lastReply);
  const imagesIn = newest.length > 0 ? newest : left;
  return { concessions: { imagesIn }, notice: "refused an image, so it is left out." };
}

/** The first rule that has a remedy applies. */
const RULES: readonly Rule[] = [
  // OpenRouter, when the balance cannot pay for the cap. The balance only falls, so some room is left.
  {
    says: /can only afford (\d+)/,
    anyKind: true,
    remedy: (refused, [tokens]) => capAt(Number(tokens) * 0.8, refused),
  },
  // Groq and OpenAI count the cap against the tokens of a minute.
  {
    says: /Request too large.*Limit (\d+), Requested (\d+)/,
    anyKind: true,
    remedy: (refused, figures) => capAt(capWithin(refused, figures), refused),
  },
  // So do Cerebras and Bedrock, which give no figures.
  { says: /Tokens per minute limit exceeded/i, anyKind: true, remedy: (refused) => capAt(8192, refused) },
  { says: /Too many tokens, please wait/i, anyKind: true, remedy: (refused) => capAt(32_000, refused) },
  // A router or a local server may have a smaller window than the model's maker, and count the cap against it.
  {
    says: /maximum context length is (\d+) tokens\. However, you requested (?:about )?(\d+) tokens/,
    anyKind: true,
    remedy(refused, figures) {
      const cap = capWithin(refused, figures);
      return cap >= MIN_CAP_IN_WINDOW ? capAt(cap, refused) : undefined;
    },
  },
  {
    says: /max_?(?:completion_|output_?)?tokens|maximum tokens you requested/i,
    remedy(refused) {
      const figures = refused.error.message.match(/(?<![\w-])\d+(?![\w-])/g) ?? [];
      const below = figures.map(Number).filter((figure) => figure < (refused.sent.maxTokens ?? 0));
      // Google's upper bound is exclusive.
      return capAt(Math.max(...below) - Number(refused.error.message.includes("exclusive")), refused);
    },
  },
  {
    says: /(?:tools\.|(?:tools|function_declarations)\[)(\d+)\S*(?:schema|parameters)|schema for function '([\w-]+)'/i,
    remedy({ sent }, [index, name]) {
      const tool = sent.tools.find((each, at) => each.name === name || String(at) === index);
      const notice = `refused the schema of the tool ${tool?.name}, so that tool is left out.`;
      return tool && { concessions: { tools: [tool.name] }, notice };
    },
  },
  {
    says: /reasoning.summar|thinking\S*\.display|include_?thoughts/i,
    remedy: omit("reasoningSummary", "to summarize the model's reasoning"),
  },
  {
    says: /encrypted.content is not supported|\binclude\b.{0,40}(?:not |un)supported|parameter: 'include'/i,
    remedy: omit("encryptedReasoning", "to return encrypted reasoning"),
  },
  { says: /prompt_cache_key/, remedy: omit("cacheKey", "the prompt cache key") },
  {
    says: /cache_control|cachePoint|prompt_cache_(?:breakpoint|options)|prompt caching/i,
    // Bedrock's answer is a 403.
    anyKind: true,
    remedy: omit("cacheMarks", "the marks for the prompt cache"),
  },
  {
    says: /eager_input_streaming|fine-grained-tool|anthropic_beta|invalid beta flag/,
    remedy: omit("eagerStreaming", "to stream the arguments of tool calls"),
  },
  { says: /service.?tier(?! \W?on_demand)|\bflex\b/i, remedy: standardTier },
  {
    says: /answered (?:429|503)/,
    anyKind: true,
    remedy: (refused) => (refused.error.retryable ? standardTier(refused) : undefined),
  },
  {
    says: /temperature/,
    remedy: ({ sent }) =>
      sent.temperature === undefined
        ? undefined
        : { concessions: { options: { temperature: undefined } }, notice: "takes no temperature for this model." },
  },
  {
    says: /thinking\.type\.enabled\W* is not supported/,
    remedy: quirk("thinkingStyle", "adaptive", "takes an effort for this model, in place of a thinking budget."),
  },
  {
    says: /(?:adaptive thinking|thinking\.type\.adaptive\W*) is not supported/i,
    remedy: quirk("thinkingStyle", "budget", "takes a thinking budget for this model, in place of an effort."),
  },
  {
    says: /Function tools with reasoning/,
    remedy: ({ sent }) =>
      sent.thinking
        ? undefined
        : {
            concessions: { options: { thinking: "off" } },
            notice: "allows no reasoning beside tools on Chat Completions, so it is off. The backend openai has both.",
          },
  },
  {
    says: /missing a thought.?signature/i,
    remedy: quirk("signedCalls", true, "demands a signature on earlier tool calls, so they get Google's placeholder."),
  },
  {
    says: /signature|encrypted.content|item .{0,80}reasoning|`thinking`/i,
    remedy: ({ asked }) =>
      disownReasoning(asked.messages)
        ? { concessions: {}, notice: "refused the earlier reasoning, so the conversation goes on without it." }
        : undefined,
  },
  {
    says: /reasoning|thinking|effort/i,
    remedy: ({ sent }) =>
      sent.thinking === "off" && !sent.model.thinkingLevels
        ? { concessions: { options: { thinking: undefined } }, notice: "cannot switch off this model's thinking." }
        : undefined,
  },
  // Local servers answer 500 to an image. Others answer 400 or 413, and often do not say why.
  {
    says: /image|multi-?modal|answered 413/i,
    anyKind: true,
    remedy: (refused) => (/quota|rate_limit/.test(refused.error.kind) ? undefined : dropImages(refused)),
  },
  { says: /^/, remedy: dropImages },
];

/** What to give up so that the backend may take the request, if anything. */
export function remedyFor(refused: Refused): Remedy | undefined {
  const { kind, message } = refused.error;
  for (const rule of RULES) {
    const found = rule.anyKind || kind === "invalid_request" ? rule.says.exec(message) : null;
    const remedy = found && rule.remedy(refused, found.slice(1));
    if (remedy) return remedy;
  }
  return undefined;
}
