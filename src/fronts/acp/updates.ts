import { resolve } from "node:path";
import type { SessionUpdate, ToolCall as ShownCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import type { AgentEvent } from "../../core/events.ts";
import { type Message, textOf, type ToolCall } from "../../core/messages.ts";
import { displayDetails, type ToolResult } from "../../core/tool.ts";
import type { FileChange } from "../../job/proposed-change.ts";
import { describeArguments, describeStep } from "../../render/describe.ts";
import { oneLine, printable } from "../../util/text.ts";
import { contentBlock, fenced, textContent } from "./content.ts";

const MAX_TITLE_LENGTH = 300;
/** Each update replaces the last, so a running command's output is sent whole each time. */
const MAX_LIVE_OUTPUT = 8000;

const KINDS: Record<string, ToolKind> = {
  read: "read",
  ls: "search",
  grep: "search",
  explore: "search",
  edit: "edit",
  write: "edit",
  bash: "execute",
  update_plan: "think",
};
const CHUNKS = { text: "agent_message_chunk", thinking: "agent_thought_chunk" } as const;

function chunk(type: keyof typeof CHUNKS, text: string): SessionUpdate[] {
  return text ? [{ sessionUpdate: CHUNKS[type], content: { type: "text", text } }] : [];
}

/** Turns a session's events and stored messages into what the client is told. */
export class Updates {
  readonly #cwd: string;
  /** By the id of a call that is running: its output so far, and the files that it has written. */
  readonly #output = new Map<string, string>();
  readonly #changes = new Map<string, FileChange[]>();

  constructor(cwd: string) {
    this.#cwd = cwd;
  }

  noteChange(toolCallId: string, change: FileChange): void {
    this.#changes.getOrInsert(toolCallId, []).push(change);
  }

  diff({ path, before, after }: FileChange): ToolCallContent {
    return { type: "diff", path: resolve(this.#cwd, path), oldText: before ?? null, newText: after };
  }

  call(
    { id, name, arguments: args }: Pick<ToolCall, "id" | "name" | "arguments">,
    label: string = name,
    detail?: string,
  ): ShownCall {
    const kind = Object.hasOwn(KINDS, name) ? KINDS[name] : "other";
    const about = detail ?? describeArguments(args);
    const isFile = (kind === "read" || kind === "edit") && typeof args.path === "string";
    return {
      toolCallId: id,
      title: oneLine(printable(kind === "execute" && about ? about : `${label} ${about}`), MAX_TITLE_LENGTH),
      kind,
      rawInput: args,
      locations: isFile ? [{ path: resolve(this.#cwd, String(args.path)) }] : [],
    };
  }

  ofEvent(event: AgentEvent): SessionUpdate[] {
    switch (event.type) {
      case "message_update":
        return event.delta.type === "toolCall" ? [] : chunk(event.delta.type, event.delta.delta);
      case "tool_execution_start": {
        const { toolCallId: id, toolName: name, args, label, detail } = event;
        return [
          {
            sessionUpdate: "tool_call",
            ...this.call({ id, name, arguments: args }, label, detail),
            status: "in_progress",
          },
        ];
      }
      case "tool_execution_update":
        return this.#progress(event.toolCallId, event.partialResult);
      case "user_event": {
        const step = describeStep(event.event);
        return step ? this.#progress(event.toolCallId, `${step}\n`) : [];
      }
      case "tool_execution_end":
        return [this.#ending(event.toolCallId, event.result)];
      case "plan_updated": {
        const entries = event.plan.map(({ step, status }) => ({ content: step, status, priority: "medium" as const }));
        return [{ sessionUpdate: "plan", entries }];
      }
      default:
        return [];
    }
  }

  ofMessage(message: Message): SessionUpdate[] {
    if (message.role === "toolResult") return [this.#ending(message.toolCallId, message)];
    if (message.role === "user" && message.source !== "hook" && message.source !== "output") {
      return message.content.map((block) => ({ sessionUpdate: "user_message_chunk", content: contentBlock(block) }));
    }
    if (message.role !== "assistant") return [];
    return message.content.flatMap((block): SessionUpdate[] => {
      if (block.type !== "toolCall") return chunk(block.type, block.type === "text" ? block.text : block.thinking);
      // One that has a result is completed by it.
      return [{ sessionUpdate: "tool_call", ...this.call(block), status: "failed" }];
    });
  }

  #progress(toolCallId: string, text: string): SessionUpdate[] {
    const output = `${this.#output.get(toolCallId) ?? ""}${text}`.slice(-MAX_LIVE_OUTPUT).toWellFormed();
    this.#output.set(toolCallId, output);
    return [{ sessionUpdate: "tool_call_update", toolCallId, content: [textContent(fenced(printable(output)))] }];
  }

  #ending(toolCallId: string, result: ToolResult): SessionUpdate {
    const { output = textOf(result, "\n"), diff, exitCode } = displayDetails(result);
    const changes = this.#changes.get(toolCallId)?.map((change) => this.diff(change));
    this.#changes.delete(toolCallId);
    this.#output.delete(toolCallId);
    const content: ToolCallContent[] = [
      ...(changes ?? (diff ? [textContent(fenced(diff, "diff"))] : [])),
      ...(output ? [textContent(fenced(printable(output)))] : []),
      ...result.content.flatMap((block) =>
        block.type === "image" ? { type: "content" as const, content: contentBlock(block) } : [],
      ),
    ];
    return {
      sessionUpdate: "tool_call_update",
      toolCallId,
      status: result.isError || exitCode ? "failed" : "completed",
      content,
    };
  }
}
