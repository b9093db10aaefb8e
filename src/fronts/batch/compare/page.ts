import { type Content, html, type Markup } from "../../../features/report/html.ts";
import { STYLE } from "../../../features/report/style.ts";
import { plural } from "../../../util/text.ts";
import type { Comparison, Score } from "./orders.ts";
import { plot } from "./plot.ts";
import { flagsOf, orderName, SCORE_HEADINGS, scoreCells, verdictText } from "./text.ts";

const PLOT_STYLE = html`<style>
  svg {
    width: 100%;
    font-size: 13px;
  }
  svg text {
    fill: var(--text);
    dominant-baseline: central;
  }
  svg .tick {
    fill: var(--muted);
  }
  .grid {
    stroke: var(--line);
  }
  .frontier {
    fill: none;
    stroke: var(--model);
    stroke-width: 1.5;
  }
  .single path {
    stroke: var(--tool);
    stroke-width: 1.5;
  }
  .single circle {
    fill: var(--tool);
  }
  .single text {
    stroke: var(--page);
    stroke-width: 4;
    paint-order: stroke;
  }
  .order circle {
    fill: var(--model);
    stroke: var(--page);
  }
  .chosen circle {
    fill: var(--good);
  }
  .order text {
    fill: var(--page);
    font-size: 11px;
    font-weight: 600;
  }
  .scores {
    width: 100%;
    border-collapse: collapse;
    font-variant-numeric: tabular-nums;
  }
  .scores :is(th, td) {
    width: auto;
    padding: 0.3rem 0.5rem;
    border-bottom: 1px solid var(--line);
    text-align: right;
    white-space: nowrap;
  }
  .scores :is(th, td):first-child {
    width: 100%;
    text-align: left;
    white-space: normal;
  }
</style>`;

function table(title: string, scores: readonly Score[], nameOf: (score: Score, index: number) => Content): Markup {
  const row = (score: Score, index: number): Markup =>
    html`<tr>
      <td>${nameOf(score, index)}</td>
      ${scoreCells(score).map((cell) => html`<td>${cell}</td>`)}
    </tr>`;
  return html`<table class="scores">
    <tr>
      ${[title, ...SCORE_HEADINGS].map((heading) => html`<th>${heading}</th>`)}
    </tr>
    ${scores.map(row)}
  </table>`;
}

/** One page that runs no script and loads nothing. */
export function comparisonPage(comparison: Comparison): string {
  const { tasks, models, orders, recommended } = comparison;
  const title = `${plural(models.length, "model")} on ${plural(tasks, "task")}`;
  const numbered = (score: Score, index: number): Markup => {
    const chosen = recommended && orderName(recommended.order) === orderName(score);
    return html`<span class="${chosen && "good"}">${index + 1}. ${orderName(score)}</span>`;
  };
  const advice =
    recommended &&
    html`<p>Recommended: <code class="good">${flagsOf(recommended.order)}</code></p>
      <p class="muted">${verdictText(recommended)}</p>`;
  const bestOrders =
    orders.length > 0 &&
    html`<h2>Best orders</h2>
      <p class="muted">
        Each model takes the tasks that those before it failed. No other order solves more for less on these same tasks,
        so expect a little less on new ones.
      </p>
      ${table("Order", orders, numbered)}`;
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>phi: ${title}</title>
        ${STYLE} ${PLOT_STYLE}
      </head>
      <body>
        <h1>${title}</h1>
        ${advice} ${plot(comparison)}
        <p class="muted">A dot is one model, with its 95% interval. A number is an order from the table below.</p>
        <h2>Models</h2>
        ${table("Model", models, orderName)} ${bestOrders}
      </body>
    </html>`.source;
}
