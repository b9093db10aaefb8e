import { isObject } from "../../src/util/types.ts";

/** Copies JSON with its keys renamed and no lone surrogate left: vendors answer 400 to one. */
export function cleanJson<T>(value: T, renamed?: ReadonlyMap<string, string>): T;
export function cleanJson(value: unknown, renamed?: ReadonlyMap<string, string>): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (Array.isArray(value)) return value.map((item: unknown) => cleanJson(item, renamed));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [renamed?.get(key) ?? key.toWellFormed(), cleanJson(item, renamed)]),
  );
}

export function fingerprint(text: string): string {
  return Bun.hash(text).toString(36);
}
