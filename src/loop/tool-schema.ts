import { orUndefined } from "../util/errors.ts";
import { mapSchema } from "../util/json-schema.ts";
import { isObject, type JsonSchema } from "../util/types.ts";
import { compileJsonSchema, type SchemaCheck } from "../util/validation.ts";

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];

function compiles(pattern: unknown): boolean {
  return typeof pattern === "string" && orUndefined(() => new RegExp(pattern, "u")) !== undefined;
}

/** Leaves out of one schema whatever its authors' validator may read otherwise than phi's. */
function loosened({ format: _annotation, oneOf, ...schema }: JsonSchema): JsonSchema {
  // In Python, Rust and .NET, these classes take in all of Unicode.
  if (!compiles(schema.pattern) || /\\[wb]/.test(String(schema.pattern))) delete schema.pattern;
  if (isObject(schema.patternProperties) && !Object.keys(schema.patternProperties).every(compiles)) {
    delete schema.patternProperties;
    delete schema.additionalProperties;
  }
  if (![schema.type].flat().every((type) => TYPES.includes(String(type)))) delete schema.type;
  if (schema.nullable === true || schema.default === null) {
    if (schema.type) schema.type = [schema.type, "null"].flat();
    if (Array.isArray(schema.enum)) schema.enum = [...(schema.enum as unknown[]), null];
  }
  if (!Array.isArray(schema.required)) delete schema.required;
  for (const bound of ["exclusiveMinimum", "exclusiveMaximum"]) {
    if (typeof schema[bound] === "boolean") delete schema[bound];
  }
  // Generators write `oneOf` for unions whose members overlap.
  return oneOf && !schema.anyOf ? { ...schema, anyOf: oneOf } : schema;
}

/**
 * Checks arguments against another program's schema. That program has the last word, so what phi cannot make sense
 * of, such as a reference that leads nowhere, is no fault of the call.
 */
export async function compileToolSchema(schema: JsonSchema): Promise<SchemaCheck> {
  const check = await Promise.try(() => compileJsonSchema(mapSchema(schema, loosened))).catch(() => undefined);
  return (value) => orUndefined(() => check?.(value));
}
