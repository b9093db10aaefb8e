import type { AgentEvent, EventOf, Renderer, RunSummary } from "../core/events.ts";
import { type AssistantMessage, textOf, toolCallsOf } from "../core/messages.ts";
import type { Delta } from "../core/provider.ts";
import { displayDetails } from "../core/tool.ts";
import { formatCost, formatDuration, formatTokens, oneLine, plural, printable } from "../util/text.ts";
import type { Awaitable, Env } from "../util/types.ts";
import { isLive, type Paint, painter } from "./colors.ts";
import { inert } from "./escape.ts";
import { ProgressDisplay } from "./screen.ts";
import type { TextSink } from "./sink.ts";

export interface TerminalRendererOptions {
  output?: TextSink;
  /** For `NO_COLOR` and `TERM`. */
  env?: Env;
  /** Show the model's thinking. */
  thinking?: boolean;
  /** In a log, leave out the final answer, because the caller prints it. A terminal has streamed it by then. */
  omitAnswer?: boolean;
}

const PLAN_MARKS = { pending: "○", in_progress: "◐", completed: "●" } as const;
const NOTICE_STYLES = { info: "dim", warning: "yellow", error: "red" } as const;
const CLOSING_WORDS = { completed: "Done", cancelled: "Cancelled", max_turns: "Stopped", failed: "Failed" } as const;

/** For people: streamed text and a spinner on a terminal, plain lines in a log. */
export function terminalRenderer(options: TerminalRendererOptions = {}): Renderer {
  return new TerminalRenderer(options);
}

class TerminalRenderer implements Renderer {
  readonly #options: TerminalRendererOptions;
  readonly #live: boolean;
  readonly #paint: Paint;
  readonly #screen: ProgressDisplay;
  /** The titles of the calls under way. */
  readonly #running = new Map<string, string>();
  #streaming?: Delta["type"];
  #startedAt = 0;
  #toolCalls = 0;

  constructor(options: TerminalRendererOptions) {
    const { output = process.stderr, env = process.env } = options;
    this.#options = options;
    this.#live = isLive(output, env);
    this.#paint = painter(output, env);
    this.#screen = new ProgressDisplay(output, this.#paint, this.#live);
  }

  onEvent(event: AgentEvent): Awaitable<void> {
    switch (event.type) {
      case "agent_start":
        this.#startedAt = event.timestamp;
        this.#toolCalls = 0;
        return;
      case "turn_start":
        return this.#screen.status("Waiting for the model");
      case "message_update":
        return this.#live ? this.#stream(event.delta) : undefined;
      case "turn_end":
        return this.#screen.status("Finishing");
      case "agent_end":
        return this.#screen.status(undefined);
      default:
        return this.#show(event, "");
    }
  }

  onRunEnd({ outcome, turns, usage, cost }: RunSummary): Awaitable<void> {
    const facts = [
      `${CLOSING_WORDS[outcome]} after ${formatDuration(Date.now() - this.#startedAt)}`,
      plural(turns, "turn"),
      plural(this.#toolCalls, "tool call"),
      `${formatTokens(usage.totalTokens)} tokens`,
      cost === null ? "cost unknown" : formatCost(cost),
    ];
    if (turns > 0) return this.#screen.line(this.#paint("dim", facts.join(" · ")));
  }

  /** The events that look the same for sub-agents, whose lines start with their name. */
  #show(event: AgentEvent, prefix: string): Awaitable<void> {
    const line = (style: Parameters<Paint>[0], text: string): Awaitable<void> =>
      this.#screen.line(this.#paint(style, inert(prefix + text)));
    switch (event.type) {
      case "message_end":
        return event.message.role === "assistant" ? this.#replyEnded(event.message, prefix) : undefined;
      case "tool_execution_start":
        this.#toolCalls++;
        this.#running.set(
          event.toolCallId,
          `${event.label} ${oneLine(event.detail ?? JSON.stringify(event.args), 100)}`.trimEnd(),
        );
        return this.#showRunning();
      case "tool_execution_end":
        return this.#toolEnded(event, prefix);
      case "awaiting_approval":
        this.#screen.status(undefined);
        return line("yellow", `? ${event.request.title}`);
      case "plan_updated":
        return line(
          "cyan",
          [
            `Plan: ${event.objective}`.trimEnd(),
            ...event.plan.map(({ status, step }) => `  ${PLAN_MARKS[status]} ${step}`),
          ].join("\n"),
        );
      case "retry":
        this.#streaming = undefined;
        return line(
          "yellow",
          `Trying again${event.delayMs ? ` in ${formatDuration(event.delayMs)}` : ""}: ${event.error.message}`,
        );
      case "compaction_end":
        return line(
          "dim",
          `Compacted ${formatTokens(event.tokensBefore)} tokens to ${formatTokens(event.tokensAfter)}.`,
        );
      case "revert_applied":
        return line("dim", `Went back to step ${event.target} (${event.category}). ${event.summary ?? ""}`);
      case "notice":
        return line(NOTICE_STYLES[event.level], event.message);
      case "user_event":
        if (event.event.type === "subAgent") return this.#show(event.event.event, `[${event.event.name}] `);
        return event.event.type === "progress" ? line("dim", `  ${oneLine(event.event.text, 200)}`) : undefined;
      default:
        return;
    }
  }

  #stream({ type, delta }: Delta): Awaitable<void> {
    if (type !== this.#streaming) this.#screen.endLine();
    if (type === "toolCall" || (type === "thinking" && !this.#options.thinking)) return;
    if (!this.#streaming) this.#screen.status(undefined);
    this.#streaming = type;
    return this.#screen.stream(type === "text" ? printable(delta) : this.#paint("dim", printable(delta)));
  }

  #replyEnded(reply: AssistantMessage, prefix: string): Awaitable<void> {
    const streamed = this.#streaming !== undefined;
    this.#streaming = undefined;
    this.#screen.endLine();
    const isAnswer = !prefix && toolCallsOf(reply).length === 0;
    if (streamed || (isAnswer && this.#options.omitAnswer && !this.#live)) return;
    const thoughts = reply.content.flatMap((block) =>
      block.type === "thinking" && this.#options.thinking ? block.thinking : [],
    );
    const text = [...thoughts, textOf(reply)].join("\n").trim();
    if (text) return this.#screen.line(inert(prefix ? text.replace(/^/gm, () => prefix) : text));
  }

  #toolEnded(
    { toolCallId, toolName, result, summary, isError }: EventOf<"tool_execution_end">,
    prefix: string,
  ): Awaitable<void> {
    const { label, exitCode } = displayDetails(result);
    const title = label ? `${toolName} ${oneLine(label, 100)}` : (this.#running.get(toolCallId) ?? toolName);
    this.#running.delete(toolCallId);
    this.#showRunning();
    const mark = isError || exitCode ? this.#paint("red", "✗") : this.#paint("green", "✓");
    const [firstLine = ""] = summary.trimStart().split("\n", 1);
    // An API's result starts with the request, which the title has already.
    const [request = "", status] = firstLine.split(" → ", 2);
    const gist = isError ? oneLine(summary, 200) : oneLine(status && title.endsWith(request) ? status : firstLine, 80);
    const outcome = exitCode ? `exit ${exitCode}` : gist;
    return this.#screen.line(
      `${inert(prefix)}${mark} ${inert(title)}${outcome && this.#paint("dim", inert(` → ${outcome}`))}`,
    );
  }

  #showRunning(): void {
    this.#screen.status([...this.#running.values()].at(-1));
  }
}
