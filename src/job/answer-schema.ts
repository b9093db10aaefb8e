import * as z from "zod";
import { messageOf, UsageError } from "../core/errors.ts";
import { parseYaml, readInputText } from "../core/files.ts";
import { asSentence } from "../core/text.ts";
import { isObject, type JsonSchema } from "../core/types.ts";
import { describeIssues, didYouMean } from "../core/validation.ts";

const MAX_DEPTH = 64;
const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

const SUBSCHEMAS = [
  "items",
  "additionalItems",
  "additionalProperties",
  "unevaluatedItems",
  "unevaluatedProperties",
  "contains",
  "propertyNames",
  "not",
  "if",
  "then",
  "else",
  "allOf",
  "anyOf",
  "oneOf",
  "prefixItems",
];
const SUBSCHEMA_MAPS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const BOUNDS = [
  "minimum",
  "maximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minContains",
  "maxContains",
  "minProperties",
  "maxProperties",
];
const OTHERS = [
  "$schema",
  "$id",
  "id",
  "$anchor",
  "$comment",
  "title",
  "description",
  "default",
  "examples",
  "example",
  "deprecated",
  "readOnly",
  "writeOnly",
  "const",
  "format",
  "uniqueItems",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "dependencies",
  "dependentRequired",
  "contentEncoding",
  "contentMediaType",
  "discriminator",
  "propertyOrdering",
];

const typeName = z.string().refine((name) => TYPES.includes(name), `expected one of ${TYPES.join(", ")}`);

const keywords = z.object({
  type: z.preprocess((given) => [given].flat(), z.array(typeName)).optional(),
  required: z.array(z.string()).optional(),
  enum: z.array(z.unknown()).min(1).optional(),
  pattern: z.string().optional(),
  $ref: z.string().optional(),
  ...Object.fromEntries(BOUNDS.map((name) => [name, z.number().optional()])),
  ...Object.fromEntries(SUBSCHEMA_MAPS.map((name) => [name, z.looseObject({}).optional()])),
});

const KNOWN = [...Object.keys(keywords.shape), ...SUBSCHEMAS, ...OTHERS];

export async function readAnswerSchema(path: string, signal?: AbortSignal): Promise<JsonSchema> {
  return checkAnswerSchema(await parseYaml(await readInputText(path, signal), path), path);
}

/** A validator passes over a misspelt keyword, and would then accept answers that it should not. */
export function checkAnswerSchema(schema: unknown, source: string): JsonSchema {
  try {
    if (!isObject(schema)) throw new Error("it must be an object");
    for (const [where, node] of nodes(schema, "#", 0)) checkNode(node, where, schema);
    return schema;
  } catch (error) {
    throw new UsageError(`${source} is not a usable JSON Schema: ${asSentence(messageOf(error))}`, {
      cause: error,
    });
  }
}

function* nodes(node: unknown, where: string, depth: number): Generator<[string, JsonSchema]> {
  if (typeof node === "boolean") return;
  if (!isObject(node)) throw new Error(`at ${where}, expected a schema such as {"type": "string"}`);
  if (depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`);
  yield [where, node];
  for (const [key, value] of Object.entries(node)) {
    const many = SUBSCHEMA_MAPS.includes(key) || (SUBSCHEMAS.includes(key) && Array.isArray(value));
    if (many) {
      for (const [name, child] of Object.entries(value ?? {})) {
        yield* nodes(child, `${where}/${key}/${name}`, depth + 1);
      }
    } else if (SUBSCHEMAS.includes(key)) yield* nodes(value, `${where}/${key}`, depth + 1);
  }
}

function checkNode(node: JsonSchema, where: string, root: JsonSchema): void {
  const unknown = Object.keys(node).find((key) => !KNOWN.includes(key) && !key.startsWith("x-"));
  if (unknown) throw new Error(`at ${where}, unknown keyword ${unknown}.${didYouMean(unknown, KNOWN)}`);
  const { error } = keywords.safeParse(node);
  if (error) throw new Error(`at ${where}, ${describeIssues(error)}`);
  if (typeof node.pattern === "string") RegExp(node.pattern, "u");
  if (typeof node.$ref === "string" && !resolves(node.$ref, root)) {
    throw new Error(`at ${where}, $ref ${node.$ref} leads nowhere in this file`);
  }
}

function resolves(reference: string, root: JsonSchema): boolean {
  if (!reference.startsWith("#")) return false;
  const steps = reference
    .split("/")
    .slice(1)
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
  return (
    steps.reduce<unknown>(
      (node, step) => (typeof node === "object" && node ? Reflect.get(node, step) : undefined),
      root,
    ) !== undefined
  );
}
