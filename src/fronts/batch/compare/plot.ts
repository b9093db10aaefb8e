import { html, type Markup } from "../../../features/report/html.ts";
import type { Comparison, Score } from "./orders.ts";
import { orderName, scoreCells } from "./text.ts";

const [WIDTH, HEIGHT] = [940, 440];
const [LEFT, RIGHT, TOP, BOTTOM] = [64, WIDTH - 16, 14, HEIGHT - 48];
/** Where a logarithmic axis puts a model that is free. */
const LOWEST_COST = 1e-5;
const [LETTER_WIDTH, LINE_HEIGHT, GAP] = [7, 15, 11];

interface Box {
  x: number;
  y: number;
  width: number;
}

interface Axis {
  ticks: number[];
  at: (value: number) => number;
}

/** Logarithmic, since prices differ by factors. */
function costAxis(costs: readonly number[]): Axis {
  const log = (cost: number): number => Math.log10(Math.max(cost, LOWEST_COST));
  const [low, high] = [log(Math.min(...costs)) - 0.2, log(Math.max(...costs)) + 0.2];
  const steps = high - low > 4 ? [1] : [1, 2, 5];
  const powers = Array.from({ length: Math.ceil(high) - Math.floor(low) }, (_, index) => Math.floor(low) + index);
  const ticks = powers.flatMap((power) => steps.map((step) => Number(`${step}e${power}`)));
  return {
    ticks: ticks.filter((tick) => Math.log10(tick) >= low && Math.log10(tick) <= high),
    at: (cost) => Math.round(LEFT + ((log(cost) - low) / (high - low)) * (RIGHT - LEFT)),
  };
}

/** Its ticks are per cent. */
function rateAxis(rates: readonly number[]): Axis {
  const low = Math.min(Math.floor(10 * Math.min(...rates)) * 10, 90);
  const high = Math.max(Math.ceil(10 * Math.max(...rates)) * 10, low + 10);
  return {
    ticks: Array.from({ length: (high - low) / 10 + 1 }, (_, index) => low + 10 * index),
    at: (rate) => Math.round(BOTTOM - ((100 * rate - low) / (high - low)) * (BOTTOM - TOP)),
  };
}

/** The nearest free place beside a point, which it adds to those that are `taken`. */
function placeLabel(x: number, y: number, width: number, taken: Box[]): Box {
  const places = [0, 1, -1, 2, -2].flatMap((lines) =>
    [x + GAP, x - GAP - width].map((start) => ({ x: start, y: y + lines * LINE_HEIGHT, width })),
  );
  const inside = places.filter((box) => box.x > LEFT && box.x + width < RIGHT && box.y >= TOP && box.y <= BOTTOM);
  const overlap = (a: Box, b: Box): boolean =>
    Math.abs(a.y - b.y) < LINE_HEIGHT && a.x < b.x + b.width && b.x < a.x + a.width;
  const place = inside.find((box) => !taken.some((other) => overlap(box, other))) ?? inside[0] ?? places[0]!;
  taken.push(place);
  return place;
}

/** Solve rate against cost: each model with its interval, and the best orders by their numbers in the table. */
export function plot({ models, orders, recommended }: Comparison): Markup | undefined {
  const priced = models.filter(({ cost }) => cost !== null);
  if (priced.length === 0) return undefined;
  const all = [...priced, ...orders];
  const costs = costAxis(all.map(({ cost }) => Number(cost)));
  const rates = rateAxis([...priced.flatMap(({ interval }) => interval), ...all.map(({ solveRate }) => solveRate)]);
  const pointOf = ({ cost, solveRate }: Score): [number, number] => [costs.at(Number(cost)), rates.at(solveRate)];
  const taken = all.map(pointOf).map(([x, y]) => ({ x: x - GAP + 1, y, width: 2 * GAP - 2 }));
  const tooltip = (score: Score): Markup => html`<title>${orderName(score)}: ${scoreCells(score).join(", ")}</title>`;

  const costTick = (cost: number): Markup =>
    html`<path class="grid" d="M${costs.at(cost)} ${TOP}V${BOTTOM}" />
      <text class="tick" x="${costs.at(cost)}" y="${BOTTOM + 16}" text-anchor="middle">$${cost}</text>`;
  const rateTick = (tick: number): Markup =>
    html`<path class="grid" d="M${LEFT} ${rates.at(tick / 100)}H${RIGHT}" />
      <text class="tick" x="${LEFT - 8}" y="${rates.at(tick / 100)}" text-anchor="end">${tick}%</text>`;
  const modelMark = (score: Score): Markup => {
    const [x, y] = pointOf(score);
    const name = orderName(score);
    const label = placeLabel(x, y, name.length * LETTER_WIDTH, taken);
    const [anchor, start] = label.x > x ? ["start", label.x] : ["end", label.x + label.width];
    return html`<g class="single">
      ${tooltip(score)}
      <path d="M${x} ${rates.at(score.interval[0])}V${rates.at(score.interval[1])}" />
      <circle cx="${x}" cy="${y}" r="5" />
      <text x="${start}" y="${label.y}" text-anchor="${anchor}">${name}</text>
    </g>`;
  };
  const orderMark = (score: Score, index: number): Markup => {
    const [x, y] = pointOf(score);
    const chosen = recommended && orderName(recommended.order) === orderName(score);
    return html`<g class="${chosen ? "order chosen" : "order"}">
      ${tooltip(score)}
      <circle cx="${x}" cy="${y}" r="9" />
      <text x="${x}" y="${y}" text-anchor="middle">${index + 1}</text>
    </g>`;
  };

  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Solve rate against cost">
    ${costs.ticks.map(costTick)} ${rates.ticks.map(rateTick)}
    <text class="tick" x="${(LEFT + RIGHT) / 2}" y="${HEIGHT - 10}" text-anchor="middle">Cost a task</text>
    <text class="tick" transform="translate(10 ${(TOP + BOTTOM) / 2}) rotate(-90)" text-anchor="middle">Solved</text>
    <polyline class="frontier" points="${orders.map(pointOf).join(" ")}" />
    ${priced.map(modelMark)} ${orders.map(orderMark)}
  </svg>`;
}
