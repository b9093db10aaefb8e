import type { ModelConfig } from "../src/core/provider.ts";
import { once } from "../src/util/async.ts";
import type { Env } from "../src/util/types.ts";
import type { Compat } from "./compat.ts";

export interface Backend {
  /** `openai-completions` by default. */
  api?: ModelConfig["api"];
  baseUrl?: string;
  /** Variables that replace `baseUrl`; the first one that is set wins. */
  urlVariables?: readonly string[];
  /** Variables that hold the key; the first one that is set wins. */
  keyVariables?: readonly string[];
  /** Runs without a key: a server of one's own, or a cloud with a credential chain. */
  keyOptional?: boolean;
  /** Used when no model is named and this is the first backend whose key is set. */
  defaultModel?: string;
  /** The backend whose rows in the model table apply, if not this one. */
  catalog?: string;
  /** Also serves Claude, at Anthropic's prices. */
  resellsClaude?: boolean;
  /** For all its models, or for those whose name matches. */
  structuredOutput?: boolean | RegExp;
  compat?: Compat;
  /** More quirks, for the models whose id matches. */
  modelCompat?: readonly [RegExp, Compat];
  /** Whatever else the vendor's standard variables say. */
  fromEnv?(env: Env, given: Partial<ModelConfig>): Ambient;
  /** The environment names this backend, although it holds no key for it. */
  isSelected?(env: Env): boolean;
}

type Ambient = Pick<ModelConfig, "apiKey" | "credentials" | "headers"> & { compat?: Compat };

export const AWS_REGION = /^[a-z]{2,4}(-[a-z]+)+-\d+$/;

function isFederated(env: Env): boolean {
  const identity = env.ANTHROPIC_IDENTITY_TOKEN_FILE || env.ANTHROPIC_IDENTITY_TOKEN;
  return Boolean(identity && env.ANTHROPIC_FEDERATION_RULE_ID && env.ANTHROPIC_ORGANIZATION_ID);
}

/** As in Anthropic's SDK, a key wins over a token, and that over identity federation. */
function anthropicAccess(env: Env, { apiKey, baseUrl = "" }: Partial<ModelConfig>): Ambient {
  if (env.ANTHROPIC_API_KEY) return {};
  if (env.ANTHROPIC_AUTH_TOKEN) return { compat: { auth: "bearer" } };
  if (apiKey || !isFederated(env)) return {};
  const tokens = once(async () => (await import("./adapters/anthropic-credentials.ts")).federatedTokens(env, baseUrl));
  return {
    credentials: {
      current: async () => (await tokens()).current(),
      invalidate: async () => (await tokens()).invalidate(),
    },
    headers: { "anthropic-beta": "oauth-2025-04-20" },
  };
}

/** With this, Google's SDK takes `GOOGLE_API_KEY` for a key of Vertex. */
function usesVertex(env: Env): boolean {
  return /^(true|1)$/i.test((env.GOOGLE_GENAI_USE_ENTERPRISE ?? env.GOOGLE_GENAI_USE_VERTEXAI ?? "").trim());
}

/** As in AWS's SDK, a profile wins over keys in the environment. */
function awsAccess(env: Env, given: Partial<ModelConfig>): Ambient {
  const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret, AWS_SESSION_TOKEN: token } = env;
  const profile = env.AWS_PROFILE || undefined;
  const usesKeys = id && secret && !profile && !given.compat?.profile;
  return {
    apiKey: usesKeys ? [id, secret, token].filter(Boolean).join(":") : undefined,
    compat: { region: env.AWS_REGION || env.AWS_DEFAULT_REGION, profile },
  };
}

const EFFORT: Compat = { thinkingFormat: "effort" };
const MODERN: Compat = { thinkingFormat: "effort", maxCompletionTokens: true };

const TIERS: Compat = { serviceTiers: true };

const OPENAI: Backend = {
  baseUrl: "https://api.openai.com/v1",
  urlVariables: ["OPENAI_BASE_URL"],
  keyVariables: ["OPENAI_API_KEY"],
  structuredOutput: true,
  fromEnv: (env) => ({
    headers: {
      ...(env.OPENAI_ORG_ID && { "openai-organization": env.OPENAI_ORG_ID }),
      ...(env.OPENAI_PROJECT_ID && { "openai-project": env.OPENAI_PROJECT_ID }),
    },
  }),
};

const ZAI: Backend = {
  keyVariables: ["ZAI_API_KEY"],
  compat: { thinkingFormat: "toggle", extraBody: { tool_stream: true, thinking: { clear_thinking: false } } },
};

/** In the order in which a default is looked for. */
export const BACKENDS: Readonly<Record<string, Backend>> = {
  anthropic: {
    api: "anthropic-messages",
    baseUrl: "https://api.anthropic.com",
    urlVariables: ["ANTHROPIC_BASE_URL"],
    keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    defaultModel: "claude-sonnet-5-6",
    fromEnv: anthropicAccess,
    isSelected: isFederated,
  },
  openai: { ...OPENAI, api: "openai-responses", defaultModel: "gpt-6.2-sol", compat: TIERS },
  "openai-chat": {
    ...OPENAI,
    catalog: "openai",
    compat: { ...MODERN, ...TIERS, developerRole: true, cacheKey: "body" },
  },
  azure: {
    api: "azure-openai-responses",
    urlVariables: ["AZURE_OPENAI_ENDPOINT"],
    keyVariables: ["AZURE_OPENAI_API_KEY"],
    defaultModel: "gpt-6.2-sol",
    catalog: "openai",
    resellsClaude: true,
    structuredOutput: /^(?!claude|deepseek|kimi)/i,
    compat: { ...TIERS, ...EFFORT },
    modelCompat: [/^(deepseek|kimi)/i, { reasoningReplay: "required" }],
  },
  google: {
    api: "google-generative-ai",
    baseUrl: "https://generativelanguage.googleapis.com",
    urlVariables: ["GOOGLE_GEMINI_BASE_URL"],
    keyVariables: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    defaultModel: "gemini-4-argon",
    compat: TIERS,
  },
  vertex: {
    api: "google-vertex",
    urlVariables: ["GOOGLE_VERTEX_BASE_URL"],
    keyVariables: ["GOOGLE_CLOUD_API_KEY"],
    keyOptional: true,
    defaultModel: "gemini-4-argon",
    resellsClaude: true,
    compat: TIERS,
    modelCompat: [/claude/, { serviceTiers: false }],
    fromEnv: (env) => ({
      // The SDK prefers a project to a key.
      apiKey: usesVertex(env) && !env.GOOGLE_CLOUD_PROJECT ? env.GOOGLE_API_KEY?.trim() : undefined,
      compat: { project: env.GOOGLE_CLOUD_PROJECT, region: env.GOOGLE_CLOUD_LOCATION },
    }),
    isSelected: usesVertex,
  },
  bedrock: {
    api: "bedrock-converse-stream",
    urlVariables: ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
    keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
    keyOptional: true,
    defaultModel: "global.anthropic.claude-sonnet-5-5",
    compat: TIERS,
    fromEnv: awsAccess,
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyVariables: ["OPENROUTER_API_KEY"],
    defaultModel: "anthropic/claude-sonnet-5.6",
    compat: { ...TIERS, thinkingFormat: "openrouter", cacheKey: "x-session-id", reportsCost: true, overcount: 1.15 },
    modelCompat: [/^~?(anthropic|qwen)\//, { cacheControl: true }],
  },
  groq: {
    baseUrl: "https://api.groq.com/openai/v1",
    keyVariables: ["GROQ_API_KEY"],
    defaultModel: "openai/gpt-oss-120b",
    compat: MODERN,
  },
  together: {
    baseUrl: "https://api.together.ai/v1",
    keyVariables: ["TOGETHER_API_KEY"],
    compat: { thinkingFormat: "together" },
    modelCompat: [/gpt-oss/, EFFORT],
  },
  deepseek: {
    baseUrl: "https://api.deepseek.com",
    keyVariables: ["DEEPSEEK_API_KEY"],
    defaultModel: "deepseek-v4-pro",
    compat: { thinkingFormat: "toggle", reasoningReplay: "required" },
  },
  mistral: {
    baseUrl: "https://api.mistral.ai/v1",
    keyVariables: ["MISTRAL_API_KEY"],
    defaultModel: "mistral-medium-latest",
    compat: {
      ...EFFORT,
      shortCallIds: true,
      bridgeToolResults: true,
      noStreamOptions: true,
      reasoningReplay: "chunks",
      cacheKey: "body",
    },
  },
  fireworks: {
    baseUrl: "https://api.fireworks.ai/inference/v1",
    keyVariables: ["FIREWORKS_API_KEY"],
    compat: MODERN,
    modelCompat: [/kimi-k3/, { reasoningReplay: "required" }],
  },
  xai: {
    api: "openai-responses",
    baseUrl: "https://api.x.ai/v1",
    keyVariables: ["XAI_API_KEY"],
    defaultModel: "grok-4.7",
  },
  cerebras: {
    baseUrl: "https://api.cerebras.ai/v1",
    keyVariables: ["CEREBRAS_API_KEY"],
    defaultModel: "gpt-oss-120b",
    compat: MODERN,
  },
  zai: { ...ZAI, baseUrl: "https://api.z.ai/api/paas/v4", defaultModel: "glm-5.3" },
  "zai-coding": { ...ZAI, baseUrl: "https://api.z.ai/api/coding/paas/v4", catalog: "zai" },
  moonshot: {
    baseUrl: "https://api.moonshot.ai/v1",
    keyVariables: ["MOONSHOT_API_KEY"],
    defaultModel: "kimi-k2.7-code",
    compat: { ...EFFORT, reasoningReplay: "required" },
    modelCompat: [/^kimi-k2/, { thinkingFormat: "toggle" }],
  },
  minimax: {
    api: "anthropic-messages",
    baseUrl: "https://api.minimax.io/anthropic",
    keyVariables: ["MINIMAX_API_KEY"],
    defaultModel: "MiniMax-M3",
  },
  qwen: {
    baseUrl: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    keyVariables: ["DASHSCOPE_API_KEY"],
    defaultModel: "qwen3.8-max",
    compat: { thinkingFormat: "qwen" },
  },
  perplexity: {
    api: "openai-responses",
    baseUrl: "https://api.perplexity.ai/v1",
    keyVariables: ["PERPLEXITY_API_KEY"],
  },
  sambanova: { baseUrl: "https://api.sambanova.ai/v1", keyVariables: ["SAMBANOVA_API_KEY"] },
  nvidia: { baseUrl: "https://integrate.api.nvidia.com/v1", keyVariables: ["NVIDIA_API_KEY"] },
  deepinfra: { baseUrl: "https://api.deepinfra.com/v1/openai", keyVariables: ["DEEPINFRA_API_KEY"] },
  huggingface: { baseUrl: "https://router.huggingface.co/v1", keyVariables: ["HF_TOKEN"], compat: MODERN },
  ollama: { baseUrl: "http://localhost:11434/v1", keyOptional: true, compat: EFFORT },
  lmstudio: { baseUrl: "http://localhost:1234/v1", keyOptional: true },
  vllm: {
    baseUrl: "http://localhost:8000/v1",
    keyVariables: ["VLLM_API_KEY"],
    keyOptional: true,
    compat: { thinkingFormat: "template" },
  },
  llamacpp: {
    baseUrl: "http://localhost:8080/v1",
    keyVariables: ["LLAMA_API_KEY"],
    keyOptional: true,
    compat: { thinkingFormat: "template" },
  },
  litellm: {
    baseUrl: "http://localhost:4000/v1",
    keyVariables: ["LITELLM_API_KEY"],
    keyOptional: true,
    compat: { ...EFFORT, ...TIERS, reportsCost: true },
    modelCompat: [/claude|sonnet|opus|haiku|fable/i, { cacheControl: true }],
  },
  // A job's extensions fill in the rest.
  extension: { api: "pxb", keyOptional: true },
  local: { keyOptional: true },
};
