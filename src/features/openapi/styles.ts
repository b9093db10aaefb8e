import { isObject, isRawJson, type JsonObject } from "../../util/types.ts";
import type { Encoding } from "./catalog.ts";

/** Each style's delimiter between the items of a value that is not exploded. */
export const STYLES = new Map([
  ["simple", ","],
  ["label", ","],
  ["matrix", ","],
  ["form", ","],
  ["spaceDelimited", " "],
  ["pipeDelimited", "|"],
  ["deepObject", ","],
  // Swagger's `tsv`.
  ["tabDelimited", "\t"],
  // The whole value as JSON.
  ["json", ""],
  // A body's field with no style: once for each item of a list, with objects as JSON.
  ["field", ""],
]);

type Escape = (text: string) => string;
export type Pair = [name: string, value: string];

/** A long integer comes as raw JSON, which is an object only to JavaScript. */
function hasMembers(value: unknown): value is JsonObject {
  return isObject(value) && !isRawJson(value);
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}

function joined(value: unknown, style: string, escape: Escape): string {
  if (style === "json") return escape(JSON.stringify(value));
  const items = hasMembers(value) ? Object.entries(value).flat() : [value].flat();
  const delimiter = STYLES.get(style) ?? ",";
  return items.map((item) => escape(textOf(item))).join(delimiter === "," ? delimiter : escape(delimiter));
}

function deepPairs(name: string, value: unknown): Pair[] {
  if (!hasMembers(value) && !Array.isArray(value)) return [[name, textOf(value)]];
  return Object.entries(value).flatMap(([key, member]) => deepPairs(`${name}[${key}]`, member));
}

/** A value as the pairs of a query string or form. */
export function toPairs(value: unknown, { name, style, explode }: Encoding & { name: string }, escape: Escape): Pair[] {
  const escaped = (pairs: [string, unknown][]): Pair[] =>
    pairs.map(([key, item]) => [escape(key), escape(textOf(item))]);
  if (style === "deepObject") return escaped(deepPairs(name, value));
  if (style === "json" || (style !== "field" && !explode)) return [[escape(name), joined(value, style, escape)]];
  return escaped(
    hasMembers(value) && style !== "field" ? Object.entries(value) : [value].flat().map((item) => [name, item]),
  );
}

/** A value as one string, for a path or header. */
export function toText(value: unknown, encoding: Encoding & { name: string }, escape: Escape): string {
  const { style, explode } = encoding;
  const pairs = toPairs(value, encoding, escape);
  if (style === "matrix") return pairs.map(([name, text]) => (text ? `;${name}=${text}` : `;${name}`)).join("");
  const items = pairs.map((pair) => (explode && hasMembers(value) ? pair.join("=") : pair[1]));
  return style === "label" ? `.${items.join(".")}` : items.join(",");
}
