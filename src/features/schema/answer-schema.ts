import * as z from "zod";
import { messageOf, UsageError } from "../../util/errors.ts";
import { readInputText } from "../../util/files.ts";
import { HOLDS_NAMED_SCHEMAS, HOLDS_SCHEMAS, mapSchema } from "../../util/json-schema.ts";
import { asSentence } from "../../util/text.ts";
import { isObject, type JsonSchema } from "../../util/types.ts";
import { describeIssues, didYouMean } from "../../util/validation.ts";
import { parseYaml } from "../../util/yaml.ts";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

const SIZES = ["Length", "Items", "Contains", "Properties"];
const BOUNDS = ["minimum", "maximum", "multipleOf", ...SIZES.flatMap((size) => [`min${size}`, `max${size}`])];
/** Known, but with any value. */
const UNCHECKED = [
  ...["$schema", "$id", "id", "$anchor", "$comment"],
  ...["title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly"],
  ...["const", "format", "uniqueItems", "exclusiveMinimum", "exclusiveMaximum", "dependencies", "dependentRequired"],
  ...["contentEncoding", "contentMediaType", "discriminator", "propertyOrdering"],
];

const typeName = z.string().refine((name) => TYPES.includes(name), `expected one of ${TYPES.join(", ")}`);

const keywords = z.object({
  type: z.preprocess((given) => [given].flat(), z.array(typeName)).optional(),
  required: z.array(z.string()).optional(),
  enum: z.array(z.unknown()).min(1).optional(),
  pattern: z.string().optional(),
  $ref: z.string().optional(),
  ...Object.fromEntries(BOUNDS.map((name) => [name, z.number().optional()])),
  ...Object.fromEntries(HOLDS_NAMED_SCHEMAS.map((name) => [name, z.looseObject({}).optional()])),
});

const KNOWN = [...Object.keys(keywords.shape), ...HOLDS_SCHEMAS, ...UNCHECKED];

/** From the file that the setting names, unless it holds the schema itself. */
export async function readAnswerSchema(path: string | JsonSchema, signal?: AbortSignal): Promise<JsonSchema> {
  if (typeof path !== "string") return path;
  return checkAnswerSchema(parseYaml(await readInputText(path, signal), path), path);
}

/** A validator passes over a misspelt keyword, and would then accept answers that it should not. */
export function checkAnswerSchema(schema: unknown, source: string): JsonSchema {
  try {
    if (!isObject(schema)) throw new Error("it must be an object");
    return mapSchema(schema, (node, where) => checkNode(node, where, schema));
  } catch (error) {
    throw new UsageError(`${source} is not a usable JSON Schema: ${asSentence(messageOf(error))}`, {
      cause: error,
    });
  }
}

/** Where a schema has to be: the values of the keywords that hold one, a list of them or a map of them. */
function subschemasOf(node: JsonSchema): [path: string, value: unknown][] {
  return Object.entries(node).flatMap(([key, value]): [string, unknown][] => {
    const many = HOLDS_NAMED_SCHEMAS.includes(key) || (HOLDS_SCHEMAS.includes(key) && Array.isArray(value));
    if (many) return Object.entries(value ?? {}).map(([name, inner]) => [`${key}/${name}`, inner]);
    return HOLDS_SCHEMAS.includes(key) ? [[key, value]] : [];
  });
}

function checkNode(node: JsonSchema, where: string, root: JsonSchema): JsonSchema {
  const unknown = Object.keys(node).find((key) => !KNOWN.includes(key) && !key.startsWith("x-"));
  if (unknown) throw new Error(`at ${where}, unknown keyword ${unknown}.${didYouMean(unknown, KNOWN)}`);
  const { error } = keywords.safeParse(node);
  if (error) throw new Error(`at ${where}, ${describeIssues(error)}`);
  const [stray] = subschemasOf(node).find(([, inner]) => typeof inner !== "boolean" && !isObject(inner)) ?? [];
  if (stray) throw new Error(`at ${where}/${stray}, expected a schema such as {"type": "string"}`);
  if (typeof node.pattern === "string") RegExp(node.pattern, "u");
  if (typeof node.$ref === "string" && !resolves(node.$ref, root)) {
    throw new Error(`at ${where}, $ref ${node.$ref} leads nowhere in this file`);
  }
  return node;
}

function resolves(reference: string, root: JsonSchema): boolean {
  if (!reference.startsWith("#")) return false;
  let node: unknown = root;
  for (const step of reference.split("/").slice(1)) {
    node = Reflect.get(Object(node), decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
  }
  return node !== undefined;
}
