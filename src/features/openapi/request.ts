import { isObject, type JsonObject } from "../../util/types.ts";
import { type Body, type Field, JSON_PATCH, type Operation, type Parameter } from "./catalog.ts";
import type { Outgoing } from "./send.ts";
import { type Pair, toPairs, toText } from "./styles.ts";

const verbatim = (text: string): string => text;

function percentEncode(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}

function queryString(pairs: Pair[]): string {
  return pairs.map((pair) => pair.join("=")).join("&");
}

/** An empty value or a dot segment would turn the call into one on another resource, such as the whole collection. */
function pathValue(value: unknown, parameter: Parameter): string {
  const text = toText(value ?? "", parameter, percentEncode);
  const isDots = (segment: string): boolean => segment === "." || segment === "..";
  if (text === "" || text.split(/%2F|%5C/).some(isDots)) {
    throw new Error(`${parameter.key} is part of the path, so it cannot be empty, "." or "..".`);
  }
  return text;
}

function fieldsOf(value: unknown, { key, fields }: Body): [Field, unknown][] {
  if (!isObject(value)) throw new Error(`${key} must be an object of form fields.`);
  return Object.entries(value)
    .filter(([, member]) => member !== null)
    .map(([name, member]) => [
      fields.find((field) => field.name === name) ?? { name, style: "field", explode: true },
      member,
    ]);
}

function encodeBody(value: unknown, body: Body): string | FormData {
  switch (body.kind) {
    case "json":
      return JSON.stringify(value);
    case "text":
      return toText(value, { name: body.key, style: "simple", explode: false }, verbatim);
    case "form":
      return queryString(fieldsOf(value, body).flatMap(([field, member]) => toPairs(member, field, percentEncode)));
    case "multipart": {
      const form = new FormData();
      for (const [field, member] of fieldsOf(value, body)) {
        for (const [name, text] of toPairs(member, field, verbatim)) {
          form.append(name, field.fileType ? new File([text], name, { type: field.fileType }) : text);
        }
      }
      return form;
    }
  }
}

function mediaTypeOf({ key, mediaType, patches }: Body, args: JsonObject): string {
  if (!patches) return mediaType;
  const chosen = args[patches.key];
  if (typeof chosen === "string") return chosen;
  return patches.types.find((type) => (type === JSON_PATCH) === Array.isArray(args[key])) ?? mediaType;
}

/** The request for checked arguments, before the user's own headers and credentials are added. */
export function buildRequest(operation: Operation, base: URL, args: JsonObject): Outgoing {
  const { parameters, body } = operation.detail();
  const valueOf = (key: string): unknown => (Object.hasOwn(args, key) ? args[key] : undefined);
  const given = (place: Parameter["in"]): Parameter[] =>
    parameters.filter((parameter) => parameter.in === place && valueOf(parameter.key) != null);

  // Some specs tell operations on one path apart by a fixed query or a fragment.
  const [template = "", fixedQuery] = operation.path
    .replace(/#.*/, "")
    .replace(/\{([^{}]+)\}/g, (whole, name) => {
      const parameter = parameters.find((entry) => entry.in === "path" && entry.name === name);
      return parameter ? pathValue(valueOf(parameter.key), parameter) : whole;
    })
    .split("?");
  const query = queryString(given("query").flatMap((entry) => toPairs(valueOf(entry.key), entry, percentEncode)));
  const url = new URL(base);
  url.pathname = `${base.pathname.replace(/\/+$/, "")}/${template.replace(/^\//, "")}`;
  url.search = [base.search.slice(1), fixedQuery, query].filter(Boolean).join("&");

  const headers = Object.fromEntries(
    given("header").map((entry) => [entry.name, toText(valueOf(entry.key), entry, verbatim)]),
  );
  const request = { method: operation.method, url, headers };
  if (!body || valueOf(body.key) === undefined) return request;
  // `fetch` names a multipart body's type itself, with the boundary.
  if (body.kind !== "multipart") headers["content-type"] = mediaTypeOf(body, args);
  return { ...request, body: encodeBody(valueOf(body.key), body) };
}
