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

/** Whether the text is an integer whose last digits a JavaScript number would change, as it would a long id's. */
export function isLongInteger(text: string): boolean {
  return /^-?[1-9]\d{14}0*[1-9]\d*$/.test(text) && !Number.isSafeInteger(Number(text));
}

/** As `JSON.parse`, but a long integer is kept as text. */
export function parseExactJson(json: string): unknown {
  const keepDigits = (_key: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && isLongInteger(context?.source ?? "") ? context?.source : value;
  return /\d{16}/.test(json) ? JSON.parse(json, keepDigits) : JSON.parse(json);
}

/** `JSON.stringify` writes a raw value's text as it is. TypeScript's library has no types for these two yet. */
export const { rawJSON: rawJson, isRawJSON: isRawJson } = JSON as unknown as {
  rawJSON: (text: string) => object;
  isRawJSON: (value: unknown) => boolean;
};
