import { existsSync } from "node:fs";
import { jsonLines } from "./phi.ts";

export const taskLines = (tasks) => tasks.map((task) => `${JSON.stringify(task)}\n`).join("");

/** Each task's prompt is its id. */
export const numbered = (count, more = {}) =>
  Array.from({ length: count }, (_, index) => ({ id: `t${index}`, prompt: `t${index}`, ...more }));

export const promptOf = (request) => request.messages[0].text;

/** The whole lines that are there so far. */
export function results(box, dir = "out") {
  const file = `${dir}/results.jsonl`;
  return existsSync(box.path(file)) ? jsonLines(box.read(file).replace(/[^\n]*$/, "")) : [];
}

export const byId = (box) => Object.fromEntries(results(box).map((result) => [result.id, result]));

export const sortedIds = (items) => items.map(({ id }) => id).sort();
