import { defaultModelId, yieldToVariables } from "../../providers/model.ts";
import type { Env, JsonObject } from "../util/types.ts";
import type { Settings } from "./index.ts";

type ModelSettings = Pick<Settings, "model" | "baseUrl" | "apiKey" | "headers" | "contextWindow">;

const NO_ENDPOINT = { baseUrl: undefined, apiKey: undefined, headers: [], contextWindow: undefined };

/** The one rule for keys: the address, key and headers that were given for the model `owner` go to its backend alone. */
function forBackendOf<Given extends object>(model: string, given: Given, owner: string | undefined): Given {
  return owner !== undefined && backendOf(owner) === backendOf(model) ? given : { ...given, ...NO_ENDPOINT };
}

function backendOf(model: string): string {
  return model.trim().split("/", 1)[0] ?? "";
}

/** The settings for another model than the one that they name or default to. */
export function settingsForModel<Given extends ModelSettings>(settings: Given, model: string, env: Env): Given {
  const owner = settings.model ?? defaultModelId(env);
  return model === owner
    ? { ...settings, model }
    : { ...forBackendOf(model, settings, owner), model, contextWindow: undefined };
}

/** One config file's settings as they apply to the model that was chosen in the end. */
export function configForModel(layer: JsonObject, chosen: unknown, env: Env): JsonObject {
  const model = typeof chosen === "string" ? chosen : "";
  const own = forBackendOf(model, layer, typeof layer.model === "string" ? layer.model : model);
  return yieldToVariables(backendOf(model), own, env);
}
