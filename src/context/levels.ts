import { type ModelMessage, textBlock, textOf, toolCallsOf, userMessage } from "../core/messages.ts";
import { clip } from "../core/text.ts";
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
export interface Candidate {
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

/** The task's prompt, the newest word from the user, and the newest reading of each skill. */
function survivorsOf(turns: readonly Turn[]): Set<Turn> {
  const prompts = turns.filter(([first]) => first?.role === "user" && !isSummary(first));
  const opening = prompts.filter(([first]) => !first?.turnId?.turnIndex);
  const loopId = opening.at(-1)?.[0]?.turnId?.loopId;
  const task = loopId ? opening.filter(([first]) => first?.turnId?.loopId === loopId) : opening.slice(-1);
  const skills = new Map<string, Turn>();
  for (const turn of turns) {
    const calls = turn[0]?.role === "assistant" ? toolCallsOf(turn[0]) : [];
    for (const {
      name,
      arguments: { path },
    } of calls) {
      if (name === "read" && typeof path === "string" && SKILL_FILE.test(path)) skills.set(path, turn);
    }
  }
  return new Set([...task, ...prompts.slice(-1), ...skills.values()]);
}

/** What no level removes. */
export function survivors(messages: readonly ModelMessage[]): ModelMessage[] {
  return [...survivorsOf(turnsOf(messages))].flat();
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

function cutOutputs(turn: Turn, maxLines: number): Turn {
  return turn.map((message) => {
    if (message.role !== "toolResult") return message;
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
export function* candidates(messages: readonly ModelMessage[], options: LevelOptions): Generator<Candidate> {
  const whole = turnsOf(messages);
  const wholeSurvivors = survivorsOf(whole);
  const spared = (turn: Turn, index: number): boolean => wholeSurvivors.has(turn) || index === whole.length - 1;
  const turns = whole.map((turn, index) => (spared(turn, index) ? turn : cutOutputs(turn, options.toolOutputMaxLines)));
  const survives = (turn: Turn): boolean => wholeSurvivors.has(turn);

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

  const split = (level: number, from: number, to: number, shrink: (middle: Turn[]) => ModelMessage[]): Candidate => {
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
