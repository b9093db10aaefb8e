import type { JsonObject } from "../../util/types.ts";
import { type Body, type Detail, type Encoding, type Field, JSON_PATCH, type Parameter } from "./catalog.ts";
import { type Document, follow, listOr, objectOr, textOr } from "./document.ts";
import { flatten } from "./flatten.ts";
import { toJsonSchema } from "./schema.ts";
import { STYLES } from "./styles.ts";
import { upgradeInputs } from "./swagger.ts";

const MAX_PARAMETERS = 1024;
/** These say how the request is carried, which is not for a model to choose. */
const TRANSPORT_HEADER = /^(accept|authorization|connection|content-(length|type)|cookie|host|transfer-encoding)$/i;
/** In order of preference. Any other media type is sent as the text that the model writes. */
const BODY_KINDS = [
  ["json", /^(application\/([\w.-]+\+)?json|text\/json|\*\/\*|application\/\*(\+json)?)\s*(;|$)/i],
  ["form", /^application\/x-www-form-urlencoded/i],
  ["multipart", /^multipart\/form-data/i],
  ["text", /^/],
] as const;
/** In order of preference: a strategic merge, unlike a plain one, does not replace whole lists. JSON is YAML too. */
const PATCH_TYPES = [
  "application/strategic-merge-patch+json",
  "application/merge-patch+json",
  JSON_PATCH,
  "application/apply-patch+yaml",
];

export interface Written {
  method: string;
  path: string;
  item: JsonObject;
  operation: JsonObject;
}

interface Argument {
  key: string;
  required: boolean;
  schema: JsonObject;
}

function argument(key: string, holder: JsonObject, schema: unknown): Argument {
  const description = textOr(holder.description);
  const required = holder.required === true || holder.in === "path";
  // An argument is wanted even if it borrows the schema of a read-only property.
  return { key, required, schema: { ...objectOr(schema), readOnly: false, ...(description && { description }) } };
}

function encodingOf(written: JsonObject, usual: string): Encoding {
  const style = textOr(written.style) || usual;
  if (!STYLES.has(style)) throw new Error(`"${style}" is not a parameter style`);
  return { style, explode: typeof written.explode === "boolean" ? written.explode : style === "form" };
}

/** The operation's own parameters replace those of its path. One that the path uses is added if nobody declared it. */
function declaredParameters(document: Document, { path, item, operation }: Written): JsonObject[] {
  const inPath = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => name);
  const implied = inPath.map((name) => ({ name, in: "path", type: "string", schema: { type: "string" } }));
  const written = [...implied, ...listOr(item.parameters), ...listOr(operation.parameters)];
  if (written.length > MAX_PARAMETERS) throw new Error(`it has more than ${MAX_PARAMETERS} parameters`);
  const parameters = new Map<string, JsonObject>();
  for (const parameter of written.map((entry) => follow(document, entry))) {
    const [place, name] = [textOr(parameter.in), textOr(parameter.name)];
    if (!place || !name) throw new Error('a parameter has no "name" or no "in"');
    const unused = place === "cookie" || (place === "path" && !inPath.includes(name));
    if (unused || (place === "header" && TRANSPORT_HEADER.test(name))) continue;
    parameters.set(`${place} ${place === "header" ? name.toLowerCase() : name}`, parameter);
  }
  return [...parameters.values()];
}

function readParameter(written: JsonObject, claim: (name: string, spare: string) => string): [Parameter, Argument] {
  const [place, name] = [textOr(written.in), textOr(written.name)];
  if (place !== "path" && place !== "query" && place !== "header") {
    throw new Error(`parameter ${name} is in "${place}"`);
  }
  const [mediaType = "", media] = Object.entries(objectOr(written.content))[0] ?? [];
  const encoding = encodingOf(written, mediaType.includes("json") ? "json" : place === "query" ? "form" : "simple");
  const key = claim(name, `${place}_${name}`);
  return [{ in: place, name, key, ...encoding }, argument(key, written, written.schema ?? objectOr(media).schema)];
}

function readFields(document: Document, media: JsonObject): Field[] {
  const isBinary = (schema: unknown): boolean => {
    const { type, format, contentMediaType } = flatten(document, schema).keywords;
    return type === "file" || format === "binary" || contentMediaType !== undefined;
  };
  return [...flatten(document, media.schema).properties].map(([name, [schema]]) => {
    const written = objectOr(objectOr(media.encoding)[name]);
    const [named = ""] = textOr(written.contentType).split(",");
    const isFile = isBinary(schema) || isBinary(flatten(document, schema).keywords.items);
    const fileType = named && !named.includes("*") ? named : "application/octet-stream";
    const styled = written.style !== undefined || written.explode !== undefined;
    const usual = styled ? "form" : named.includes("json") ? "json" : "field";
    return { name, ...encodingOf(written, usual), ...(isFile && { fileType }) };
  });
}

/** Kubernetes describes one object for all its kinds of patch, though a JSON Patch is a list and each means another thing. */
function readPatch(
  method: string,
  written: JsonObject,
  [key, typeKey]: [string, string],
): [Body, ...Argument[]] | undefined {
  const offered = Object.keys(objectOr(written.content));
  const types = PATCH_TYPES.filter((type) => offered.includes(type));
  if (types.length < 2 || !types[0] || method !== "PATCH") return undefined;
  const description = `How the body is applied. By default the first that fits it; ${JSON_PATCH} takes a list.`;
  return [
    { key, kind: "json", mediaType: types[0], fields: [], patches: { key: typeKey, types } },
    argument(key, written, { type: ["object", "array"] }),
    argument(typeKey, { description }, { type: "string", enum: types }),
  ];
}

function readBody(document: Document, written: JsonObject, key: string): [Body, Argument] | undefined {
  const content = objectOr(written.content);
  for (const [kind, pattern] of BODY_KINDS) {
    // ASP.NET lists the type of a JSON Patch first, for bodies that are none.
    const named = ["application/json", ...Object.keys(content)].find((type) => type in content && pattern.test(type));
    if (named === undefined) continue;
    const media = objectOr(content[named]);
    const mediaType = !named.includes("*") ? named : kind === "json" ? "application/json" : "text/plain";
    const fields = kind === "form" || kind === "multipart" ? readFields(document, media) : [];
    const schema = kind === "text" ? { type: "string", description: `The body, as ${mediaType}` } : media.schema;
    return [{ key, kind, mediaType, fields }, argument(key, written, schema)];
  }
  return undefined;
}

/** The tool's schema, and where in the request each of its arguments goes. */
export function readInputs(document: Document, written: Written, maxSchemaBytes: number): Omit<Detail, "description"> {
  const { method, operation } = written;
  const declared = declaredParameters(document, written);
  const inputs = document.isSwagger
    ? upgradeInputs(declared, operation.consumes ?? document.root.consumes)
    : { parameters: declared, requestBody: operation.requestBody };

  const taken = new Set<string>();
  const claim = (name: string, spare: string): string => {
    const key = taken.has(name) ? claim(spare, `_${spare}`) : name;
    taken.add(key);
    return key;
  };
  const parameters = inputs.parameters.map((parameter) => readParameter(parameter, claim));
  const requestBody = follow(document, inputs.requestBody);
  const takesBody = !["GET", "HEAD", "OPTIONS", "TRACE"].includes(method);
  if (!takesBody && requestBody.required === true) throw new Error(`it needs a body, which a ${method} cannot have`);
  const key = claim("body", "_request_body");
  const [body, ...bodyArguments] =
    (takesBody &&
      (readPatch(method, requestBody, [key, claim("content_type", "_content_type")]) ??
        readBody(document, requestBody, key))) ||
    [];

  const all = [...parameters.map(([, entry]) => entry), ...bodyArguments];
  const schema = {
    type: "object",
    properties: Object.fromEntries(all.map(({ key, schema }) => [key, schema])),
    required: all.filter(({ required }) => required).map(({ key }) => key),
    // A misplaced argument would otherwise be dropped in silence.
    additionalProperties: false,
  };
  return {
    schema: toJsonSchema(document, schema, maxSchemaBytes),
    parameters: parameters.map(([parameter]) => parameter),
    body,
  };
}
