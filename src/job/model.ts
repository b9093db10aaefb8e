import { compatOf } from "../../providers/compat.ts";
import { fallback } from "../../providers/fallback.ts";
import { flatPrice } from "../../providers/flat-price.ts";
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
import type { Hooks } from "../core/hooks.ts";
import type { Masker } from "../core/masking.ts";
import { type ModelConfig, modelName } from "../core/provider.ts";
import { playbackModel } from "../session/replay.ts";
import { settingsForModel } from "../settings/endpoint.ts";
import { parseHeaders } from "../settings/headers.ts";
import type { Settings } from "../settings/index.ts";
import { assertModelPermitted } from "../settings/policy.ts";
import { anySignal } from "../util/async.ts";
import { UsageError } from "../util/errors.ts";
import type { Env } from "../util/types.ts";
import { expandVariables } from "../util/variables.ts";
import type { JobEnvironment } from "./feature.ts";
import { keepCacheWarm, noCacheForOneTurn } from "./prompt-cache.ts";
import { offeredAgents } from "./tools.ts";

const OLLAMA_PORT = "11434";

const NO_MODEL = `No model is set up. Any one of these will do:
  Set a key:      export ANTHROPIC_API_KEY=… (or OPENAI_API_KEY, GEMINI_API_KEY; phi models lists all)
  A local model:  phi run -m local/MODEL --base-url http://localhost:8080/v1 "PROMPT"
  No key at all:  phi demo`;

export interface ChosenModel {
  model: ModelConfig;
  /** The models of the sub-agents that have their own, by the sub-agent's name. */
  agents: ReadonlyMap<string, ModelConfig>;
  hooks: Hooks[];
  /** Has the models' keys and headers masked there, and the tokens that a token command gives later. */
  maskWith(masker: Masker): void;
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
  const onModelError: Hooks["onModelError"] = async (failure, run) => {
    const switched = await hooks.onModelError?.(failure, run);
    if (switched) await learnWindow(run.model, run.signal);
    return switched;
  };
  return { ...hooks, onModelError };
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
export async function chooseModel(settings: Settings, environment: JobEnvironment): Promise<ChosenModel> {
  const { env, scriptedModel } = environment;
  if (scriptedModel) {
    // A sub-agent must take no steps of the script.
    const names = ["explore", ...Object.keys(settings.agents)];
    const agents = new Map(names.map((agent) => [agent, playbackModel(scriptedModel, [])]));
    return { model: scriptedModel, agents, hooks: [], maskWith() {} };
  }
  const name = settings.model ?? defaultModelId(env);
  if (!name) throw new UsageError(NO_MODEL);
  if (!settings.model) environment.notice({ level: "info", message: `Using ${name}.` });

  const maskers: Masker[] = [];
  const onToken = (token: string): void => maskers.forEach((masker) => masker.addSecret(token));
  const source: ModelSource = { providers: settings.providers, env, onToken };
  const routed = (other: string): Promise<ModelConfig> => {
    const { baseUrl, apiKey, contextWindow, headers } = settingsForModel(settings, other, env);
    return configuredModel(other, source, { baseUrl, apiKey, contextWindow, headers: parseHeaders(headers, env) });
  };
  const first = await routed(name);
  const others = await Promise.all(settings.fallback.map((other) => configuredModel(other, source)));
  const agents = new Map<string, ModelConfig>();
  for (const [agent, { model: own }] of offeredAgents(settings)) {
    if (own) agents.set(agent, own === name ? first : await routed(own));
  }
  const all = [first, ...others, ...agents.values()];

  // The metrics warn of a malformed value.
  const price = flatPrice(env, () => {});
  for (const config of all) {
    assertModelPermitted(config, settings.policies);
    config.cost = price ?? config.cost;
    if (settings.serviceTier === "flex" && compatOf(config).serviceTiers) config.serviceTier = "flex";
    else if (settings.serviceTier === "flex") {
      environment.notice({
        level: "warning",
        message: `${modelName(config)} has no flex tier, so the standard price applies.`,
      });
    }
    if (settings.maxCost !== undefined) requirePrice(config, "--max-cost");
  }

  for (const config of new Set([first, ...agents.values()])) await learnWindow(config, anySignal(environment.signal));
  return {
    model: first,
    agents,
    hooks: [
      noCacheForOneTurn(settings.maxTurns),
      keepCacheWarm(),
      ...(others.length > 0 ? [fallbackHooks(others)] : []),
    ],
    maskWith(masker) {
      maskers.push(masker);
      for (const secret of all.flatMap(secretsOf)) masker.addSecret(secret);
    },
  };
}
