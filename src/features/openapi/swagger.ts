import type { JsonObject } from "../../util/types.ts";
import { listOr, textOr } from "./document.ts";

const COLLECTION_STYLES = new Map([
  ["ssv", "spaceDelimited"],
  ["tsv", "tabDelimited"],
  ["pipes", "pipeDelimited"],
]);

function styleOf({ collectionFormat }: JsonObject): JsonObject {
  return { style: COLLECTION_STYLES.get(textOr(collectionFormat)), explode: collectionFormat === "multi" };
}

function formBody(fields: JsonObject[], consumes: string[]): JsonObject {
  const byName = (value: (field: JsonObject) => JsonObject): JsonObject =>
    Object.fromEntries(fields.map((field) => [textOr(field.name), value(field)]));
  const required = fields.filter((field) => field.required === true).map((field) => textOr(field.name));
  const multipart = fields.some(({ type }) => type === "file") || consumes[0]?.startsWith("multipart/");
  const media = {
    schema: { type: "object", properties: byName((field) => field), required },
    encoding: byName(styleOf),
  };
  return {
    required: required.length > 0,
    content: { [multipart ? "multipart/form-data" : "application/x-www-form-urlencoded"]: media },
  };
}

/** A Swagger 2.0 operation's inputs as OpenAPI 3 would write them. There, a parameter is its own schema. */
export function upgradeInputs(
  written: JsonObject[],
  consumed: unknown,
): { parameters: JsonObject[]; requestBody?: JsonObject } {
  const consumes = listOr(consumed).map(textOr);
  const parameters = written
    .filter((parameter) => parameter.in !== "body" && parameter.in !== "formData")
    .map((parameter) => ({ ...parameter, ...styleOf(parameter), schema: parameter }));
  const body = written.find((parameter) => parameter.in === "body");
  if (body) {
    const mediaTypes = consumes.length > 0 ? consumes : ["application/json"];
    return {
      parameters,
      requestBody: { ...body, content: Object.fromEntries(mediaTypes.map((type) => [type, body])) },
    };
  }
  const fields = written.filter((parameter) => parameter.in === "formData");
  return { parameters, requestBody: fields.length > 0 ? formBody(fields, consumes) : undefined };
}

/** Without a host it is relative, and so means the host that served the spec. */
export function swaggerServer({ host, basePath, schemes }: JsonObject): string {
  const offered = listOr(schemes);
  const scheme = offered.includes("http") && !offered.includes("https") ? "http" : "https";
  return `${textOr(host) && `${scheme}://${textOr(host)}`}${textOr(basePath) || "/"}`;
}
