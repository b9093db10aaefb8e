import { isObject, type JsonObject } from "../../util/types.ts";
import { type Document, listOr, objectOr } from "./document.ts";

const MAX_PARTS = 256;

export interface Flat {
  /** The object that stands for the schema when looking for cycles. */
  identity: unknown;
  keywords: JsonObject;
  properties: Map<string, unknown[]>;
  required: Set<string>;
  /** Each `oneOf` or `anyOf`, with the schema that has it. */
  choices: { owner: JsonObject; options: unknown[] }[];
}

const joined = new WeakMap<JsonObject, Flat>();

/**
 * Joins a schema with all that it takes in through `$ref` and `allOf`, which models read badly. Where two parts set the
 * same keyword the outer one wins; that can only loosen the check, and the API has the last word anyway.
 */
function join(document: Document, written: unknown): Flat {
  const flat: Flat = { identity: written, keywords: {}, properties: new Map(), required: new Set(), choices: [] };
  const parts = new Set([written]);
  for (const part of parts) {
    if (!isObject(part)) continue;
    if (parts.size > MAX_PARTS) throw new Error(`a schema is made of more than ${MAX_PARTS} parts`);
    document.spend(Object.keys(part).length + Object.keys(flat.keywords).length + listOr(part.required).length);
    flat.keywords = { ...part, ...flat.keywords };
    if (typeof part.$ref === "string") {
      const target = document.target(part.$ref);
      if (flat.identity === part) flat.identity = target;
      parts.add(target);
    }
    for (const member of listOr(part.allOf)) parts.add(member);
    for (const name of listOr(part.required)) if (typeof name === "string") flat.required.add(name);
    for (const [name, property] of Object.entries(objectOr(part.properties))) {
      document.spend(1);
      flat.properties.getOrInsert(name, []).push(property);
    }
    for (const options of [listOr(part.oneOf), listOr(part.anyOf)]) {
      if (options.length > 0) flat.choices.push({ owner: part, options });
    }
  }
  return flat;
}

export function flatten(document: Document, written: unknown): Flat {
  const node = objectOr(written);
  const isBareRef = typeof node.$ref === "string" && Object.keys(node).length === 1;
  const schema = isBareRef ? objectOr(document.target(String(node.$ref))) : node;
  return joined.getOrInsertComputed(schema, () => join(document, schema));
}
