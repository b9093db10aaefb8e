import { join } from "node:path";
import type { Tool } from "../../core/tool.ts";
import { once } from "../../util/async.ts";
import { UsageError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { oneLine, printable } from "../../util/text.ts";
import { safeToolNames } from "../../util/tool-names.ts";
import { isObject, type JsonObject, type JsonSchema } from "../../util/types.ts";
import { loadCatalog } from "./cache.ts";
import { callApi } from "./call.ts";
import type { Detail, Parameter } from "./catalog.ts";
import { type Credentials, credentialsOf } from "./credentials.ts";
import { applyFilter, type Named } from "./filter.ts";
import { DEFAULT_TIMEOUT_MS, isRemote, type OpenApiOptions } from "./options.ts";
import { buildRequest } from "./request.ts";
import { openSource } from "./source.ts";

export interface Api {
  title: string;
  tools: Tool[];
  /** The tools mask these in their own results. A job masks them everywhere. */
  secrets: string[];
}

interface Connection {
  base: URL;
  credentials: Credentials;
  options: OpenApiOptions;
}

function namedUrl(text: string, what: string): URL {
  const url = isRemote(text) && URL.parse(text);
  if (!url) throw new UsageError(`The ${what} must be a whole URL that starts with http:// or https://.`);
  if (url.username || url.password) {
    throw new UsageError(`The ${what} holds a user name or password. Use basic auth instead.`);
  }
  return url;
}

/** The URL that a spec's server stands for, or why it cannot be used. */
function serverUrl(server: string, location: string, { origin, headers, query }: Credentials): URL | string {
  const url = URL.parse(server, location);
  if (!url || !isRemote(url.href) || /[{}]/.test(server) || url.username || url.password) {
    return "the spec names no usable server; give a base URL (--openapi-base-url)";
  }
  if (headers.size + query.size === 0 || url.origin === origin) return url;
  return `credentials go only to an origin that you named; if you trust ${url.href}, give it as the base URL (--openapi-base-url)`;
}

function without(schema: JsonSchema, keys: readonly string[]): JsonSchema {
  const { properties, required } = schema;
  if (keys.length === 0 || !isObject(properties)) return schema;
  return {
    ...schema,
    properties: Object.fromEntries(Object.entries(properties).filter(([key]) => !keys.includes(key))),
    required: Array.isArray(required) ? required.filter((key: string) => !keys.includes(key)) : [],
  };
}

/** Slack's spec requires the token as an argument, though the header does as well. A paging token is described otherwise. */
function tokenArguments({ properties }: JsonSchema): string[] {
  const isCredential = ([key, schema]: [string, unknown]): boolean =>
    /^(?:(?:access|auth)_?)?token$/i.test(key) && isObject(schema) && /^authenticat/i.test(String(schema.description));
  return Object.entries(isObject(properties) ? properties : {})
    .filter(isCredential)
    .map(([key]) => key);
}

/** The model is not asked for what the user's settings supply, which would win anyway. */
function askedOfModel({ schema, parameters, body }: Detail, { headers, query }: Credentials): JsonSchema {
  const tokens = (within: JsonSchema): string[] => (headers.has("authorization") ? tokenArguments(within) : []);
  const isSupplied = ({ in: place, name, key }: Parameter): boolean =>
    place !== "path" &&
    (tokens(schema).includes(key) || (place === "header" ? headers.has(name.toLowerCase()) : query.has(name)));
  const asked = without(
    schema,
    parameters.filter(isSupplied).map(({ key }) => key),
  );
  const properties = isObject(asked.properties) ? asked.properties : {};
  const fields = body && properties[body.key];
  if (!body || !isObject(fields)) return asked;
  return { ...asked, properties: { ...properties, [body.key]: without(fields, tokens(fields)) } };
}

function toolFor({ name, operation }: Named, { base, credentials, options }: Connection): Tool<JsonObject> {
  const { method } = operation;
  const parameters = once(() => askedOfModel(operation.detail(), credentials));
  return {
    name,
    get description(): string {
      return operation.detail().description;
    },
    get parameters(): JsonSchema {
      return parameters();
    },
    deferrable: true,
    readOnly: method === "GET" || method === "HEAD",
    timeoutMs: options.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    access: () => ({ kind: "external", destructive: method === "DELETE" }),
    detail: (args) => `${method} ${buildRequest(operation, base, args).url.href}`,
    run: async (args, { signal }) =>
      callApi(buildRequest(operation, base, args), { credentials, signal, maxResponseBytes: options.maxResponseBytes }),
  };
}

export async function loadApi(options: OpenApiOptions): Promise<Api> {
  const { spec, namePrefix, cacheDir = join(phiHome(process.env), "cache", "openapi") } = options;
  const baseUrl = options.baseUrl === undefined ? undefined : namedUrl(options.baseUrl, "API's base URL");
  const specUrl = typeof spec === "string" && isRemote(spec) ? namedUrl(spec, "spec's address") : undefined;
  const credentials = credentialsOf(options, (baseUrl ?? specUrl)?.origin);
  const source = await openSource(options, credentials);
  const { title, operations } = await loadCatalog(source, cacheDir);

  // Named before the filter, so that a tool's name does not depend on it.
  const names = safeToolNames(operations.map(({ id }) => (namePrefix ? `${namePrefix}__${id}` : id)));
  const all = operations.map((operation, index) => ({ name: names[index] ?? operation.id, operation }));
  const servers = new Map<string, URL | string>();
  const tools: Tool[] = [];
  const skipped: string[] = [];
  for (const named of applyFilter(all, options.filter)) {
    const { id, flaw, server } = named.operation;
    const base =
      flaw ?? baseUrl ?? servers.getOrInsertComputed(server, () => serverUrl(server, source.location, credentials));
    if (typeof base === "string") skipped.push(printable(oneLine(`${id}: ${base}.`, 500)));
    else tools.push(toolFor(named, { base, credentials, options }));
  }
  if (tools.length === 0 && skipped[0]) throw new UsageError(`${source.name} has no usable operation. ${skipped[0]}`);
  for (const reason of skipped) options.onSkip?.(`Left out the operation ${reason}`);
  return { title, tools, secrets: credentials.secretValues };
}
