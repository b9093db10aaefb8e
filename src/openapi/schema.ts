import { isObject, type JsonObject, type JsonSchema } from "../core/types.ts";
import { type Document, listOr, objectOr } from "./document.ts";
import { isNullable, isPattern, plainKeywords, typeKeyword } from "./keywords.ts";

/** Levels of nesting to try in turn, until the schema fits. The last leaves only the arguments' types. */
const DEPTHS = [12, 6, 4, 3, 2, 1];
const MAX_PARTS = 256;

interface Flat {
  /** The object that stands for the schema when looking for cycles. */
  identity: unknown;
  keywords: JsonObject;
  properties: Map<string, unknown[]>;
  required: Set<unknown>;
  /** Each `oneOf` or `anyOf`, with the schema that has it. */
  choices: { owner: JsonObject; options: unknown[] }[];
}

/**
 * Joins a schema with all that it takes in through `$ref` and `allOf`, which models read badly. Where two parts set the
 * same keyword the outer one wins; that can only loosen the check, and the API has the last word anyway.
 */
export function flatten(document: Document, written: unknown): Flat {
  const flat: Flat = { identity: written, keywords: {}, properties: new Map(), required: new Set(), choices: [] };
  const parts = new Set([written]);
  for (const part of parts) {
    if (!isObject(part)) continue;
    if (parts.size > MAX_PARTS) throw new Error(`a schema is made of more than ${MAX_PARTS} parts`);
    flat.keywords = { ...part, ...flat.keywords };
    if (typeof part.$ref === "string") {
      const target = document.target(part.$ref);
      if (flat.identity === part) flat.identity = target;
      parts.add(target);
    }
    for (const member of listOr(part.allOf)) parts.add(member);
    for (const name of listOr(part.required)) flat.required.add(name);
    for (const [name, property] of Object.entries(objectOr(part.properties))) {
      flat.properties.getOrInsert(name, []).push(property);
    }
    for (const options of [listOr(part.oneOf), listOr(part.anyOf)]) {
      if (options.length > 0) flat.choices.push({ owner: part, options });
    }
  }
  return flat;
}

class TooLarge extends Error {}

/** One attempt at inlining. Whatever it cuts or drops makes the schema accept more, never less. */
class Inliner {
  readonly #document: Document;
  readonly #ancestors = new Set<unknown>();
  #bytesLeft: number;

  constructor(document: Document, maxBytes: number) {
    this.#document = document;
    this.#bytesLeft = maxBytes;
  }

  convert(written: unknown, depth: number): JsonSchema {
    return this.#convertFlat(flatten(this.#document, written), depth);
  }

  #spend(bytes: number): void {
    this.#bytesLeft -= bytes;
    if (this.#bytesLeft < 0) throw new TooLarge();
  }

  #convertFlat(flat: Flat, depth: number): JsonSchema {
    const cyclic = this.#ancestors.has(flat.identity);
    const plain = cyclic ? {} : depth === 0 ? typeKeyword(flat.keywords) : plainKeywords(flat.keywords);
    this.#spend(JSON.stringify(plain).length);
    if (cyclic || depth === 0) return plain;

    this.#ancestors.add(flat.identity);
    const schema = {
      ...plain,
      ...this.#members(flat, depth - 1),
      ...this.#items(flat, depth - 1),
      ...this.#choices(flat, depth - 1),
    };
    this.#ancestors.delete(flat.identity);
    return schema;
  }

  #members({ keywords, properties: written, required: wanted }: Flat, depth: number): JsonSchema {
    const schema: JsonSchema = {};
    const required = new Set(wanted);
    const properties = [...written].flatMap(([name, parts]) => {
      const flat = flatten(this.#document, parts.length === 1 ? parts[0] : { allOf: parts });
      this.#spend(name.length + 4);
      // The server sets a read-only property, so a request neither needs nor has it.
      if (flat.keywords.readOnly !== true) return [[name, this.#convertFlat(flat, depth)] as const];
      required.delete(name);
      return [];
    });
    if (written.size > 0 || keywords.properties) schema.properties = Object.fromEntries(properties);
    if (required.size > 0) schema.required = [...required].filter((name) => typeof name === "string");

    const patterns = Object.entries(objectOr(keywords.patternProperties));
    if (!patterns.every(([pattern]) => isPattern(pattern))) return schema;
    if (patterns.length > 0) {
      schema.patternProperties = Object.fromEntries(patterns.map(([key, value]) => [key, this.convert(value, depth)]));
    }
    const { additionalProperties: others } = keywords;
    if (others !== undefined)
      schema.additionalProperties = isObject(others) ? this.convert(others, depth) : others !== false;
    return schema;
  }

  #items({ keywords: { items, prefixItems } }: Flat, depth: number): JsonSchema {
    const tuple = listOr(prefixItems ?? items);
    return {
      ...(tuple.length > 0 && { prefixItems: tuple.map((item) => this.convert(item, depth)) }),
      ...(isObject(items) && { items: this.convert(items, depth) }),
    };
  }

  /** `oneOf` becomes `anyOf`: real options overlap, and one that was cut matches everything. */
  #choices({ identity, keywords, choices }: Flat, depth: number): JsonSchema {
    const lists = choices
      // A subtype takes in its parent, whose options are the subtypes again.
      .filter(({ owner }) => owner === identity || !this.#ancestors.has(owner))
      .map(({ options }) => ({
        anyOf: [
          ...options.map((option) => this.convert(option, depth)),
          ...(isNullable(keywords) ? [{ type: "null" }] : []),
        ],
      }));
    return lists.length > 1 ? { allOf: lists } : (lists[0] ?? {});
  }
}

/** A finite JSON Schema with no references, as deep as fits in about `maxBytes`. */
export function toJsonSchema(document: Document, written: JsonObject, maxBytes: number): JsonSchema {
  for (const depth of DEPTHS) {
    try {
      return new Inliner(document, maxBytes).convert(written, depth);
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    }
  }
  throw new Error("its arguments are too many to describe");
}
