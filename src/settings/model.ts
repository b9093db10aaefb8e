import * as z from "zod";
import { AWS_REGION } from "../../providers/backends.ts";
import { SERVICE_TIERS, THINKING_LEVELS } from "../core/provider.ts";
import { providerEntries } from "./providers.ts";
import { choice, count, header, httpUrl, text } from "./schemas.ts";
import { list, option, section, settingGroup, WITH_MODEL } from "./setting.ts";

function urlOrRegion(): z.ZodType<string> {
  return z.union([httpUrl(), z.string().regex(AWS_REGION)], "expected a URL that starts with http:// or https://");
}

export const MODEL_SETTINGS = settingGroup("Model", WITH_MODEL, {
  model: option(text, {
    alias: "m",
    value: "BACKEND/ID",
    env: "PHI_MODEL",
    help: "The model",
    task: "replace",
    shownDefault: "that of the first vendor whose key is set",
  }),
  baseUrl: option(urlOrRegion, { value: "URL", env: "PHI_BASE_URL", help: "Where the model is served" }),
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
    task: "replace",
    shownDefault: "the vendor's own",
  }),
  serviceTier: option(() => choice(SERVICE_TIERS), {
    value: "TIER",
    help: "standard, or flex: slower and at half the price, where the vendor has it",
    task: "replace",
    shownDefault: "standard",
  }),
  fallback: list(text, { value: "BACKEND/ID", help: "Go on with this model if the one before fails" }),
  providers: section(providerEntries, {
    help: "Backends of your own, and changes to the built-in ones",
    expand: false,
  }),
});
