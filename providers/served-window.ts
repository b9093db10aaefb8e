import type { ModelConfig } from "../src/core/provider.ts";
import { httpFetch } from "../src/util/http.ts";
import { headersFor } from "./wire/http.ts";

const ANSWER_TIMEOUT_MS = 3000;
const LOAD_TIMEOUT_MS = 120_000;

type Ask = <Answer>(path: string, body?: object) => Promise<Answer>;

/** Ollama fixes the window when it loads a model, and past it drops the start of the prompt without a word. */
async function ollamaWindow(id: string, ask: Ask): Promise<number | undefined> {
  const ofLoaded = async (): Promise<number | undefined> => {
    const { models } = await ask<{ models: { name: string; context_length?: number }[] }>("/api/ps");
    return models.find(({ name }) => name === id || name === `${id}:latest`)?.context_length;
  };
  const known = await ofLoaded();
  if (known) return known;
  // With no prompt this only loads the model, as the first request would.
  await ask("/api/generate", { model: id, stream: false });
  return ofLoaded();
}

async function llamaCppWindow(id: string, ask: Ask): Promise<number | undefined> {
  const path = `/props?model=${encodeURIComponent(id)}`;
  return (await ask<{ default_generation_settings: { n_ctx?: number } }>(path)).default_generation_settings.n_ctx;
}

/** The window that Ollama or llama.cpp really serves, often far below the model's own. Undefined if it will not say. */
export async function servedWindow(
  server: "ollama" | "llamacpp",
  model: ModelConfig,
  signal: AbortSignal,
): Promise<number | undefined> {
  const root = model.baseUrl?.replace(/(\/v1)?\/?$/, "");
  const ask: Ask = async <Answer>(path: string, body?: object) => {
    const apiKey = (await model.credentials?.current()) ?? model.apiKey;
    const response = await httpFetch(root + path, {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      headers: headersFor({ ...model, apiKey }),
      redirect: "error",
      signal: AbortSignal.any([signal, AbortSignal.timeout(body ? LOAD_TIMEOUT_MS : ANSWER_TIMEOUT_MS)]),
    });
    return (await response.json()) as Answer;
  };
  // Whatever is wrong with the server, the first real request will report it better.
  const window = await (server === "ollama" ? ollamaWindow : llamaCppWindow)(model.id, ask).catch(() => undefined);
  return Number.isSafeInteger(window) && window ? window : undefined;
}
