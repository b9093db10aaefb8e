import { isObject, type JsonSchema } from "./types.ts";

const MAX_DEPTH = 64;

/** The keywords whose value is a schema or a list of them, and those whose value is a map of named ones. */
export const HOLDS_SCHEMAS = [
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else"],
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
];
export const HOLDS_NAMED_SCHEMAS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

type Change = (node: JsonSchema, where: string) => JsonSchema;

/** Copies a schema with `change` applied to each schema in it, innermost first. `change` may edit its argument. */
export function mapSchema(schema: JsonSchema, change: Change, where: string = "#", depth: number = 0): JsonSchema {
  if (depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} levels deep`);
  const entries = Object.entries(schema).map(([keyword, value]): [string, unknown] => {
    const visit = (inner: unknown, ...path: (string | number)[]): unknown =>
      isObject(inner) ? mapSchema(inner, change, [where, keyword, ...path].join("/"), depth + 1) : inner;
    if (HOLDS_SCHEMAS.includes(keyword)) {
      return [keyword, Array.isArray(value) ? value.map((inner, index) => visit(inner, index)) : visit(value)];
    }
    if (!HOLDS_NAMED_SCHEMAS.includes(keyword) || !isObject(value)) return [keyword, value];
    return [keyword, Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, visit(inner, name)]))];
  });
  return change(Object.fromEntries(entries), where);
}
