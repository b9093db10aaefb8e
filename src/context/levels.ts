import { type ModelMessage, textBlock, textOf, toolCallsOf, userMessage } from "../core/messages.ts";
import { clip } from "../util/text.ts";
import { estimateText } from "./estimate.ts";
import { isSummary, removalNote, summaryLine } from "./summary.ts";

/** So that a few very long lines cannot defeat a limit on lines. */
const LENGTH_PER_LINE = 160;

/** A file that is embedded in the binary has a hash in its name. */
const SKILL_FILE = /(^|\/)SKILL(-\w+)?\.md$/i;

/** A user message, or a reply with its results. Compaction never splits one. */
type Turn = readonly ModelMessage[];

export interface LevelOptions {
  keepFirst: number;
  keepRecent: number;
  toolOutputMaxLines: number;
  maxSummaryTokens: number;
}

/** One way to shrink a view: to `head`, `middle` and `tail`. */
export interface CompactionCandidate {
  level: number;
  head: ModelMessage[];
  middle: ModelMessage[];
  tail: ModelMessage[];
  /** What `middle` stands for. */
  replaced: ModelMessage[];
}

function turnsOf(messages: readonly ModelMessage[]): Turn[] {
  const turns: ModelMessage[][] = [];
  for (const message of messages) {
    if (message.role === "toolResult" && turns.length > 0) turns.at(-1)?.push(message);
    else turns.push([message]);
  }
  return turns;
}

/** How many turns it takes to cover that many messages. */
function turnsCovering(turns: readonly Turn[], messages: number): number {
  let count = 0;
  for (let covered = 0; count < turns.length && covered < messages; count++) covered += turns[count]?.length ?? 0;
  return count;
}

/** The results of the newest reading of each part of each skill. */
function skillReadings(turns: readonly Turn[]): Set<ModelMessage> {
  const newest = new Map<string, ModelMessage>();
  for (const [reply, ...results] of turns) {
    for (const { id, name, arguments: args } of reply?.role === "assistant" ? toolCallsOf(reply) : []) {
      if (name !== "read" || typeof args.path !== "string" || !SKILL_FILE.test(args.path)) continue;
      const result = results.find((message) => message.role === "toolResult" && message.toolCallId === id);
      if (result) newest.set(JSON.stringify([args.path, args.offset ?? 1]), result);
    }
  }
  return new Set(newest.values());
}

/** The newest run's prompt, and the newest message of each other source that has come since. */
function instructions(turns: readonly Turn[]): ModelMessage[] {
  const said = turns.flatMap(([first]) => (first?.role === "user" && !isSummary(first) ? [first] : []));
  const prompts = said.filter(({ source, turnId }) => !source && !turnId?.turnIndex);
  const last = prompts.at(-1);
  const task = prompts.filter((one) => one === last || (one.turnId && one.turnId.loopId === last?.turnId?.loopId));
  const since = said.slice(last ? said.lastIndexOf(last) + 1 : 0);
  return [...task, ...new Map(since.map((message) => [message.source, message])).values()];
}

/** The turns with their tool output cut, but for skills and the newest turn, and which of them no level removes. */
function trimmed(
  messages: readonly ModelMessage[],
  maxLines: number,
): { turns: Turn[]; survives: (turn: Turn) => boolean } {
  const whole = turnsOf(messages);
  const kept = new Set([...instructions(whole), ...skillReadings(whole)]);
  return {
    turns: whole.map((turn, index) => (index === whole.length - 1 ? turn : cutOutputs(turn, maxLines, kept))),
    survives: (turn) => turn.some((message) => kept.has(message)),
  };
}

/** What no level removes. */
export function survivors(messages: readonly ModelMessage[], options: LevelOptions): ModelMessage[] {
  const { turns, survives } = trimmed(messages, options.toolOutputMaxLines);
  return turns.filter(survives).flat();
}

function cutText(text: string, maxLines: number): string {
  const lines = text.split("\n");
  const end = Math.ceil(maxLines / 2);
  // One line of slack, so that what was cut once is not cut again.
  const kept =
    lines.length > 2 * end + 1
      ? [...lines.slice(0, end), `[... ${lines.length - 2 * end} lines truncated ...]`, ...lines.slice(-end)].join("\n")
      : text;
  const half = end * LENGTH_PER_LINE;
  if (kept.length <= 2 * half + LENGTH_PER_LINE) return kept;
  return `${clip(kept, half)}\n[... ${text.length - 2 * half} characters truncated ...]\n${kept.slice(-half).toWellFormed()}`;
}

function cutOutputs(turn: Turn, maxLines: number, spared?: ReadonlySet<ModelMessage>): Turn {
  return turn.map((message) => {
    if (message.role !== "toolResult" || spared?.has(message)) return message;
    const text = textOf(message, "\n");
    const cut = cutText(text, maxLines);
    if (cut === text) return message;
    return {
      ...message,
      details: undefined,
      content: [textBlock(cut), ...message.content.filter(({ type }) => type !== "text")],
    };
  });
}

/** Folds each reply and its results into a line. When lines pass the limit, the oldest go. */
function fold(turns: readonly Turn[], stays: (turn: Turn) => boolean, maxTokens: number): ModelMessage[] {
  const parts: (string[] | { turn: Turn })[] = [];
  let room = maxTokens;
  for (const turn of turns.toReversed()) {
    const [first] = turn;
    if (stays(turn)) parts.unshift({ turn });
    else if (first) {
      const lines = first.role === "assistant" ? [summaryLine(first)] : textOf(first).split(/\n(?=\[Summary\])/);
      const fitting = lines
        .toReversed()
        .filter((line) => (room -= estimateText(line)) >= 0)
        .toReversed();
      const [newer] = parts;
      if (Array.isArray(newer)) newer.unshift(...fitting);
      else if (fitting.length > 0) parts.unshift(fitting);
    }
  }
  return parts.flatMap((part) => (Array.isArray(part) ? userMessage(part.join("\n")) : part.turn));
}

/**
 * Ever smaller forms of a view: 1 cuts old tool output, 2 folds the middle, 3 drops it, and 4 gives up the kept ends
 * too, down to the newest turn and at last that as well.
 */
export function* candidates(messages: readonly ModelMessage[], options: LevelOptions): Generator<CompactionCandidate> {
  const { turns, survives } = trimmed(messages, options.toolOutputMaxLines);
  const firstSummary = turns.findIndex(([first]) => first && isSummary(first));
  const headEnd = Math.min(
    turnsCovering(turns, options.keepFirst),
    firstSummary < 0 ? Infinity : firstSummary,
    turns.length - 1,
  );
  const tailStart = Math.max(
    headEnd,
    turns.length - Math.max(turnsCovering(turns.toReversed(), options.keepRecent), 1),
  );

  const split = (
    level: number,
    from: number,
    to: number,
    shrink: (middle: Turn[]) => ModelMessage[],
  ): CompactionCandidate => {
    const middle = turns.slice(from, to);
    return {
      level,
      head: turns.slice(0, from).flat(),
      middle: shrink(middle),
      tail: turns.slice(to).flat(),
      replaced: middle.flat(),
    };
  };
  const drop = (middle: Turn[]): ModelMessage[] => {
    const removed = middle.filter((turn) => !survives(turn)).flat().length;
    return [...middle.filter(survives).flat(), ...(removed > 0 ? [removalNote(removed)] : [])];
  };
  const staysWhenFolding = (turn: Turn): boolean => survives(turn) || (turn[0]?.role === "user" && !isSummary(turn[0]));

  yield split(1, headEnd, tailStart, (middle) => middle.flat());
  yield split(2, headEnd, tailStart, (middle) => fold(middle, staysWhenFolding, options.maxSummaryTokens));
  yield split(3, headEnd, tailStart, drop);
  const newestAlone = split(4, 0, turns.length - 1, drop);
  yield newestAlone;
  for (const lines of [options.toolOutputMaxLines, 10]) {
    yield { ...newestAlone, tail: [...cutOutputs(newestAlone.tail, lines)] };
  }
  yield split(4, 0, turns.length, drop);
}
