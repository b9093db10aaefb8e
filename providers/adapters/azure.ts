import {
  baseModelOf,
  type ModelConfig,
  type ModelRequest,
  type ModelStream,
  type Reply,
} from "../../src/core/provider.ts";
import { compatOf } from "../compat.ts";

/** Foundry's models of other makers, which not all speak Responses. */
const CHAT_MODELS = /^(deepseek|kimi|grok|(meta-)?llama|mistral|codestral|phi-|cohere|gpt-oss)/i;

/** The portal shows an endpoint in many forms: bare, or with a protocol, a deployment, an operation and a version. */
const ENDPOINT_END = /(\/(openai|anthropic|models)(\/.*)?|\/v1\/?|\/)$/;

/** One Azure resource serves three protocols. Which one a deployment speaks follows from its model or its address. */
export async function streamAzure(request: ModelRequest, stream: ModelStream): Promise<Reply> {
  const { model } = request;
  const { origin, pathname } = new URL(model.baseUrl ?? "");
  const baseModel = baseModelOf(model);
  const deployment = /\/deployments\/([^/]+)/.exec(pathname)?.[1];
  const at = (path: string, keyHeader: string): ModelRequest => {
    const routed: ModelConfig = {
      ...model,
      id: deployment ? decodeURIComponent(deployment) : model.id,
      baseModel,
      baseUrl: origin + pathname.replace(ENDPOINT_END, "") + path,
      compat: { auth: model.credentials ? "bearer" : keyHeader, ...compatOf(model) },
    };
    return { ...request, model: routed };
  };

  const isGpt = /^(gpt-\d|o\d)/.test(baseModel);
  if (baseModel.includes("claude") || (!isGpt && /\/anthropic(\/|$)/.test(pathname))) {
    return (await import("./anthropic.ts")).streamAnthropic(at("/anthropic", "x-api-key"), stream);
  }
  if (CHAT_MODELS.test(baseModel) || (!isGpt && /\/models(\/|$)/.test(pathname))) {
    return (await import("./completions.ts")).streamCompletions(at("/openai/v1", "api-key"), stream);
  }
  return (await import("./responses.ts")).streamResponses(at("/openai/v1", "api-key"), stream);
}
