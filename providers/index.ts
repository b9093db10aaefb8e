export { fallback } from "./fallback.ts";
export { defaultModelId, model } from "./model.ts";
export { registerProvider, streamModel } from "./registry.ts";
