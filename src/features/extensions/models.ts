import { modelFacts } from "../../../providers/catalog/index.ts";
import { registerProvider } from "../../../providers/registry.ts";
import { type ApiProtocol, type ModelConfig, THINKING_LEVELS, type ThinkingLevel } from "../../core/provider.ts";
import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import { MODEL_BACKEND } from "./discovery.ts";
import type { Loaded } from "./hooks.ts";
import type { Fields } from "./protocol/messages.ts";
import { ModelRoute, streamServed } from "./served-model.ts";

const SERVED_API = "pxb";

/** For each wire format that an extension can name: phi's protocol, and the vendor whose models are its presets. */
const APIS: Record<string, { api: ApiProtocol; vendor: string }> = {
  OpenAI: { api: "openai-completions", vendor: "openai" },
  OpenAIResponses: { api: "openai-responses", vendor: "openai" },
  Anthropic: { api: "anthropic-messages", vendor: "anthropic" },
  Gemini: { api: "google-generative-ai", vendor: "google" },
};

export interface ExtensionModel {
  config: ModelConfig;
  /** The level to use if the user names none. */
  thinking?: ThinkingLevel;
}

function modelOf(spec: Fields<"RegisterModel">, loaded: Loaded): ExtensionModel {
  const { api = spec.api, vendor = "" } = APIS[spec.api || "OpenAI"] ?? {};
  const preset = modelFacts(vendor, spec.preset);
  const config: ModelConfig = {
    ...preset,
    provider: MODEL_BACKEND,
    id: spec.name,
    contextWindow: spec.contextWindow || preset?.contextWindow,
    images: spec.imageEnabled || (preset?.images ?? false),
    thinkingLevels: preset?.thinkingLevels ?? (spec.thinkEnabled ? THINKING_LEVELS : []),
    ...(spec.conn
      ? { api: SERVED_API, compat: { route: new ModelRoute(loaded) } }
      : { api, baseUrl: spec.baseUrl || undefined, apiKey: spec.apiKey || undefined }),
  };
  return { config, thinking: THINKING_LEVELS.find((level) => level === spec.thinkLevel) };
}

/** The model that an extension registered under this name. Of two, the first extension's. */
export function extensionModel(loaded: Loaded, id: string): ExtensionModel {
  const specs = loaded.running.flatMap(({ models }) => models);
  const spec = specs.find(({ name }) => name === id);
  if (!spec) {
    const names = specs.map(({ name }) => name);
    throw new UsageError(`No extension has a model "${id}".${didYouMean(id, names)}`);
  }
  registerProvider(SERVED_API, () => streamServed);
  return modelOf(spec, loaded);
}
