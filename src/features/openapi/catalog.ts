import { once } from "../../util/async.ts";
import { decodeText } from "../../util/text.ts";
import type { JsonSchema } from "../../util/types.ts";

export const JSON_PATCH = "application/json-patch+json";

/** How one named value is written into a request. */
export interface Encoding {
  /** A key of `STYLES`. */
  style: string;
  explode: boolean;
}

export interface Parameter extends Encoding {
  in: "path" | "query" | "header";
  name: string;
  /** Its name among the tool's arguments. */
  key: string;
}

export interface Field extends Encoding {
  name: string;
  /** Makes the field a file in a multipart body. */
  fileType?: string;
}

export interface Body {
  key: string;
  kind: "json" | "form" | "multipart" | "text";
  mediaType: string;
  fields: Field[];
  /** Where there are several kinds of patch: the argument that chooses one, and their media types. */
  patches?: { key: string; types: string[] };
}

/** What every start needs to know of an operation. */
export interface Heading {
  id: string;
  /** Upper case. */
  method: string;
  path: string;
  tags: string[];
  /** With its variables filled in; it may be relative. */
  server: string;
  /** Why the operation cannot be a tool. */
  flaw?: string;
}

/** What is needed only once an operation is searched, offered or called. */
export interface Detail {
  description: string;
  schema: JsonSchema;
  parameters: Parameter[];
  body?: Body;
}

export interface Operation extends Heading {
  detail(): Detail;
}

export interface Contents {
  title: string;
  headings: Heading[];
  /** Where the spec was, and the digest of each other file that it refers to. */
  origin: { location: string; parts: Record<string, string> };
}

/** A spec boiled down to what tools need, with the differences between versions gone. */
export interface Catalog extends Omit<Contents, "headings"> {
  operations: Operation[];
}

/** One line of contents, then one for each operation's detail, so that a start need parse only the first. */
export function encodeCatalog(contents: Contents, detailLines: readonly string[]): Buffer {
  return Buffer.from(`${JSON.stringify(contents)}\n${detailLines.join("\n")}\n`);
}

export function decodeCatalog(bytes: Buffer): Catalog {
  let start = 0;
  const nextLine = <T>(): (() => T) => {
    const [from, to] = [start, bytes.indexOf(0x0a, start)];
    start = to + 1;
    return once(() => JSON.parse(decodeText(bytes.subarray(from, to))) as T);
  };
  const { headings, ...rest } = nextLine<Contents>()();
  return { ...rest, operations: headings.map((heading) => Object.assign(heading, { detail: nextLine<Detail>() })) };
}
