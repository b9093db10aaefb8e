import type { ModelConfig, ThinkingLevel } from "../../src/core/provider.ts";
import type { Price } from "../../src/core/usage.ts";
import table from "./models.txt" with { type: "text" };

export type ModelFacts = Pick<ModelConfig, "contextWindow" | "maxOutputTokens" | "images" | "thinkingLevels" | "cost">;

/** A line of the table, as JSON. The table is searched as text, so that a run parses only the line that it needs. */
export type Row = [
  name: string,
  contextWindow: number,
  maxOutputTokens: number,
  images: boolean,
  thinkingLevels: ThinkingLevel[],
  cost?: Price,
];

function factsOf([, contextWindow, maxOutputTokens, images, thinkingLevels, cost]: Row): ModelFacts {
  return { contextWindow, maxOutputTokens, images, thinkingLevels, cost };
}

export function modelFacts(backend: string, id: string): ModelFacts | undefined {
  const start = table.indexOf(`\n[${JSON.stringify(`${backend}/${id}`)},`);
  return start < 0 ? undefined : factsOf(JSON.parse(table.slice(start, table.indexOf("\n", start + 1))) as Row);
}

/** The day on which the table's source was compiled, and each model under its `BACKEND/ID`. */
export function catalog(): { date: string; models: (ModelFacts & { name: string })[] } {
  const [header = "", ...lines] = table.trimEnd().split("\n");
  const rows = lines.map((line) => JSON.parse(line) as Row);
  const { date } = JSON.parse(header) as { date: string };
  return { date, models: rows.map((row) => ({ name: row[0], ...factsOf(row) })) };
}
