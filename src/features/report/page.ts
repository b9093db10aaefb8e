import { textOf } from "../../core/messages.ts";
import { inputTokens } from "../../core/usage.ts";
import type { TurnFigures } from "../../job/figures.ts";
import { formatCost, formatDuration, formatTokens, oneLine, plural } from "../../util/text.ts";
import { VERSION } from "../../util/version.ts";
import type { ReportData } from "./data.ts";
import { changeOf, changesIn, diffBlock, diffStat } from "./diff.ts";
import { type Content, html, type Markup } from "./html.ts";
import { markdown } from "./markdown.ts";
import { STYLE } from "./style.ts";
import { transcript } from "./transcript.ts";

/** A second guard beside escaping: the page can run no script and load nothing. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";
const MAX_OPEN_FILES = 10;

const OUTCOME_LOOKS = new Map([
  ["completed", { tone: "good", label: "✓ Completed" }],
  ["failed", { tone: "bad", label: "✕ Failed" }],
  ["max_turns", { tone: "unsure", label: "Limit reached" }],
  ["cancelled", { tone: "unsure", label: "Cancelled" }],
]);

function section(title: Content, body: Content): Content {
  const empty = !body || (Array.isArray(body) && body.length === 0);
  return (
    !empty &&
    html`<section>
      <h2>${title}</h2>
      ${body}
    </section>`
  );
}

function figureTiles({ figures, turns }: ReportData): Content {
  if (!figures) return undefined;
  const { usage, cost, durationMs } = figures;
  const tile = (label: string, value: Content, note?: string): Markup =>
    html`<div>
      <dt>${label}</dt>
      <dd>${value}<small>${note}</small></dd>
    </div>`;
  const calls = turns.flatMap((turn) => turn.tools).length;
  const toolMs = turns.reduce((sum, turn) => sum + turn.toolMs, 0);
  const tokens = `${formatTokens(inputTokens(usage))} in, ${formatTokens(usage.output)} out`;
  return html`<dl class="figures">
    ${tile("Cost", formatCost(cost), usage.cacheRead > 0 ? `${formatTokens(usage.cacheRead)} tokens from cache` : "")}
    ${tile("Time", formatDuration(durationMs), `${formatDuration(toolMs)} in tools`)}
    ${tile("Turns", turns.length, plural(calls, "tool call"))}
    ${tile("Tokens", formatTokens(usage.totalTokens), tokens)}
  </dl>`;
}

function timeline(turns: readonly TurnFigures[]): Content {
  const longest = turns.reduce((most, turn) => Math.max(most, turn.waitMs + turn.modelMs + turn.toolMs), 1);
  const part = (name: string, ms: number): Markup =>
    html`<i
      class="${name}"
      style="width:${((100 * ms) / longest).toFixed(2)}%"
      title="${name} ${formatDuration(ms)}"
    ></i>`;
  const rows = turns.map(
    (turn) =>
      html`<a href="#turn-${turn.number}">
        <span class="muted">${turn.number}</span>
        <span class="${turn.failed && "bad"}">${turn.tools.join(", ") || (turn.failed ? "error" : "text")}</span>
        <span class="bar">${part("wait", turn.waitMs)}${part("model", turn.modelMs)}${part("tool", turn.toolMs)}</span>
        <span>${formatDuration(turn.durationMs)}</span>
      </a>`,
  );
  return rows.length > 0 && html`<nav class="timeline">${rows}</nav>`;
}

function ladder({ tries }: ReportData): Content {
  if (!tries) return undefined;
  const rows = tries.map(
    ({ model, exitCode, stopReason, cost, sessionId }, index) =>
      html`<tr>
        <td>${index + 1}</td>
        <td>${model}</td>
        <td class="${exitCode === 0 ? "good" : "bad"}">
          ${exitCode === 0 ? "passed" : `exit ${exitCode} (${stopReason})`}
        </td>
        <td>${formatCost(cost)}</td>
        <td><code>${sessionId ?? ""}</code></td>
      </tr>`,
  );
  const total = tries.reduce<number | null>((sum, { cost }) => (sum === null || cost === null ? null : sum + cost), 0);
  return html`<table class="markdown">
    ${rows}
    <tr>
      <th colspan="3">All tries</th>
      <th>${formatCost(total)}</th>
    </tr>
  </table>`;
}

function changedFiles({ messages, patch }: ReportData): Content {
  const all = patch === undefined ? messages.flatMap((message) => changeOf(message) ?? []) : changesIn(patch);
  const files = Map.groupBy(all, (change) => change.path);
  return [...files].map(
    ([path, changes]) =>
      html`<details class="call" ${files.size <= MAX_OPEN_FILES && "open"}>
        <summary><code>${path}</code>${diffStat(changes)}</summary>
        ${changes.map(diffBlock)}
      </details>`,
  );
}

/** One self-contained page about a session. */
export function renderReport(data: ReportData): string {
  const { messages, sessionId } = data;
  const task = messages.find((message) => message.role === "user")?.content.findLast((block) => block.type === "text");
  const title = oneLine(task?.text.trim().split("\n", 1)[0] || sessionId, 120);
  const last = messages.findLast((message) => message.role !== "extension");
  const { tone, label } = OUTCOME_LOOKS.get(data.outcome) ?? { tone: "unsure", label: "Unfinished" };
  const facts = data.facts.map(
    ([name, value]) =>
      value &&
      html`<dt>${name}</dt>
        <dd>${value}</dd>`,
  );
  const legend = ["wait", "model", "tool"].map((name) => html`<span class="key ${name}">${name}</span>`);
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${POLICY}" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${label}: ${title}</title>
        ${STYLE}
      </head>
      <body>
        <header>
          <span class="outcome ${tone}">${label}</span> <code class="muted">${sessionId}</code>
          <h1>${title}</h1>
          ${data.reason && html`<div class="prose ${tone}">${data.reason}</div>`} ${figureTiles(data)}
          <dl class="facts">${facts}</dl>
        </header>
        <main>
          ${section("Answer", last?.role === "assistant" && textOf(last).trim() && markdown(textOf(last)))}
          ${section("Tries", ladder(data))} ${section(html`Timeline <small>${legend}</small>`, timeline(data.turns))}
          ${section(data.patch === undefined ? html`Changes <small>made with file tools</small>` : "Changes", changedFiles(data))}
          ${section("Transcript", transcript(data))}
        </main>
        <footer class="muted">Written by phi ${VERSION}</footer>
      </body>
    </html>`.source;
}
