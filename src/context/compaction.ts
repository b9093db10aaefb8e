import type { RunContext } from "../core/hooks.ts";
import { extensionMessage, type ModelMessage } from "../core/messages.ts";
import { type ModelConfig, modelName } from "../core/provider.ts";
import { untilAborted } from "../util/async.ts";
import { messageOf, PhiError } from "../util/errors.ts";
import { estimateMessages, estimateText, estimateTools } from "./estimate.ts";
import type { CompactionCandidate, LevelOptions } from "./levels.ts";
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
  /** The first level to try. */
  from?: number;
  /** The provider would not take the view as it is. */
  refused?: boolean;
}

/** The tokens that a request with these messages would take. */
type Scale = (messages: readonly ModelMessage[]) => number;

/** Keeps a view inside the model's window, by appending blocks to the history. */
export class Compactor {
  readonly #options: CompactionOptions;
  /** Windows that proved smaller than they were said to be. */
  readonly #learned = new WeakMap<ModelConfig, number>();
  #summarizerFailures = 0;

  constructor(options: CompactionOptions) {
    this.#options = options;
  }

  isDue(run: RunContext, view: View = viewOf(run.history)): boolean {
    const max = this.#maximum(run, view);
    // When the last try ended above the threshold, trying again on every turn would only spend money.
    return this.#size(run, view) > Math.max(max * START_ABOVE, Math.min((view.floor + max) / 2, max));
  }

  /** Throws if the view cannot be made to fit the model's window. */
  async compactDue(run: RunContext): Promise<void> {
    const { survivors } = await import("./levels.ts");
    const view = viewOf(run.history);
    view.fixed = this.#scale(run)(survivors(view.messages, this.#levels(run)));
    const max = this.#maximum(run);
    if (this.isDue(run)) await this.#compact(run, { aim: max * AIM_FOR, limit: max * START_ABOVE });

    const size = this.#size(run);
    const window = this.#window(run.model);
    if (size <= window) return;
    const sizes = `about ${size} tokens even when compacted, ${this.#reserve(run)} of them for the system prompt and tools`;
    throw new PhiError("overflow", `The request takes ${sizes}, but ${modelName(run.model)} has room for ${window}.`);
  }

  async compactNow(run: RunContext): Promise<void> {
    const max = this.#maximum(run);
    await this.#compact(run, { aim: Math.min(this.#size(run), max) * AIM_FOR, limit: max * START_ABOVE, from: 2 });
  }

  /** After the provider refused the view as too long. True if it is now shorter. */
  async recover(run: RunContext): Promise<boolean> {
    const refused = Math.min(this.#size(run), this.#maximum(run));
    const shrank = await this.#compact(run, { aim: refused * AIM_FOR, limit: refused * AIM_FOR, refused: true });
    if (shrank) this.#learned.set(run.model, refused);
    return shrank;
  }

  #window(model: ModelConfig): number {
    return this.#options.maxContextTokens ?? model.contextWindow ?? Infinity;
  }

  /** The size to stay under. A huge prompt raises the usual one, which would leave no room for the work on it. */
  #maximum({ model, history }: RunContext, view: View = viewOf(history)): number {
    const usual = this.#options.maxContextTokens ?? (model.contextWindow ? 200_000 : 100_000);
    const wanted = Math.max(usual, 2 * view.fixed);
    return Math.min(wanted, this.#window(model), this.#learned.get(model) ?? Infinity);
  }

  #levels(run: RunContext): LevelOptions {
    const { keepFirst = 2, keepRecent = 10, toolOutputMaxLines = 50 } = this.#options;
    const maxSummaryTokens = this.#options.maxSummaryTokens ?? Math.min(2000, Math.ceil(this.#maximum(run) / 10));
    return { keepFirst, keepRecent, toolOutputMaxLines, maxSummaryTokens };
  }

  #reserve(run: RunContext): number {
    return this.#options.systemPromptTokens ?? estimateText(run.systemPrompt) + estimateTools(run.tools);
  }

  #size(run: RunContext, view: View = viewOf(run.history)): number {
    return view.size(this.#reserve(run));
  }

  /** Sizes other views. The provider's count of this one shows how far the estimate falls short for its kind of text. */
  #scale(run: RunContext): Scale {
    const reserve = this.#reserve(run) + viewOf(run.history).noteTokens;
    const estimate: Scale = (messages) => reserve + estimateMessages(messages);
    const density = Math.max(this.#size(run) / estimate(viewOf(run.history).messages), 1);
    return (messages) => Math.round(density * estimate(messages));
  }

  async #compact(run: RunContext, goal: Goal): Promise<boolean> {
    const view = viewOf(run.history);
    const tokensBefore = this.#size(run);
    const scale = this.#scale(run);
    const sizeOf = ({ head, middle, tail }: CompactionCandidate): number => scale([...head, ...middle, ...tail]);
    const max = this.#maximum(run);
    const levels = this.#levels(run);
    const { maxSummaryTokens } = levels;

    const { candidates } = await import("./levels.ts");
    const sendable = goal.refused ? Math.min(max, tokensBefore - 1) : max;
    let chosen: CompactionCandidate | undefined;
    for (const candidate of candidates(view.messages, levels)) {
      if (candidate.level < (goal.from ?? 1)) continue;
      // Losing the newest turn is the last resort, and pointless unless the request cannot be sent otherwise.
      if (chosen && candidate.tail.length === 0 && sizeOf(chosen) <= sendable) break;
      if (!chosen || sizeOf(candidate) < sizeOf(chosen)) chosen = candidate;
      if (sizeOf(chosen) <= (candidate.level < 3 ? goal.aim : goal.limit)) break;
    }
    if (!chosen || sizeOf(chosen) >= scale(view.messages)) {
      view.floor = tokensBefore;
      return false;
    }

    await run.emit({ type: "compaction_start", tokensBefore });
    try {
      const bare = { ...chosen, middle: chosen.middle.filter((message) => !isSummary(message)) };
      const room = Math.min(goal.limit - sizeOf(bare), maxSummaryTokens);
      const worthWriting = chosen.level > 1 && chosen.middle.some(isSummary) && room >= maxSummaryTokens / 4;
      const summary = worthWriting && (await this.#write(chosen, Math.floor(room), run));
      const written = summary && { ...bare, middle: [...bare.middle, summary] };
      if (written && sizeOf(written) <= sendable) chosen = written;
      await run.append(extensionMessage(COMPACTION_KIND, blockOf(chosen, view)));
      viewOf(run.history).floor = sizeOf(chosen);
    } finally {
      await run.emit({ type: "compaction_end", tokensBefore, tokensAfter: this.#size(run), level: chosen.level });
    }
    return true;
  }

  async #write(
    { head, replaced }: CompactionCandidate,
    maxTokens: number,
    run: RunContext,
  ): Promise<ModelMessage | undefined> {
    const { summarize } = this.#options;
    if (!summarize || this.#summarizerFailures >= MAX_SUMMARIZER_FAILURES) return undefined;
    try {
      const request = { messages: [...head, ...replaced], maxTokens, maxContextTokens: this.#maximum(run) };
      const summary = writtenSummary(await untilAborted(summarize(request, run), run.signal), maxTokens);
      this.#summarizerFailures = 0;
      return summary;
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

function blockOf({ head, middle, tail, replaced }: CompactionCandidate, view: View): CompactionBlock {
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
