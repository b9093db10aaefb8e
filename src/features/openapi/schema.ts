import { isObject, type JsonObject, type JsonSchema } from "../../util/types.ts";
import { type Document, listOr, objectOr } from "./document.ts";
import { type Flat, flatten } from "./flatten.ts";
import { isNullable, isPattern, plainKeywords, typeKeyword } from "./keywords.ts";

/** Levels of nesting to try in turn, until the schema fits. The last leaves only the arguments' types. */
const DEPTHS = [12, 6, 4, 3, 2, 1];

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
    if (required.size > 0) schema.required = [...required];
    for (const name of required) this.#spend(name.length + 3);

    const patterns = Object.entries(objectOr(keywords.patternProperties));
    if (!patterns.every(([pattern]) => isPattern(pattern))) return schema;
    if (patterns.length > 0) {
      schema.patternProperties = Object.fromEntries(patterns.map(([key, value]) => [key, this.convert(value, depth)]));
    }
    const { additionalProperties: others } = keywords;
    if (others !== undefined) {
      schema.additionalProperties = isObject(others) ? this.convert(others, depth) : others !== false;
    }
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
