import type { Hooks } from "../core/hooks.ts";
import {
  type AssistantMessage,
  isSendable,
  type Message,
  textBlock,
  textOf,
  type ToolCall,
  type ToolResultMessage,
} from "../core/messages.ts";
import type { ModelConfig, Reply } from "../core/provider.ts";
import { usageOf } from "../core/usage.ts";

/** A model that gives these replies in order, whatever it is asked, and costs nothing. */
export function playbackModel(name: Pick<ModelConfig, "provider" | "id">, replies: readonly Reply[]): ModelConfig {
  let next = 0;
  return {
    ...name,
    api: "playback",
    cost: { input: 0, output: 0 },
    async stream({ tools }, stream) {
      // A request with no tools is a side call, such as a summary, and no step of the script.
      if (tools.length === 0) return { content: [textBlock("(replayed)")], stopReason: "stop", usage: usageOf() };
      const reply = replies[next++] ?? { content: [], stopReason: "stop" };
      for (const block of reply.content) {
        if (block.type === "text") await stream.onDelta({ type: "text", delta: block.text });
      }
      return { content: reply.content, stopReason: reply.stopReason, usage: usageOf() };
    },
  };
}

export interface ReplayStep {
  /** Counts the stored model turns from 1. */
  turn: number;
  call: ToolCall;
  stored: ToolResultMessage;
}

export interface ReplayScript {
  /** The stored replies that call tools, and then the last answer. */
  replies: Reply[];
  steps: ReplayStep[];
}

/** These act on the conversation alone, of which a replay has only a part. */
const CONVERSATION_TOOLS = ["respond_json", "revert_to_state", "update_plan"];

/** Leaves out calls with no stored result: the run was killed, and what they did is unknown. */
export function replayScript(messages: readonly Message[]): ReplayScript {
  const turns: { reply: AssistantMessage; results: Map<string, ToolResultMessage> }[] = [];
  for (const message of messages.filter(isSendable)) {
    if (message.role === "assistant") turns.push({ reply: message, results: new Map() });
    if (message.role === "toolResult") turns.at(-1)?.results.set(message.toolCallId, message);
  }
  const script: ReplayScript = { replies: [], steps: [] };
  for (const [index, { reply, results }] of turns.entries()) {
    const content = reply.content.filter((block) => {
      if (block.type !== "toolCall") return block.type === "text";
      const stored = CONVERSATION_TOOLS.includes(block.name) ? undefined : results.get(block.id);
      if (stored) script.steps.push({ turn: index + 1, call: block, stored });
      return stored !== undefined;
    });
    if (content.some(({ type }) => type === "toolCall")) script.replies.push({ content, stopReason: reply.stopReason });
    else if (index === turns.length - 1) script.replies.push({ content, stopReason: "stop" });
  }
  return script;
}

export interface Difference {
  turn: number;
  tool: string;
  arguments: ToolCall["arguments"];
  /** The first line that differs, from 1. */
  line: number;
  /** That line then and now; null past the end of a result. */
  stored: string | null;
  replayed: string | null;
}

export interface Comparison {
  hooks: Hooks;
  /** How many results have been compared. */
  calls: number;
  differing: number;
  first?: Difference;
}

/** A result without what must differ from run to run: the working directory, and the file that holds long output. */
function comparableLines(result: ToolResultMessage, cwd: string | undefined): string[] {
  const images = result.content.flatMap((block) => (block.type === "image" ? `[image ${Bun.hash(block.data)}]` : []));
  const text = [textOf(result, "\n"), ...images].join("\n").replace(/(bytes cut);.* \.\.\.\]$/gm, "$1 ...]");
  const portable = cwd && cwd !== "/" ? text.replaceAll(cwd, "$PWD") : text;
  return `${result.isError ? "Error: " : ""}${portable}`.split("\n");
}

/** Compares each result of a replay with the stored one. `storedCwd` is where the session ran. */
export function compareResults(
  steps: readonly ReplayStep[],
  { storedCwd, stopAtFirst }: { storedCwd?: string; stopAtFirst?: boolean },
): Comparison {
  const comparison: Comparison = {
    calls: 0,
    differing: 0,
    hooks: {
      onStored(message, run) {
        const step = message.role === "toolResult" && steps[comparison.calls++];
        if (!step) return;
        const before = comparableLines(step.stored, storedCwd);
        const now = comparableLines(message, run.workspace.cwd);
        const at = (before.length > now.length ? before : now).findIndex((_, line) => before[line] !== now[line]);
        if (at < 0) return;
        if (stopAtFirst) run.stop();
        comparison.differing++;
        comparison.first ??= {
          turn: step.turn,
          tool: message.toolName,
          arguments: step.call.arguments,
          line: at + 1,
          stored: before[at] ?? null,
          replayed: now[at] ?? null,
        };
      },
    },
  };
  return comparison;
}
