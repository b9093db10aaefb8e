import { isObject, type JsonSchema } from "../../src/util/types.ts";
import { propertiesOf, requiredOf } from "./schema.ts";

/** JSON Schema's types, under the names that other languages give them too. */
const TYPE_NAMES: Record<string, RegExp> = {
  string: /^(string|str|text)$/i,
  integer: /^(integer|u?int\d*|long)$/i,
  number: /^(number|float\d*|double|decimal)$/i,
  boolean: /^bool(ean)?$/i,
  array: /^(array|list|tuple)$/i,
  object: /^(object|dict|map)$/i,
  null: /^(null|none)$/i,
};

const EXCLUSIVE_BOUNDS = { exclusiveMinimum: "minimum", exclusiveMaximum: "maximum" };

/** A schema is rewritten from the inside out, so an object learns here what its properties said. */
const markedRequired = new WeakSet<JsonSchema>();

function typeNamed(name: unknown): string | undefined {
  return Object.keys(TYPE_NAMES).find((type) => TYPE_NAMES[type]?.test(String(name)));
}

/**
 * Rewrites the habits of older drafts, and the slips of hand-written schemas, for draft 2020-12. Anthropic refuses a
 * whole request over one of them.
 */
export function currentDraft(given: JsonSchema): JsonSchema {
  const node = Object.fromEntries(
    Object.entries(given).filter(([keyword, value]) => value !== null || keyword === "const" || keyword === "default"),
  );
  for (const [exclusive, bound] of Object.entries(EXCLUSIVE_BOUNDS)) {
    const flag = node[exclusive];
    if (typeof flag !== "boolean") continue;
    delete node[exclusive];
    if (!flag || !(bound in node)) continue;
    node[exclusive] = node[bound];
    delete node[bound];
  }
  if ("type" in node) {
    const types = [...new Set([node.type].flat().map(typeNamed))];
    if (types.length === 0 || types.includes(undefined)) delete node.type;
    else node.type = types.length > 1 ? types : types[0];
  }
  // Draft 3 has `required: true` on a property. Later ones list its name in the object.
  const flagged = Object.entries(propertiesOf(node)).flatMap(([name, property]) =>
    isObject(property) && markedRequired.has(property) ? [name] : [],
  );
  if (node.required === true) markedRequired.add(node);
  const required = [...new Set([...requiredOf(node), ...flagged])];
  if (required.length > 0) node.required = required;
  else delete node.required;
  return node;
}
