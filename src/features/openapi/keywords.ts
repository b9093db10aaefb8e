import { orUndefined } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import type { JsonObject, JsonSchema } from "../../util/types.ts";
import { textOr } from "./document.ts";

const MAX_DESCRIPTION_LENGTH = 1000;
const MAX_ENUM_VALUES = 500;
const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];

type Scalar = string | number | boolean | null;

function isScalar(value: unknown): boolean {
  return value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}

function isScalarList(value: unknown): value is Scalar[] {
  return Array.isArray(value) && value.length > 0 && value.length <= MAX_ENUM_VALUES && value.every(isScalar);
}

function isCount(value: unknown): boolean {
  return Number.isSafeInteger(value) && Number(value) >= 0;
}

/** Many specs hold Java's or Python's regular expressions, on which the validator would throw. */
export function isPattern(value: unknown): boolean {
  return typeof value === "string" && orUndefined(() => new RegExp(value, "u")) !== undefined;
}

/** The keywords that are copied as they are, each with the check that its value must pass. */
const COPIED = new Map<string, (value: unknown) => boolean>([
  ["const", isScalar],
  ["default", (value) => isScalar(value) || isScalarList(value)],
  ["deprecated", (value) => value === true],
  ["format", (value) => typeof value === "string"],
  ["pattern", isPattern],
  ["multipleOf", (value) => Number.isFinite(value) && Number(value) > 0],
  ["uniqueItems", (value) => value === true],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"].map((key) => [key, Number.isFinite] as const),
  ...["Length", "Items", "Properties"].flatMap((of) => [
    [`min${of}`, isCount] as const,
    [`max${of}`, isCount] as const,
  ]),
]);

export function isNullable(written: JsonObject): boolean {
  return written.nullable === true || written["x-nullable"] === true;
}

export function typeKeyword(written: JsonObject): JsonSchema {
  const named = [written.type]
    .flat()
    .slice(0, TYPES.length)
    .map((type) => (type === "file" ? "string" : type));
  const types = TYPES.filter((type) => named.includes(type));
  if (types.length === 0) return {};
  if (isNullable(written) && !types.includes("null")) types.push("null");
  return { type: types.length > 1 ? types : types[0] };
}

function enumKeyword(written: JsonObject): JsonSchema {
  if (!isScalarList(written.enum)) return {};
  // YAML reads an unquoted `1` or `true` as another type than the schema asks for.
  const values = written.enum.map((value) => (written.type === "string" && value !== null ? String(value) : value));
  return { enum: [...new Set([...values, ...(isNullable(written) ? [null] : [])])] };
}

/** The keywords that hold no other schema, in JSON Schema 2020-12 whichever of OpenAPI's dialects they were in. */
export function plainKeywords(written: JsonObject): JsonSchema {
  const description = clip(textOr(written.description) || textOr(written.title), MAX_DESCRIPTION_LENGTH);
  const schema: JsonSchema = { ...typeKeyword(written), ...(description && { description }), ...enumKeyword(written) };
  for (const key in written) if (COPIED.get(key)?.(written[key])) schema[key] = written[key];
  for (const [bound, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    if (written[exclusive] !== true || !(bound in schema)) continue;
    schema[exclusive] = schema[bound];
    delete schema[bound];
  }
  return schema;
}
