import { isObject, type JsonSchema } from "../../src/util/types.ts";

const UNIONS = ["anyOf", "oneOf", "allOf"];
const KEYWORDS_OF_TYPE: Record<string, readonly string[]> = {
  object: ["properties", "required", "additionalProperties"],
  array: ["items", "prefixItems"],
};

export function propertiesOf(schema: JsonSchema): JsonSchema {
  return isObject(schema.properties) ? schema.properties : {};
}

export function requiredOf(schema: JsonSchema): string[] {
  return Array.isArray(schema.required) ? schema.required.filter((name) => typeof name === "string") : [];
}

/** Says the same in the forms that every vendor reads. */
export function plainNode({ $schema: _dialect, ...node }: JsonSchema): JsonSchema {
  if ("const" in node) {
    node.enum = [node.const];
    delete node.const;
  }
  if (Array.isArray(node.items)) node.items = { anyOf: node.items };
  if ([node.type].flat().includes("array") && !isObject(node.items)) node.items = {};
  if (!Array.isArray(node.type)) return node;
  const { type: types, ...shared } = node;
  if (shared.anyOf) return shared;
  const anyOf = types.map((type: string) => {
    const variant: JsonSchema = { type };
    for (const keyword of KEYWORDS_OF_TYPE[type] ?? []) {
      if (keyword in shared) variant[keyword] = shared[keyword];
      delete shared[keyword];
    }
    return variant;
  });
  return { ...shared, anyOf };
}

function referent(ref: unknown, root: JsonSchema): JsonSchema | undefined {
  const [, group = "", name = ""] = /^#\/(\$defs|definitions)\/(.+)$/.exec(String(ref)) ?? [];
  const definitions = root[group];
  return isObject(definitions) && isObject(definitions[name]) ? definitions[name] : undefined;
}

/**
 * Makes the root one object with properties. A union becomes the properties of all its branches, which says less than
 * the original: calls are still checked against that.
 */
export function objectRoot(root: JsonSchema): JsonSchema {
  const variants = new Map<string, unknown[]>();
  const seen = new Map<JsonSchema, string[]>();
  /** Collects the properties of a branch, and returns those that it always requires. */
  const collect = (node: JsonSchema): string[] => {
    const known = seen.get(node);
    if (known) return known;
    seen.set(node, []);
    for (const [name, schema] of Object.entries(propertiesOf(node))) {
      const others = variants.get(name) ?? [];
      if (!others.some((other) => Bun.deepEquals(other, schema))) variants.set(name, [...others, schema]);
    }
    const branches = (list: unknown): string[][] => (Array.isArray(list) ? list.filter(isObject).map(collect) : []);
    const inAll = ([first = [], ...rest]: string[][]): string[] =>
      first.filter((name) => rest.every((names) => names.includes(name)));
    const required = new Set([
      ...requiredOf(node),
      ...branches([referent(node.$ref, root), node.allOf].flat()).flat(),
      ...inAll(branches(node.anyOf)),
      ...inAll(branches(node.oneOf)),
    ]);
    seen.set(node, [...required]);
    return [...required];
  };
  const required = collect(root).filter((name) => variants.has(name));
  const properties = [...variants].map(([name, anyOf]) => [name, anyOf.length > 1 ? { anyOf } : anyOf[0]]);
  const kept = Object.entries(root).filter(([key]) => ![...UNIONS, "$ref", "not", "enum", "required"].includes(key));
  return {
    ...Object.fromEntries(kept),
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}
