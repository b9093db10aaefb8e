import type { ModelConfig } from "../src/core/provider.ts";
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
  structuredOutput?: boolean;
  compat?: Compat;
  /** More quirks, for the models whose id matches. */
  modelCompat?: readonly [RegExp, Compat];
  /** Whatever else the vendor's standard variables say. */
  fromEnv?(env: Env): { apiKey?: string; headers?: Record<string, string>; compat?: Compat };
}

const EFFORT: Compat = { thinkingFormat: "effort" };
const MODERN: Compat = { thinkingFormat: "effort", maxCompletionTokens: true };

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

/** In the order in which a default is looked for. */
export const BACKENDS: Readonly<Record<string, Backend>> = {
  anthropic: {
    api: "anthropic-messages",
    baseUrl: "https://api.anthropic.com",
    urlVariables: ["ANTHROPIC_BASE_URL"],
    keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    defaultModel: "claude-sonnet-5-6",
    fromEnv: (env) => (env.ANTHROPIC_AUTH_TOKEN && !env.ANTHROPIC_API_KEY ? { compat: { auth: "bearer" } } : {}),
  },
  openai: { ...OPENAI, api: "openai-responses", defaultModel: "gpt-6.2-sol" },
  "openai-chat": { ...OPENAI, catalog: "openai", compat: { ...MODERN, developerRole: true } },
  azure: {
    api: "azure-openai-responses",
    urlVariables: ["AZURE_OPENAI_ENDPOINT"],
    keyVariables: ["AZURE_OPENAI_API_KEY"],
    defaultModel: "gpt-6.2-sol",
    catalog: "openai",
    structuredOutput: true,
  },
  google: {
    api: "google-generative-ai",
    baseUrl: "https://generativelanguage.googleapis.com",
    urlVariables: ["GOOGLE_GEMINI_BASE_URL"],
    keyVariables: ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    defaultModel: "gemini-4-argon",
  },
  vertex: {
    api: "google-vertex",
    urlVariables: ["GOOGLE_VERTEX_BASE_URL"],
    keyVariables: ["GOOGLE_CLOUD_API_KEY"],
    keyOptional: true,
    defaultModel: "gemini-4-argon",
    fromEnv: (env) => ({ compat: { project: env.GOOGLE_CLOUD_PROJECT, region: env.GOOGLE_CLOUD_LOCATION } }),
  },
  bedrock: {
    api: "bedrock-converse-stream",
    urlVariables: ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
    keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
    keyOptional: true,
    defaultModel: "global.anthropic.claude-sonnet-5-5",
    fromEnv: (env) => ({
      apiKey:
        env.AWS_ACCESS_KEY_ID &&
        env.AWS_SECRET_ACCESS_KEY &&
        [env.AWS_ACCESS_KEY_ID, env.AWS_SECRET_ACCESS_KEY, env.AWS_SESSION_TOKEN].filter(Boolean).join(":"),
      compat: { region: env.AWS_REGION || env.AWS_DEFAULT_REGION, profile: env.AWS_PROFILE },
    }),
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyVariables: ["OPENROUTER_API_KEY"],
    defaultModel: "anthropic/claude-sonnet-5.6",
    compat: { thinkingFormat: "openrouter" },
    modelCompat: [/^~?anthropic\//, { cacheControl: true }],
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
      reasoningReplay: "refused",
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
  zai: {
    baseUrl: "https://api.z.ai/api/paas/v4",
    keyVariables: ["ZAI_API_KEY"],
    defaultModel: "glm-5.3",
    compat: { thinkingFormat: "toggle", extraBody: { tool_stream: true, thinking: { clear_thinking: false } } },
  },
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
    compat: EFFORT,
  },
  // A job's extensions fill in the rest.
  extension: { api: "pxb", keyOptional: true },
  local: { keyOptional: true },
};
