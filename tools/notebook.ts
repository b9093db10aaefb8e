import { orUndefined } from "../src/util/errors.ts";
import { asOnTerminal } from "../src/util/terminal-text.ts";
import { clip } from "../src/util/text.ts";
import { isObject, type JsonObject, parseObject, rawJson } from "../src/util/types.ts";
import { type Replaced, type Replacement, replaceText } from "./replace.ts";

const MAX_OUTPUT_LENGTH = 2000;

type Notebook = JsonObject & { cells: JsonObject[] };

export function isNotebookPath(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

function asNotebook(value: unknown): Notebook | undefined {
  return isObject(value) && Array.isArray(value.cells) && value.cells.every(isObject) ? (value as Notebook) : undefined;
}

/** Jupyter stores a text as a string or as its lines. */
function joined(text: unknown): string {
  return [text]
    .flat()
    .filter((part) => typeof part === "string")
    .join("");
}

function outputsOf({ outputs }: JsonObject): JsonObject[] {
  return Array.isArray(outputs) ? outputs.filter(isObject) : [];
}

function outputText({ text, data, ename, evalue }: JsonObject): string {
  const bundle = isObject(data) ? data : {};
  const image = Object.keys(bundle).find((type) => type.startsWith("image/"));
  const error = typeof ename === "string" ? `${ename}: ${joined(evalue)}` : undefined;
  const plain = asOnTerminal(error ?? joined(text ?? bundle["text/plain"])).trimEnd();
  const cut = plain.length > MAX_OUTPUT_LENGTH ? `${clip(plain, MAX_OUTPUT_LENGTH)}\n[... output cut]` : plain;
  return [cut, ...(image ? [`[${image}, not shown]`] : [])].filter(Boolean).join("\n");
}

/** A notebook's cells and the text of their outputs, without the images' base64. Nothing if it is no notebook. */
export function notebookText(json: string): string | undefined {
  return asNotebook(parseObject(json))
    ?.cells.flatMap((cell, index) => {
      const outputs = outputsOf(cell).map(outputText).filter(Boolean);
      const heading = `[Cell ${index + 1}: ${joined(cell.cell_type)}]`;
      return [heading, joined(cell.source), ...(outputs.length > 0 ? ["[Output]", ...outputs] : [])];
    })
    .join("\n");
}

/** Throws unless the new content is a notebook too, and no outputs, which `read` does not show whole, would be lost. */
export function refuseNotebookWrite(old: string, content: string): void {
  if (asNotebook(parseObject(old))?.cells.some((cell) => outputsOf(cell).length > 0)) {
    throw new Error("write would lose this notebook's outputs. Change a cell with edit, or add one with a script.");
  }
  if (!asNotebook(parseObject(content))) throw new Error('A notebook must be JSON with a list of "cells".');
}

/** Replaces text in the cells' sources, as `read` shows them. Nothing if no cell has it. */
export function replaceInNotebook(
  json: string,
  replacement: Replacement,
): (Omit<Replaced, "line"> & { cell: number }) | undefined {
  // Numbers stay as they were written: Python's 1.0 must not become 1.
  const keepNumber = (_key: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && context?.source ? rawJson(context.source) : value;
  const notebook = asNotebook(orUndefined((): unknown => JSON.parse(json, keepNumber)));
  const cells = notebook?.cells.filter(({ source }) => joined(source).includes(replacement.oldText)) ?? [];
  if (!notebook || !cells[0]) return undefined;
  const numberOf = (cell: JsonObject): number => notebook.cells.indexOf(cell) + 1;
  if (cells.length > 1 && !replacement.all) {
    throw new Error(
      `old_text is in cells ${cells.map(numberOf).join(", ")}. Include a neighbouring line, or set replace_all.`,
    );
  }
  let count = 0;
  for (const cell of cells) {
    const replaced = replaceText(Buffer.from(joined(cell.source)), replacement);
    const source = replaced.after.toString();
    cell.source = Array.isArray(cell.source) ? (source.match(/[^\n]*\n|[^\n]+/g) ?? []) : source;
    count += replaced.count;
  }
  const indent = /^\{\r?\n([ \t]+)/.exec(json)?.[1];
  const written = JSON.stringify(notebook, null, indent) + (json.endsWith("\n") ? "\n" : "");
  return {
    after: Buffer.from(json.includes("\r\n") ? written.replaceAll("\n", "\r\n") : written),
    count,
    cell: numberOf(cells[0]),
  };
}
