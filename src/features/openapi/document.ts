import SwaggerParser from "@apidevtools/swagger-parser";
import type { OpenAPI } from "openapi-types";
import { messageOf, UsageError } from "../../util/errors.ts";
import { MAX_SETTINGS_BYTES, userText } from "../../util/files.ts";
import { jsonNestsWithin, MAX_NESTING, TOO_DEEP } from "../../util/nesting.ts";
import { asSentence, oneLine } from "../../util/text.ts";
import { isObject, type JsonObject } from "../../util/types.ts";
import { parseYaml } from "../../util/yaml.ts";
import { digestOf, MAX_SPEC_BYTES, type SpecSource } from "./source.ts";

const MAX_FILES = 4096;
const MAX_REF_CHAIN = 32;
/** GitHub's API takes under one in a hundred of these. */
const MAX_STEPS = 20_000_000;

export interface Document {
  root: JsonObject;
  /** Swagger 2.0, as opposed to OpenAPI 3. */
  isSwagger: boolean;
  /** The digest of each other file, by URL. */
  parts: Record<string, string>;
  /** What a `$ref` points to, always as the same object. Throws if it leads nowhere. */
  target(ref: string): unknown;
  /** Counts work that references can multiply, and refuses the spec when there is too much. */
  spend(steps: number): void;
}

export function objectOr(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function listOr(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function textOr(value: unknown): string {
  return typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
}

/** Follows references to an object. What is written beside a `$ref` wins. */
export function follow(document: Document, value: unknown): JsonObject {
  let node = objectOr(value);
  for (let steps = 0; typeof node.$ref === "string"; steps++) {
    const { $ref, ...beside } = node;
    if (steps === MAX_REF_CHAIN) throw new Error(`$ref ${$ref} leads in a circle`);
    node = { ...objectOr(document.target($ref)), ...beside };
    document.spend(Object.keys(node).length);
  }
  return node;
}

function parse(bytes: Buffer, name: string): unknown {
  const text = userText(bytes, name);
  if (!/^\s*\{\s*"/.test(text)) return parseYaml(text, name, { lenient: true });
  if (!jsonNestsWithin(text, MAX_NESTING)) throw new UsageError(`${name}: ${TOO_DEEP}.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The YAML parser is far slower, but says where the syntax error is.
    if (bytes.length <= MAX_SETTINGS_BYTES) return parseYaml(text, name);
    throw new UsageError(`${name}: ${asSentence(messageOf(error))}`, { cause: error });
  }
}

/**
 * With a `base`, makes references absolute, so that they can be followed with no memory of the file that they stood in.
 * One that is no URL would stop the parser, and becomes the name of a missing file.
 */
function settleRefs<T>(content: T, base?: string): T {
  const nodes = new Set<unknown>([content]);
  for (const node of nodes) {
    if (typeof node !== "object" || node === null) continue;
    if ("$ref" in node && typeof node.$ref === "string") {
      const ref =
        node.$ref.startsWith("#") || URL.canParse(node.$ref, "file:///") ? node.$ref : encodeURIComponent(node.$ref);
      node.$ref = base ? (URL.parse(ref, base)?.href ?? ref) : ref;
    }
    for (const child of Object.values(node)) if (typeof child === "object") nodes.add(child);
  }
  return content;
}

/** The version in the one spelling that the parser takes; real specs also have `2`, `3.0` and `3.1.3`. */
function versionOf(root: JsonObject, name: string): { swagger: string } | { openapi: string } {
  const version = textOr(root.openapi ?? root.swagger);
  if (!version) throw new UsageError(`${name} is not an OpenAPI spec: it has no "openapi" or "swagger" field.`);
  if (/^2(\.0)?$/.test(version)) return { swagger: "2.0" };
  if (/^3($|\.[01]\b)/.test(version)) return { openapi: version.startsWith("3.1") ? "3.1.0" : "3.0.0" };
  throw new UsageError(`${name} is version ${oneLine(version, 20)}; phi reads Swagger 2.0 and OpenAPI 3.0 and 3.1.`);
}

export async function readDocument(source: SpecSource): Promise<Document> {
  // A closing `---` makes YAML a list of two documents, the second empty.
  const documents = [await parse(source.bytes, source.name)].flat().filter((entry) => entry !== null);
  const written = objectOr(documents.length === 1 && documents[0]);
  const version = versionOf(written, source.name);
  const paths = Object.fromEntries(Object.entries(objectOr(written.paths)).filter(([, item]) => isObject(item)));
  // No tool uses examples, which can be a fifth of all that would be searched for references.
  const components = { ...objectOr(written.components), examples: undefined };
  const root = { ...written, ...version, paths, components, info: { title: objectOr(written.info).title } };

  const parts: Record<string, string> = {};
  const contents = new Map<string, unknown>();
  // A file that cannot be used is replaced by the reason, so that only the operations which need it are lost.
  async function read({ url }: { url: string }): Promise<Buffer | string> {
    const part = await source.part(url);
    parts[url] = digestOf(part);
    try {
      if (typeof part === "string") throw new Error(part);
      contents.set(url, settleRefs(await parse(part, url), url));
      return part;
    } catch (error) {
      contents.set(url, { $problem: messageOf(error).replace(/\.$/, "") });
      return "";
    }
  }

  const refs = await SwaggerParser.resolve(source.location, settleRefs(root) as OpenAPI.Document, {
    resolve: { file: false, http: false, confined: { order: 1, canRead: true, read } },
    parse: {
      json: false,
      yaml: false,
      text: false,
      binary: false,
      parsed: {
        order: 1,
        canParse: true,
        allowEmpty: true,
        parse: ({ url }: { url: string }) => contents.get(url) ?? {},
      },
    },
    maxExternalDocuments: MAX_FILES,
    maxExternalBytes: MAX_SPEC_BYTES,
  }).catch((error: unknown) => {
    throw new UsageError(`${source.name}: ${oneLine(messageOf(error), 200)}`, { cause: error });
  });

  function lookUp(ref: string): unknown {
    const file = contents.get(URL.parse(ref, source.location)?.href.replace(/#.*/, "") ?? "");
    const target: unknown = refs.exists(ref) ? refs.get(ref) : undefined;
    const problem = textOr(objectOr(target ?? file).$problem);
    if (problem) throw new Error(`$ref ${ref}: ${problem}`);
    if (target === undefined) throw new Error(`$ref ${ref} points to nothing`);
    return target;
  }

  const targets = new Map<string, unknown>();
  let spent = 0;
  return {
    root,
    parts,
    isSwagger: "swagger" in version,
    target: (ref) => targets.getOrInsertComputed(ref, lookUp),
    spend(steps: number): void {
      spent += steps;
      if (spent > MAX_STEPS) {
        throw new UsageError(`${source.name} has references that multiply beyond what phi expands.`);
      }
    },
  };
}
