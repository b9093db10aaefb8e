import { type InputBlock, isSendable, type Message, type ModelMessage, textBlock } from "../core/messages.ts";
import { estimateMessage, estimateMessages, estimateText } from "./estimate.ts";
import { COMPACTION_KIND, type CompactionBlock, REVERT_KIND, type Revert, type Tag } from "./records.ts";
import { isSummary } from "./summary.ts";

/** A lesson or finding is shown for this many turns, or while it is among so many newest of its kind. */
const TAG_TURNS = 5;
const NEWEST_TAGS = 3;

interface PlacedTag {
  tag: Tag;
  on: ModelMessage;
}

const views = new WeakMap<readonly Message[], View>();

/** The view of a history that only grows. Each call reads just what was added since the last. */
export function viewOf(history: readonly Message[]): View {
  return views.getOrInsertComputed(history, () => new View()).catchUp(history);
}

/** What is left of a history once its reverts and compactions are applied, in order. */
export class View {
  messages: ModelMessage[] = [];
  /** Messages before this index are compacted, or precede what is. */
  compactedEnd = 0;
  replies = 0;
  nextNodeId = 0;
  activeNodeId?: number;
  /** The size that the last try at compaction came down to. */
  floor = 0;
  /** The size of what compaction may not remove, when that was last worked out. */
  fixed = 0;
  /** What the tags add to the messages. */
  noteTokens = 0;
  #read = 0;
  #tags: PlacedTag[] = [];
  #shown = new WeakMap<ModelMessage, ModelMessage>();
  /** What the provider counted up to the last reply, unless the view has changed since. */
  #measured?: number;
  /** The estimate for the messages that `#measured` does not cover. */
  #estimated = 0;

  catchUp(history: readonly Message[]): this {
    for (const message of history.slice(this.#read)) this.#apply(message);
    this.#read = history.length;
    return this;
  }

  /** In tokens. `reserve` stands for the system prompt and tools until the provider has counted them. */
  size(reserve: number): number {
    return (this.#measured ?? reserve) + this.#estimated;
  }

  /** As the model sees them: with tags, and if asked, with the node ids that it can revert to. */
  shown(withNodeIds: boolean): readonly ModelMessage[] {
    if (!withNodeIds && this.#tags.length === 0) return this.messages;
    return this.messages.map((message) =>
      this.#shown.getOrInsertComputed(message, () => this.#decorate(message, withNodeIds)),
    );
  }

  #decorate(message: ModelMessage, withNodeIds: boolean): ModelMessage {
    if (message.role === "assistant") return message;
    const tags = this.#tags.filter(({ on }) => on === message).map(({ tag }) => textBlock(`[${tag.kind}] ${tag.text}`));
    const content =
      withNodeIds && message.nodeId !== undefined
        ? prefixed(`[n${message.nodeId}] `, message.content)
        : message.content;
    return content === message.content && tags.length === 0 ? message : { ...message, content: [...content, ...tags] };
  }

  #apply(message: Message): void {
    if (message.role === "extension") {
      if (message.kind === COMPACTION_KIND) this.#compact(message.data as CompactionBlock);
      else if (message.kind === REVERT_KIND) this.#revert(message.data as Revert);
      return;
    }
    if (message.nodeId !== undefined) {
      this.activeNodeId = message.nodeId;
      this.nextNodeId = Math.max(this.nextNodeId, message.nodeId + 1);
    }
    if (!isSendable(message)) return;
    this.messages.push(message);
    if (message.role === "assistant") this.replies++;
    const counted = message.role === "assistant" && message.usage?.totalTokens;
    if (counted) this.#measured = counted;
    this.#estimated = counted ? 0 : this.#estimated + estimateMessage(message);
  }

  #compact({ keepFirst, keepCompacted, keepRecent }: CompactionBlock): void {
    const start = [...this.messages.slice(0, keepFirst.messageCount), ...keepCompacted.messages];
    this.messages = [...start, ...keepRecent.messages];
    this.compactedEnd = start.length;
    // A tag whose message was folded away moves to what stands in for it.
    const standIn = this.messages.findLast(isSummary);
    this.#settleTags(
      ({ nodeId }) =>
        (nodeId === undefined ? undefined : this.messages.find((kept) => kept.nodeId === nodeId)) ?? standIn,
    );
  }

  #revert({ target, tag }: Revert): void {
    const index = this.messages.findIndex(({ nodeId }) => nodeId === target);
    const on = this.messages[index];
    if (!on) return;
    this.messages = this.messages.slice(0, index + 1);
    this.activeNodeId = target;
    if (tag.text) this.#tags.push({ tag, on });
    this.#settleTags((message) => (this.messages.includes(message) ? message : undefined));
  }

  /** Old tags go only when the view changes anyway, so that the prompt cache stays valid in between. */
  #settleTags(placeOf: (message: ModelMessage) => ModelMessage | undefined): void {
    const placed = this.#tags.flatMap(({ tag, on: before }) => {
      const on = placeOf(before);
      return on ? [{ tag, on }] : [];
    });
    this.#tags = placed.filter(({ tag }, index) => {
      const pinned = tag.kind === "outcome" || tag.kind === "checkpoint";
      const newer = placed.slice(index + 1).filter((other) => other.tag.kind === tag.kind).length;
      return pinned || newer < NEWEST_TAGS || this.replies - tag.createdAtTurn < TAG_TURNS;
    });
    this.#shown = new WeakMap<ModelMessage, ModelMessage>();
    this.#measured = undefined;
    this.noteTokens = this.#tags.reduce((sum, { tag }) => sum + estimateText(tag.text), 0);
    this.#estimated = estimateMessages(this.messages) + this.noteTokens;
    this.floor = 0;
  }
}

function prefixed(prefix: string, [first, ...rest]: readonly InputBlock[]): InputBlock[] {
  if (first?.type === "text") return [{ ...first, text: prefix + first.text }, ...rest];
  return [textBlock(prefix), ...(first ? [first] : []), ...rest];
}
