import { fallback } from "../../providers/fallback.ts";
import {
  assertUsable,
  builtIn,
  defaultModelId,
  model,
  splitModelId,
  unknownBackend,
  yieldToVariables,
} from "../../providers/model.ts";
import { assertProtocol } from "../../providers/registry.ts";
import { UsageError } from "../core/errors.ts";
import type { Hooks, ModelFailure, RunContext } from "../core/hooks.ts";
import { type ModelConfig, modelName } from "../core/provider.ts";
import type { Env } from "../core/types.ts";
import { expandVariables } from "../core/variables.ts";
import { flatPrice } from "../metrics/environment.ts";
import { parseHeaders } from "./headers.ts";
import type { JobHost } from "./host.ts";
import type { Settings } from "./settings/index.ts";
import { offeredAgents } from "./tools.ts";

const OLLAMA_PORT = "11434";

const NO_MODEL = `No model is set up. Any one of these will do:
  Set a key:      export ANTHROPIC_API_KEY=… (or OPENAI_API_KEY, GEMINI_API_KEY; phi models lists all)
  A local model:  phi run -m local/MODEL --base-url http://localhost:8080/v1 "PROMPT"
  No key at all:  phi demo`;

export interface ChosenModel {
  model: ModelConfig;
  /** The models of the sub-agents that have their own, by the sub-agent's name. */
  agents?: ReadonlyMap<string, ModelConfig>;
  hooks: Hooks[];
  /** Values to mask wherever text leaves phi. */
  secrets: string[];
  /** To be set by the caller: hears of secrets that come later, from a token command. */
  onSecret?: (value: string) => void;
}

interface ModelSource {
  providers: Settings["providers"];
  env: Env;
  onToken: (token: string) => void;
}

/** `BACKEND/ID` as the table, the config's `providers` and then `overrides` describe it, checked to be usable. */
async function configuredModel(
  name: string,
  { providers, env, onToken }: ModelSource,
  overrides: Partial<ModelConfig> = {},
): Promise<ModelConfig> {
  const { backend, id } = splitModelId(name);
  const entry = Object.hasOwn(providers, backend) ? providers[backend] : undefined;
  if (!entry && !builtIn(backend)) throw unknownBackend(backend, Object.keys(providers));
  const { models, tokenCommand: command, ...shared } = yieldToVariables(backend, entry ?? {}, env);
  const own = models?.[id];
  const expand = (value: string): string => expandVariables(value, env, `providers.${backend}`).trim();
  const headers = Object.entries(shared.headers ?? {}).map(
    ([key, value]) => [key.toLowerCase(), expand(value)] as const,
  );
  const credentials =
    command && !overrides.apiKey
      ? (await import("../../providers/token-command.ts")).tokenCommand(command, env, onToken)
      : undefined;
  const config = model(
    name,
    {
      ...(!builtIn(backend) && { api: "openai-completions" }),
      ...shared,
      ...own,
      baseUrl: overrides.baseUrl ?? (shared.baseUrl && expand(shared.baseUrl)),
      apiKey: overrides.apiKey ?? (shared.apiKey && expand(shared.apiKey)),
      credentials,
      headers: { ...Object.fromEntries(headers), ...overrides.headers },
      compat: { ...shared.compat, ...own?.compat },
      ...(overrides.contextWindow && { contextWindow: overrides.contextWindow }),
    },
    env,
  );
  if (shared.api) assertProtocol(shared.api);
  assertUsable(config);
  return config;
}

/** A local server's window is a matter of how it was started, so it has to be asked. */
async function learnWindow(config: ModelConfig, signal: AbortSignal): Promise<void> {
  const { provider, baseUrl = "", contextWindow } = config;
  const server = provider === "local" && URL.parse(baseUrl)?.port === OLLAMA_PORT ? "ollama" : provider;
  if (contextWindow || (server !== "ollama" && server !== "llamacpp")) return;
  const { servedWindow } = await import("../../providers/served-window.ts");
  config.contextWindow = await servedWindow(server, config, signal);
}

/** A local fallback is not asked for its window, which would load it, until it is needed. */
function fallbackHooks(models: readonly ModelConfig[]): Hooks {
  const hooks = fallback(models);
  return {
    ...hooks,
    async onModelError(failure: ModelFailure, run: RunContext): Promise<boolean | void> {
      const switched = await hooks.onModelError?.(failure, run);
      if (switched) await learnWindow(run.model, run.signal);
      return switched;
    },
  };
}

/** The parts too: a header's token without its scheme, and each part of `access_key:secret:token`. */
function secretsOf({ apiKey = "", headers = {} }: ModelConfig): string[] {
  return [
    apiKey,
    ...apiKey.split(":"),
    ...Object.values(headers).map((value) => value.replace(/^(Bearer|Basic) /i, "")),
  ];
}

/** Without a price, the limit that `flag` sets could never be reached. */
export function requirePrice(config: ModelConfig, flag: string): void {
  if (config.cost) return;
  const advice = `Give one as providers.${config.provider}.cost in the config, or in PHI_COST_PER_1K_TOKENS.`;
  throw new UsageError(`${flag} needs the price of ${modelName(config)}, which is unknown. ${advice}`);
}

/** Every model is checked here, before any is called. The URL, key and headers of the run are not a fallback's. */
export async function chooseModel(settings: Settings, host: JobHost, signal?: AbortSignal): Promise<ChosenModel> {
  const { env } = host;
  const name = settings.model ?? defaultModelId(env);
  if (!name) throw new UsageError(NO_MODEL);
  if (!settings.model) host.notice({ level: "info", message: `Using ${name}.` });

  const { providers, baseUrl, apiKey, contextWindow } = settings;
  const source: ModelSource = { providers, env, onToken: (token) => chosen.onSecret?.(token) };
  const headers = parseHeaders(settings.headers, env);
  const first = await configuredModel(name, source, { baseUrl, apiKey, contextWindow, headers });
  const others = await Promise.all(settings.fallback.map((other) => configuredModel(other, source)));
  const agents = new Map<string, ModelConfig>();
  for (const [agent, { model: own }] of offeredAgents(settings)) {
    if (!own) continue;
    // On the run's own backend it goes the same way, or it would bypass a gateway.
    const route = splitModelId(own).backend === splitModelId(name).backend ? { baseUrl, apiKey, headers } : {};
    agents.set(agent, own === name ? first : await configuredModel(own, source, route));
  }
  const all = [first, ...others, ...agents.values()];

  // The metrics warn of a malformed value.
  const price = flatPrice(env, () => {});
  for (const config of all) {
    config.cost = price ?? config.cost;
    if (settings.maxCost !== undefined) requirePrice(config, "--max-cost");
  }

  const hooks = others.length > 0 ? [fallbackHooks(others)] : [];
  const chosen: ChosenModel = { model: first, agents, hooks, secrets: all.flatMap(secretsOf) };
  const cancelled = signal ?? host.signal ?? new AbortController().signal;
  for (const config of new Set([first, ...agents.values()])) await learnWindow(config, cancelled);
  return chosen;
}
