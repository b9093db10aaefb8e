import type { ModelConfig } from "../src/core/provider.ts";
import { UsageError } from "../src/util/errors.ts";
import { type Env, withoutUndefined } from "../src/util/types.ts";
import { didYouMean } from "../src/util/validation.ts";
import { AWS_REGION, type Backend, BACKENDS } from "./backends.ts";
import { modelFacts, type ModelFacts } from "./catalog/index.ts";
import { compatOf } from "./compat.ts";

/** The first of the variables that is set. */
export function firstSet(names: readonly string[] | undefined, env: Env): string | undefined {
  return names?.find((name) => env[name]?.trim());
}

function valueOf(names: readonly string[] | undefined, env: Env): string | undefined {
  const name = firstSet(names, env);
  return name && env[name]?.trim();
}

export function builtIn(name: string): Backend | undefined {
  return Object.hasOwn(BACKENDS, name) ? BACKENDS[name] : undefined;
}

/** Splits `BACKEND/ID` at its first slash: an id may hold more. */
export function splitModelId(name: string): { backend: string; id: string } {
  const [, backend, id] = /^([^/]+)\/(.+)$/.exec(name.trim()) ?? [];
  if (backend && id) return { backend, id };
  const owner = Object.keys(BACKENDS).find((candidate) => modelFacts(candidate, name));
  const example = owner ? `${owner}/${name}` : "anthropic/claude-sonnet-5-6";
  throw new UsageError(`Name the model "${name}" as BACKEND/ID, such as ${example}.`);
}

export function unknownBackend(name: string, others: readonly string[] = []): UsageError {
  const hint = didYouMean(name, [...Object.keys(BACKENDS), ...others]);
  return new UsageError(`Unknown backend "${name}".${hint} \`phi models\` lists them.`);
}

/**
 * Describes the model `BACKEND/ID` from the backend's row, its variables and the model table, which need not list it.
 * Overrides win; their `headers` and `compat` are added to the backend's. With `api` among them, any backend name will
 * do.
 */
export function model(name: string, overrides: Partial<ModelConfig> = {}, env: Env = process.env): ModelConfig {
  const { backend: provider, id } = splitModelId(name);
  const backend = builtIn(provider) ?? (overrides.api ? {} : undefined);
  if (!backend) throw unknownBackend(provider);
  const given = withoutUndefined(overrides);
  const address = given.baseUrl ?? valueOf(backend.urlVariables, env) ?? backend.baseUrl;
  const api = given.api ?? backend.api ?? "openai-completions";
  const region = api === "bedrock-converse-stream" && AWS_REGION.test(address ?? "") ? address : undefined;
  const ambient = backend.fromEnv?.(env, { ...given, baseUrl: address });
  const base = given.baseModel ?? id;
  const [pattern, quirks] = backend.modelCompat ?? [];
  const { structuredOutput } = backend;
  return {
    api,
    provider,
    id,
    apiKey: valueOf(backend.keyVariables, env) ?? (ambient?.apiKey || undefined),
    ...(ambient?.credentials && { credentials: ambient.credentials }),
    structuredOutput: structuredOutput instanceof RegExp ? structuredOutput.test(base) : structuredOutput,
    ...(modelFacts(backend.catalog ?? provider, base) ?? factsElsewhere(backend, id, given.baseModel)),
    ...given,
    baseUrl: region ? undefined : address,
    headers: { ...ambient?.headers, ...given.headers },
    compat: {
      ...backend.compat,
      ...(pattern?.test(base) && quirks),
      ...ambient?.compat,
      ...given.compat,
      ...(region && { region }),
    },
  };
}

/** A model that the backend's own rows lack is described by its maker's row, where it is known to be that model. */
function factsElsewhere(backend: Backend, id: string, baseModel: string | undefined): ModelFacts | undefined {
  // Vertex writes a date after an at sign.
  if (!baseModel) return backend.resellsClaude ? modelFacts("anthropic", id.replace("@", "-")) : undefined;
  return Object.keys(BACKENDS)
    .values()
    .map((maker) => modelFacts(maker, baseModel))
    .find(Boolean);
}

/**
 * What a config says of a backend, without what the vendor's variables override. A key that the config gives for an
 * address of its own stays, or the vendor's key would go to that address in its place.
 */
export function yieldToVariables<Config extends { baseUrl?: unknown }>(name: string, config: Config, env: Env): Config {
  const { urlVariables, keyVariables } = builtIn(name) ?? {};
  const baseUrl = firstSet(urlVariables, env) ? undefined : config.baseUrl;
  return { ...config, baseUrl, ...(!baseUrl && firstSet(keyVariables, env) && { apiKey: undefined }) };
}

/** The default model of the first backend that the environment selects or has a key for. */
export function defaultModelId(env: Env): string | undefined {
  const isSetUp = ([name, row]: [string, Backend]): unknown =>
    !(name === "google" && BACKENDS.vertex?.isSelected?.(env)) &&
    (firstSet(row.keyVariables, env) ?? row.isSelected?.(env));
  const found = Object.entries(BACKENDS).find((entry) => entry[1].defaultModel && isSetUp(entry));
  return found && `${found[0]}/${found[1].defaultModel}`;
}

/** Throws a `UsageError` if the model lacks the key or the address that its backend needs. */
export function assertUsable(config: ModelConfig): void {
  const { provider, baseUrl, apiKey, credentials, headers = {} } = config;
  const backend = builtIn(provider);
  const hasAuth =
    apiKey ||
    credentials ||
    compatOf(config).auth === "none" ||
    Object.keys(headers).some((name) => /authorization|api-?key/i.test(name));
  if (backend && !backend.keyOptional && !hasAuth) {
    throw new UsageError(`No key for ${provider}. Set ${backend.keyVariables?.join(" or ")}.`);
  }
  if (apiKey && /[^ -~]/.test(apiKey)) {
    throw new UsageError(`The key for ${provider} holds a line break or a character that is not ASCII.`);
  }
  const [badHeader] =
    Object.entries(headers).find(([name, value]) => !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^\t -~]/.test(value)) ??
    [];
  if (badHeader !== undefined) {
    throw new UsageError(
      `The header ${JSON.stringify(badHeader)} for ${provider} must be one line of ASCII, with a plain name.`,
    );
  }
  if (baseUrl !== undefined && !(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl))) {
    throw new UsageError(`The base URL of ${provider} must be an http:// or https:// URL.`);
  }
  // Left without an address, an SDK would send the key to its own vendor.
  if (!baseUrl && /^(anthropic-messages|(azure-)?openai-\w+|google-generative-ai)$/.test(config.api)) {
    const remedy = backend?.urlVariables?.[0] ?? `--base-url, or providers.${provider}.baseUrl in the config`;
    throw new UsageError(`No address for ${provider}. Set ${remedy}.`);
  }
}
