import type { AgentEvent, Notice, UserEvent } from "../../../core/events.ts";
import type { AssistantMessage, Message } from "../../../core/messages.ts";
import type { Delta } from "../../../core/provider.ts";
import type { ToolResult } from "../../../core/tool.ts";
import { describeArguments, describeStep } from "../../../render/describe.ts";
import { formatDuration, formatTokens } from "../../../util/text.ts";
import { label, type Lines } from "../layout.ts";
import type { Outline } from "../main-screen.ts";
import type { Block } from "./block.ts";
import { noticeBlock, planBlock, promptBlock } from "./notes.ts";
import { ReplyBlockView } from "./reply.ts";
import { Row } from "./row.ts";

const PLAN_TOOL = "update_plan";

/** The conversation as people read it, made from the event stream or from a stored history. */
export class Transcript {
  #blocks: Block[] = [];
  /** The calls under way. `hasSteps` once a sub-agent has reported to the row. */
  readonly #calls = new Map<string, { row: Row; hasSteps?: boolean }>();
  /** What the reply under way has drawn so far. */
  #draft: (ReplyBlockView | Row)[] = [];
  /** The rows since the last prompt, and what the person chose for them. */
  #recent: { rows: Row[]; open?: boolean } = { rows: [] };

  get rows(): Row[] {
    return this.#blocks.filter((block) => block instanceof Row);
  }

  add(block: Block): void {
    this.#blocks.push(block);
  }

  addRow(name: string, detail: string): Row {
    const row = new Row(name, detail, this.#recent.open);
    this.#recent.rows.push(row);
    this.add(row);
    return row;
  }

  /** Opens the rows since the last prompt, and those still to come, or closes them if the newest is open. */
  toggleRecent(): void {
    const open = !(this.#recent.rows.at(-1)?.isOpen ?? this.#recent.open);
    this.#recent.open = open;
    for (const row of this.#recent.rows) row.setOpen(open);
  }

  addHistory(messages: readonly Message[]): void {
    for (const message of messages) {
      this.#addMessage(message);
      if (message.role === "toolResult") this.#endCall(message.toolCallId, message);
      if (message.role !== "assistant") continue;
      for (const call of message.content) {
        if (call.type === "toolCall") this.#startCall(call.id, call.name, describeArguments(call.arguments));
      }
    }
    for (const id of this.#calls.keys()) this.#endCall(id, { content: [], isError: true });
  }

  onEvent(event: AgentEvent): void {
    switch (event.type) {
      case "message_update":
        return this.#stream(event.delta);
      case "message_end":
        return this.#addMessage(event.message);
      case "tool_execution_start":
        return this.#startCall(event.toolCallId, event.label, event.detail ?? describeArguments(event.args));
      case "tool_execution_update":
        return this.#calls.get(event.toolCallId)?.row.append(event.partialResult);
      case "tool_execution_end":
        return this.#endCall(event.toolCallId, event.result);
      case "user_event":
        return this.#addStep(event.toolCallId, event.event);
      case "plan_updated":
        this.#remove([...this.#calls.values()].map(({ row }) => row).filter(({ name }) => name === PLAN_TOOL));
        return this.add(planBlock(event.objective, event.plan));
      case "retry": {
        this.#remove(this.#draft.splice(0));
        const when = event.delayMs ? ` in ${formatDuration(event.delayMs)}` : "";
        return this.#notice({ level: "warning", message: `Trying again${when}: ${event.error.message}` });
      }
      case "compaction_end": {
        const [before, after] = [event.tokensBefore, event.tokensAfter].map(formatTokens);
        return this.#notice({ level: "info", message: `Compacted the context from ${before} tokens to ${after}.` });
      }
      case "notice":
        return this.#notice(event);
      default:
    }
  }

  /** Notes in `outline` where each block starts. */
  render(width: number, outline?: Outline): Lines {
    const live = new Set<Block>([...this.#draft, ...this.#calls.values().map(({ row }) => row)]);
    const all: string[] = [];
    let afterRow = false;
    for (const block of this.#blocks) {
      const lines = block.render(width);
      if (lines.length === 0) continue;
      const isRow = block instanceof Row;
      outline?.set(block, { start: all.length, live: live.has(block) });
      if (!(isRow && afterRow)) all.push("");
      for (const line of lines) all.push(line);
      afterRow = isRow;
    }
    return all;
  }

  #notice(notice: Notice): void {
    this.add(noticeBlock(notice));
  }

  #remove(blocks: readonly Block[]): void {
    if (blocks.length === 0) return;
    const stays = (block: Block): boolean => !blocks.includes(block);
    this.#blocks = this.#blocks.filter(stays);
    this.#recent.rows = this.#recent.rows.filter(stays);
  }

  #stream({ type, delta }: Delta): void {
    let block = this.#draft.at(-1);
    if (block instanceof Row && type !== "thinking") block.finish();
    if (type === "toolCall") return;
    if (!(block instanceof (type === "text" ? ReplyBlockView : Row))) {
      block = type === "text" ? new ReplyBlockView() : this.addRow("Thinking", "");
      if (block instanceof ReplyBlockView) this.add(block);
      this.#draft.push(block);
    }
    block.append(delta);
  }

  #addMessage(message: Message): void {
    if (message.role === "assistant") return this.#endReply(message);
    if (message.role !== "user") return;
    this.#recent = { rows: [] };
    this.add(promptBlock(message));
  }

  /** What was stored replaces what was streamed, since hooks and masking may have changed it. */
  #endReply({ content }: AssistantMessage): void {
    this.#remove(this.#draft.splice(0));
    for (const block of content) {
      if (block.type === "text") this.#stream({ type: "text", delta: block.text });
      if (block.type === "thinking" && block.thinking) this.#stream({ type: "thinking", delta: block.thinking });
    }
    for (const block of this.#draft.splice(0)) if (block instanceof Row) block.finish();
  }

  #startCall(id: string, name: string, detail: string): void {
    this.#calls.set(id, { row: this.addRow(name, detail) });
  }

  #endCall(id: string, result: ToolResult): void {
    const call = this.#calls.get(id);
    call?.row.finish(result, call.hasSteps ?? false);
    this.#calls.delete(id);
  }

  #addStep(id: string, event: UserEvent): void {
    const call = this.#calls.get(id);
    if (event.type === "subAgent" && event.event.type === "notice") return this.#notice(event.event);
    const step = describeStep(event);
    if (!call || !step) return;
    call.hasSteps = true;
    call.row.append(`${label(step)}\n`);
  }
}

/** A tool's first text argument is nearly always what it works on: the command, path or task. */
