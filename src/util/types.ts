import { orUndefined } from "./errors.ts";

export type Awaitable<T> = T | Promise<T>;

export type Env = Readonly<Record<string, string | undefined>>;

export type JsonObject = Record<string, unknown>;

export type JsonSchema = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Nothing unless the text is JSON, and an object. */
export function parseObject(json: string): JsonObject | undefined {
  const value = orUndefined((): unknown => JSON.parse(json));
  return isObject(value) ? value : undefined;
}

/** The same text for the same data, in whatever order its keys were written. */
export function sortedJson(data: unknown): string {
  return JSON.stringify(data, (_key, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

/** For spreading over defaults, which an `undefined` would replace. */
export function withoutUndefined<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}
