import { messageOf, PhiError } from "../core/errors.ts";
import type { RunContext } from "../core/hooks.ts";
import { extensionMessage, type ModelMessage } from "../core/messages.ts";
import { type ModelConfig, modelName } from "../core/provider.ts";
import { estimateMessages, estimateText, estimateTools } from "./estimate.ts";
import type { Candidate, LevelOptions } from "./levels.ts";
import { COMPACTION_KIND, type CompactionBlock, type TurnRange } from "./records.ts";
import { isSummary, type Summarizer, writtenSummary } from "./summary.ts";
import { type View, viewOf } from "./view.ts";

const START_ABOVE = 0.85;
const AIM_FOR = 0.6;
const MAX_SUMMARIZER_FAILURES = 3;

export interface CompactionOptions extends Partial<LevelOptions> {
  /** The model's window by default, but at most 200,000, and 100,000 if that is unknown. */
  maxContextTokens?: number;
  /** What the system prompt and tools take. Estimated from them by default. */
  systemPromptTokens?: number;
  /** By default each folded turn becomes one line. */
  summarize?: Summarizer;
}

interface Goal {
  /** Levels 1 to 3 apply until the view is this small. */
  aim: number;
  /** Level 4 applies only above this. */
  limit: number;
}

/** Keeps a view inside the model's window, by appending blocks to the history. */
export class Compactor {
  readonly #options: CompactionOptions;
  /** Windows that proved smaller than they were said to be. */
  readonly #learned = new WeakMap<ModelConfig, number>();
  #summarizerFailures = 0;

  constructor(options: CompactionOptions) {
    this.#options = options;
  }

  async compactIfDue(run: RunContext): Promise<void> {
    const view = viewOf(run.history);
    const max = this.#maximum(run.model);
    // When the last try ended above the threshold, trying again on every turn would only spend money.
    if (this.#size(run) <= Math.max(max * START_ABOVE, Math.min((view.floor + max) / 2, max))) return;
    await this.#compact(run, { aim: max * AIM_FOR, limit: max * START_ABOVE });

    const size = this.#size(run);
    const window = this.#options.maxContextTokens ?? run.model.contextWindow ?? Infinity;
    if (size <= window) return;
    const sizes = `about ${size} tokens even when compacted, ${this.#reserve(run)} of them for the system prompt and tools`;
    throw new PhiError("overflow", `The request takes ${sizes}, but ${modelName(run.model)} has room for ${window}.`);
  }

  async compactNow(run: RunContext): Promise<void> {
    const max = this.#maximum(run.model);
    await this.#compact(run, { aim: Math.min(this.#size(run), max) * AIM_FOR, limit: max * START_ABOVE }, 2);
  }

  /** After the provider refused the view as too long. True if it is now shorter. */
  async recover(run: RunContext): Promise<boolean> {
    const refused = Math.min(this.#size(run), this.#maximum(run.model));
    const shrank = await this.#compact(run, { aim: refused * AIM_FOR, limit: refused * AIM_FOR });
    if (shrank) this.#learned.set(run.model, refused);
    return shrank;
  }

  #maximum(model: ModelConfig): number {
    const stated = this.#options.maxContextTokens ?? Math.min(model.contextWindow ?? 100_000, 200_000);
    return Math.min(stated, this.#learned.get(model) ?? Infinity);
  }

  #reserve(run: RunContext): number {
    return this.#options.systemPromptTokens ?? estimateText(run.systemPrompt) + estimateTools(run.tools);
  }

  #size(run: RunContext): number {
    return viewOf(run.history).size(this.#reserve(run));
  }

  async #compact(run: RunContext, { aim, limit }: Goal, fromLevel: number = 1): Promise<boolean> {
    const view = viewOf(run.history);
    const tokensBefore = this.#size(run);
    const reserve = this.#reserve(run);
    const estimate = (messages: readonly ModelMessage[]): number => reserve + estimateMessages(messages);
    // The provider's count shows how far the estimate falls short for this kind of text.
    const density = Math.max(tokensBefore / estimate(view.messages), 1);
    const sizeOf = ({ head, middle, tail }: Candidate): number =>
      Math.round(density * estimate([...head, ...middle, ...tail]));

    const max = this.#maximum(run.model);
    const { keepFirst = 2, keepRecent = 10, toolOutputMaxLines = 50 } = this.#options;
    const maxSummaryTokens = this.#options.maxSummaryTokens ?? Math.min(2000, Math.ceil(max / 10));
    const { candidates } = await import("./levels.ts");
    let chosen: Candidate | undefined;
    for (const candidate of candidates(view.messages, {
      keepFirst,
      keepRecent,
      toolOutputMaxLines,
      maxSummaryTokens,
    })) {
      if (candidate.level < fromLevel) continue;
      // Losing the newest turn is the last resort, and pointless unless the request cannot be sent otherwise.
      if (chosen && candidate.tail.length === 0 && sizeOf(chosen) <= Math.min(max, tokensBefore - 1)) break;
      if (!chosen || sizeOf(candidate) < sizeOf(chosen)) chosen = candidate;
      if (sizeOf(chosen) <= (candidate.level < 3 ? aim : limit)) break;
    }
    if (!chosen || sizeOf(chosen) >= Math.round(density * estimate(view.messages))) {
      view.floor = tokensBefore;
      return false;
    }

    await run.emit({ type: "compaction_start", tokensBefore });
    try {
      const written = await this.#withWrittenSummary(chosen, maxSummaryTokens, run);
      if (written && sizeOf(written) <= Math.max(limit, max * START_ABOVE)) chosen = written;
      await run.append(extensionMessage(COMPACTION_KIND, blockOf(chosen, view)));
      viewOf(run.history).floor = sizeOf(chosen);
    } finally {
      await run.emit({ type: "compaction_end", tokensBefore, tokensAfter: this.#size(run), level: chosen.level });
    }
    return true;
  }

  async #withWrittenSummary(candidate: Candidate, maxTokens: number, run: RunContext): Promise<Candidate | undefined> {
    const { summarize } = this.#options;
    const hasSummary = candidate.level > 1 && candidate.middle.some(isSummary);
    if (!summarize || !hasSummary || this.#summarizerFailures >= MAX_SUMMARIZER_FAILURES) return undefined;
    try {
      const messages = [...candidate.head, ...candidate.replaced];
      const text = await summarize({ messages, maxTokens, maxContextTokens: this.#maximum(run.model) }, run);
      this.#summarizerFailures = 0;
      return {
        ...candidate,
        middle: [...candidate.middle.filter((message) => !isSummary(message)), writtenSummary(text, maxTokens)],
      };
    } catch (error) {
      run.signal.throwIfAborted();
      this.#summarizerFailures++;
      run.notice("warning", `Compacted without a written summary: ${messageOf(error)}`);
      return undefined;
    }
  }
}

function rangeOf(messages: readonly ModelMessage[]): TurnRange {
  return {
    startTurn: messages.find(({ turnId }) => turnId)?.turnId,
    endTurn: messages.findLast(({ turnId }) => turnId)?.turnId,
  };
}

function blockOf({ head, middle, tail, replaced }: Candidate, view: View): CompactionBlock {
  const start = [...head, ...middle];
  const firstChange = start.findIndex((message, index) => message !== view.messages[index] || isSummary(message));
  const messageCount = firstChange < 0 ? start.length : firstChange;
  return {
    keepFirst: { ...rangeOf(start.slice(0, messageCount)), messageCount },
    keepCompacted: { range: rangeOf([...head, ...replaced].slice(messageCount)), messages: start.slice(messageCount) },
    keepRecent: { range: rangeOf(tail), messages: tail },
    createdAt: Date.now(),
  };
}
