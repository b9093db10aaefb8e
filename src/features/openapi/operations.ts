import type { OpenAPIV3 } from "openapi-types";
import { messageOf, UsageError } from "../../util/errors.ts";
import { clip, formatBytes, oneLine } from "../../util/text.ts";
import { isObject, type JsonObject } from "../../util/types.ts";
import { type Detail, encodeCatalog, type Heading } from "./catalog.ts";
import { type Document, follow, listOr, objectOr, readDocument, textOr } from "./document.ts";
import { readInputs, type Written } from "./inputs.ts";
import { MAX_SPEC_BYTES, type SpecSource } from "./source.ts";
import { swaggerServer } from "./swagger.ts";

const METHODS: `${OpenAPIV3.HttpMethods}`[] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];
const MAX_OPERATIONS = 20_000;
const MAX_SCHEMA_BYTES = 32 * 1024;
const MAX_DESCRIPTION_LENGTH = 1000;
const MAX_CATALOG_BYTES = 2 * MAX_SPEC_BYTES;

function serverOf({ root, isSwagger }: Document, { item, operation }: Written): string {
  if (isSwagger) return swaggerServer({ ...root, schemes: operation.schemes ?? root.schemes });
  const { url, variables } = objectOr([operation, item, root].flatMap(({ servers }) => listOr(servers).slice(0, 1))[0]);
  const fill = (whole: string, name: string): string => {
    const { default: value = whole } = objectOr(objectOr(variables)[name]);
    return textOr(value);
  };
  return textOr(url).replace(/\{([^{}]+)\}/g, fill) || "/";
}

function headingOf(document: Document, written: Written): Heading {
  const { method, path, operation } = written;
  const id =
    textOr(operation.operationId) || [method.toLowerCase(), ...(path.match(/[\p{L}\p{N}]+/gu) ?? [])].join("_");
  return { id, method, path, tags: listOr(operation.tags).map(textOr), server: serverOf(document, written) };
}

/** The summary leads, since search weighs the first line most. */
function describe({ method, path, operation }: Written): string {
  const summary = oneLine(textOr(operation.summary), 200);
  // Addresses of web pages cost many tokens, and the model cannot open them.
  const description = clip(textOr(operation.description), 4 * MAX_DESCRIPTION_LENGTH).replace(
    /\[([^[\]]+)\]\([^()\s]+\)/g,
    "$1",
  );
  const route = `${method} ${path}${operation.deprecated === true ? " (deprecated)" : ""}`;
  return clip(
    [...new Set([summary, description].filter(Boolean))].toSpliced(1, 0, route).join("\n"),
    MAX_DESCRIPTION_LENGTH,
  );
}

/** A `UsageError` concerns the whole spec; any other error, only the operation in hand. */
function flawOf(error: unknown): string {
  if (error instanceof UsageError) throw error;
  return oneLine(messageOf(error), 300);
}

function listOperations(document: Document): { written: Written[]; broken: Heading[] } {
  const written: Written[] = [];
  const broken: Heading[] = [];
  for (const [path, entry] of Object.entries(objectOr(document.root.paths))) {
    if (path.startsWith("x-")) continue;
    try {
      const item: JsonObject = follow(document, entry);
      for (const method of METHODS.filter((name) => isObject(item[name]))) {
        written.push({ method: method.toUpperCase(), path, item, operation: follow(document, item[method]) });
      }
    } catch (error) {
      broken.push({ id: path, method: "", path, tags: [], server: "", flaw: flawOf(error) });
    }
  }
  return { written, broken };
}

export async function buildCatalog(source: SpecSource): Promise<Buffer> {
  const document = await readDocument(source);
  const { written, broken } = listOperations(document);
  if (written.length > MAX_OPERATIONS) {
    throw new UsageError(`${source.name} has more than ${MAX_OPERATIONS} operations.`);
  }

  const maxSchemaBytes = Math.min(MAX_SCHEMA_BYTES, MAX_SPEC_BYTES / written.length);
  const headings: Heading[] = [];
  const details: string[] = [];
  let bytes = 0;
  for (const entry of written) {
    const heading = headingOf(document, entry);
    let line = "";
    try {
      const detail: Detail = { description: describe(entry), ...readInputs(document, entry, maxSchemaBytes) };
      line = JSON.stringify(detail);
    } catch (error) {
      heading.flaw = flawOf(error);
    }
    bytes += line.length + JSON.stringify(heading).length;
    if (bytes > MAX_CATALOG_BYTES) {
      throw new UsageError(`${source.name} expands to more than ${formatBytes(MAX_CATALOG_BYTES)}.`);
    }
    headings.push(heading);
    details.push(line);
  }
  const title = oneLine(textOr(objectOr(document.root.info).title), 80);
  const origin = { location: source.location, parts: document.parts };
  return encodeCatalog({ title, origin, headings: [...headings, ...broken] }, details);
}
