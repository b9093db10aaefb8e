import * as z from "zod";
import { count, duration, header, httpUrl, scalar, text } from "../../settings/schemas.ts";
import { EVERYWHERE, list, oneOrMany, option, section, settingGroup } from "../../settings/setting.ts";
import { isRemote, type OpenApiAuth, type OpenApiFilter } from "./options.ts";

/** One entry of the config's `apis`. */
export type ApiSettings = z.output<ReturnType<typeof apis>>[string];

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

// No return type: `ApiSettings` is inferred from the schema.
function apis() {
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
export const OPENAPI_SETTINGS = settingGroup("Tools", EVERYWHERE, {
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
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof OPENAPI_SETTINGS> {}
}
