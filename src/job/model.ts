import { defaultModelId, model } from "../../providers/index.ts";
import { UsageError } from "../core/errors.ts";
import type { Hooks } from "../core/hooks.ts";
import type { ModelConfig } from "../core/provider.ts";
import { parseHeaders } from "./headers.ts";
import type { JobHost } from "./host.ts";
import type { Settings } from "./settings/index.ts";

const NO_MODEL = `No model is set up. Any one of these will do:
  Set a key:      export ANTHROPIC_API_KEY=… (or OPENAI_API_KEY, GEMINI_API_KEY; phi models lists all)
  A local model:  phi run -m local/MODEL --base-url http://localhost:8080/v1 "PROMPT"
  No key at all:  phi demo`;

export interface ChosenModel {
  model: ModelConfig;
  hooks: Hooks[];
  /** Values to mask wherever text leaves phi. */
  secrets: string[];
}

export async function chooseModel(settings: Settings, host: JobHost): Promise<ChosenModel> {
  const id = settings.model ?? defaultModelId(host.env);
  if (!id) throw new UsageError(NO_MODEL);
  if (!settings.model) host.notice({ level: "info", message: `Using ${id}.` });
  const { baseUrl, apiKey, contextWindow } = settings;
  const headers = parseHeaders(settings.headers, host.env);
  const overrides = Object.entries({ baseUrl, apiKey, contextWindow, headers }).filter(
    ([, value]) => value !== undefined,
  );
  return { model: model(id, Object.fromEntries(overrides), host.env), hooks: [], secrets: Object.values(headers) };
}
