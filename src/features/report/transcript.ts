import {
  type AssistantMessage,
  type InputBlock,
  type Message,
  textOf,
  type ToolCall,
  toolCallsOf,
  type ToolResultMessage,
} from "../../core/messages.ts";
import { displayDetails } from "../../core/tool.ts";
import type { TurnFigures } from "../../job/figures.ts";
import { formatCost, formatDuration, oneLine, plural } from "../../util/text.ts";
import { type ReportData, turnKey } from "./data.ts";
import { changeOf, diffBlock, diffStat } from "./diff.ts";
import { type Content, html, type Markup } from "./html.ts";

/** Longer text, such as a log that was piped in, starts folded. */
const FOLD_LENGTH = 3000;
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function prose(text: string): Content {
  if (!text.trim()) return undefined;
  const body = html`<div class="prose">${text.trim()}</div>`;
  return text.length > FOLD_LENGTH ? folded(oneLine(text, 200), body) : body;
}

function folded(label: string, body: Content): Markup {
  return html`<details class="aside">
    <summary>${label}</summary>
    ${body}
  </details>`;
}

function images(blocks: readonly InputBlock[]): Content {
  return blocks.map((block) => {
    if (block.type !== "image") return undefined;
    if (!IMAGE_TYPES.includes(block.mimeType)) return html`<p class="muted">An image of type ${block.mimeType}</p>`;
    return html`<img alt="An image that the model was shown" src="data:${block.mimeType};base64,${block.data}" />`;
  });
}

function callStatus(result: ToolResultMessage | undefined): string | undefined {
  if (!result) return "no result";
  if (result.isError) return "error";
  const { exitCode } = displayDetails(result);
  return exitCode ? `exit ${exitCode}` : undefined;
}

function toolCall(call: ToolCall, result: ToolResultMessage | undefined): Markup {
  const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const { command, pattern, path } = call.arguments;
  const subject = oneLine(asText(command ?? pattern ?? path ?? call.arguments), 160);
  const change = result && changeOf(result);
  const status = callStatus(result);
  const output = result && textOf(result, "\n");
  const unshown = Object.entries(call.arguments).filter(([, value]) => value !== subject);
  const input = unshown.map(
    ([name, value]) =>
      html`<dt>${name}</dt>
        <dd>${asText(value)}</dd>`,
  );
  return html`<details class="call" ${status !== undefined && "open"}>
    <summary>
      <b>${result?.toolName ?? call.name}</b> <code>${subject}</code>
      ${change && diffStat([change])}${status && html`<span class="stat bad">${status}</span>`}
    </summary>
    ${change ? diffBlock(change) : input.length > 0 && html`<dl>${input}</dl>`}
    ${output && html`<pre>${output}</pre>`}${result && images(result.content)}
  </details>`;
}

function reply(message: AssistantMessage, results: readonly ToolResultMessage[], turn?: TurnFigures): Markup {
  const resultOf = new Map(results.map((result) => [result.toolCallId, result]));
  const blocks = message.content.map((block) => {
    if (block.type === "toolCall") return toolCall(block, resultOf.get(block.id));
    if (block.type === "text") return prose(block.text);
    return block.thinking.trim() && folded("Thinking", html`<div class="prose">${block.thinking.trim()}</div>`);
  });
  const calls = toolCallsOf(message).length;
  const notes = [
    turn && formatDuration(turn.durationMs),
    calls > 1 && plural(calls, "call"),
    turn?.cost && formatCost(turn.cost),
  ];
  const problem = message.errorMessage ?? (message.stopReason === "aborted" && "Cancelled");
  return html`<article ${turn && html`id="turn-${turn.number}"`}>
    <h3>${turn ? `Turn ${turn.number}` : "Model"} <small>${notes.filter(Boolean).join(" · ")}</small></h3>
    ${blocks}${problem && html`<div class="prose bad">${problem}</div>`}
  </article>`;
}

/** Ids may repeat from turn to turn, so a reply's results are looked for before the next reply only. */
function resultsAfter(messages: readonly Message[], index: number): ToolResultMessage[] {
  const results: ToolResultMessage[] = [];
  for (let next = messages[++index]; next && next.role !== "assistant"; next = messages[++index]) {
    if (next.role === "toolResult") results.push(next);
  }
  return results;
}

export function transcript({ messages, turns }: ReportData): Content {
  const turnOf = new Map(turns.map((turn) => [turnKey(turn), turn]));
  return messages.map((message, index) => {
    switch (message.role) {
      case "user":
        return html`<article class="user">
          <h3>${message.turnId?.turnIndex ? "Follow-up" : "Prompt"}</h3>
          ${message.content.map((block) => block.type === "text" && prose(block.text))}${images(message.content)}
        </article>`;
      case "assistant":
        return reply(message, resultsAfter(messages, index), message.turnId && turnOf.get(turnKey(message.turnId)));
      case "extension":
        return folded(message.kind, html`<pre>${JSON.stringify(message.data, null, 2)}</pre>`);
      case "toolResult":
        return undefined;
    }
  });
}
