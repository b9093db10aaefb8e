import type { ModelRequest, ModelStream, Provider, Reply } from "../src/core/provider.ts";
import { UsageError } from "../src/util/errors.ts";
import type { Awaitable } from "../src/util/types.ts";
import { didYouMean } from "../src/util/validation.ts";
import { assertUsable } from "./model.ts";
import { negotiate } from "./negotiate.ts";

type Loader = () => Awaitable<Provider>;

const loaders = new Map<string, Loader>([
  ["anthropic-messages", async () => (await import("./adapters/anthropic.ts")).streamAnthropic],
  ["openai-completions", async () => (await import("./adapters/completions.ts")).streamCompletions],
  ["openai-responses", async () => (await import("./adapters/responses.ts")).streamResponses],
  ["azure-openai-responses", async () => (await import("./adapters/azure.ts")).streamAzure],
  ["google-generative-ai", async () => (await import("./adapters/google.ts")).streamGemini],
  ["google-vertex", async () => (await import("./adapters/vertex.ts")).streamVertex],
  ["bedrock-converse-stream", async () => (await import("./adapters/bedrock.ts")).streamBedrock],
]);
const adapters = new Map<string, Provider>();

/**
 * Adds a protocol, or replaces one. `load` is called when a model first uses it. The adapter gets repaired history,
 * portable tool names and schemas, a thinking level and cap that fit the model, and the current key as `model.apiKey`.
 */
export function registerProvider(api: string, load: Loader): void {
  loaders.set(api, load);
  adapters.delete(api);
}

export function assertProtocol(api: string): void {
  loaderOf(api);
}

function loaderOf(api: string): Loader {
  const load = loaders.get(api);
  if (!load) throw new UsageError(`Unknown protocol "${api}".${didYouMean(api, [...loaders.keys()])}`);
  return load;
}

/** One attempt at one reply, from any model. */
export async function streamModel(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  if (model.stream) return model.stream(request, stream);
  const keyed = model.credentials ? { ...model, apiKey: await model.credentials.current() } : model;
  assertUsable(keyed);
  const adapter = adapters.get(model.api) ?? adapters.getOrInsert(model.api, await loaderOf(model.api)());
  return negotiate(adapter, { request, apiKey: keyed.apiKey }, stream);
}
