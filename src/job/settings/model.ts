import { THINKING_LEVELS } from "../../core/provider.ts";
import { choice, count, header, httpUrl, text } from "./schemas.ts";
import { list, option } from "./setting.ts";

export const MODEL_SETTINGS = {
  model: option(text, {
    alias: "m",
    value: "BACKEND/ID",
    env: "PHI_MODEL",
    help: "The model",
    shownDefault: "that of the first vendor whose key is set",
  }),
  baseUrl: option(httpUrl, { value: "URL", env: "PHI_BASE_URL", help: "Where the model is served" }),
  apiKey: option(text, {
    flag: false,
    env: "PHI_API_KEY",
    help: "The model's key, in place of the vendor's own variable",
  }),
  headers: list(header, {
    flag: "header",
    value: "'NAME: VALUE'",
    help: "Send a header to the model's server",
    expand: false,
  }),
  contextWindow: option(count, { value: "N", help: "The model's context window, in tokens" }),
  thinking: option(() => choice(THINKING_LEVELS), {
    value: "LEVEL",
    help: `How hard the model thinks: ${THINKING_LEVELS.join(", ")}`,
    default: "off",
  }),
};
