import * as z from "zod";
import { isRemote, type OpenApiAuth, type OpenApiFilter } from "../../openapi/options.ts";
import { count, duration, header, httpUrl, scalar, text } from "./schemas.ts";
import { list, option, section } from "./setting.ts";

/** One entry of the config's `apis`. */
export interface ApiSettings {
  spec: string;
  baseUrl?: string;
  auth?: OpenApiAuth;
  headers?: Record<string, string>;
  filter?: readonly OpenApiFilter[];
  allowRefs?: string[];
  timeout?: number;
  maxResponseBytes?: number;
}

const FILTER_KEYS = new Map<string, keyof OpenApiFilter>([
  ["id", "operations"],
  ["tag", "tags"],
  ["path", "pathPrefixes"],
]);

function filter(): z.ZodType<OpenApiFilter> {
  return scalar("id:A,B or tag:A,B or path:/PREFIX", (given) => {
    const [, kind = "", rest = ""] = /^\s*(\w+?)s?\s*[:=](.*)$/.exec(given) ?? [];
    const key = FILTER_KEYS.get(kind.toLowerCase());
    const entries = rest
      .split(",")
      .map((entry) => entry.trim())
      .filter(Boolean);
    return key && entries.length > 0 ? { [key]: entries } : undefined;
  });
}

function auth(): z.ZodType<OpenApiAuth> {
  return z.union(
    [
      z.strictObject({ type: z.literal("bearer"), token: text() }),
      z.strictObject({ type: z.literal("basic"), username: text(), password: z.string().default("") }),
      z.strictObject({ type: z.literal("apiKey"), header: text(), value: text() }),
      z.strictObject({ type: z.literal("apiKey"), query: text(), value: text() }),
    ],
    "expected type: bearer with a token, basic with a username and password, or apiKey with a value and a header or query",
  );
}

function apis(): z.ZodType<Record<string, ApiSettings>> {
  const oneOrMany = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
    z.preprocess((given): unknown[] => [given].flat(), z.array(item));
  const api = z.strictObject({
    spec: text(),
    baseUrl: httpUrl().optional(),
    auth: auth().optional(),
    headers: z.record(z.string(), text()).optional(),
    filter: oneOrMany(filter()).optional(),
    allowRefs: oneOrMany(text()).optional(),
    timeout: duration().optional(),
    maxResponseBytes: count().optional(),
  });
  return z.record(z.string(), api);
}

type Absolute = (path: string) => string;

function resolvePlace(place: string, absolute: Absolute): string {
  return isRemote(place) ? place : absolute(place);
}

function resolveApis(given: Record<string, ApiSettings>, absolute: Absolute): Record<string, ApiSettings> {
  const entries = Object.entries(given).map(([name, api]): [string, ApiSettings] => [
    name,
    {
      ...api,
      spec: resolvePlace(api.spec, absolute),
      allowRefs: api.allowRefs?.map((place) => resolvePlace(place, absolute)),
    },
  ]);
  return Object.fromEntries(entries);
}

/** The flags have no config keys: merged layer by layer, one API's token could end up with another's base URL. */
export const OPENAPI_SETTINGS = {
  openapi: option(text, {
    value: "FILE|URL",
    help: "Offer the operations of this OpenAPI spec as tools",
    resolvePaths: resolvePlace,
    config: false,
    ifRepeated: "List several APIs under apis in the config",
  }),
  openapiBaseUrl: option(httpUrl, {
    value: "URL",
    help: "Where that API is, in place of the spec's servers",
    config: false,
  }),
  openapiHeaders: list(header, {
    flag: "openapi-header",
    value: "'NAME: VALUE'",
    help: "Send this header to that API",
    config: false,
  }),
  openapiFilters: list(filter, {
    flag: "openapi-filter",
    value: "FILTER",
    help: "Offer only the operations with id:A,B or tag:A,B or path:/PREFIX",
    config: false,
  }),
  apis: section(apis, { help: "OpenAPI specs to offer as tools, by name", resolvePaths: resolveApis }),
};
