import type { Feature } from "../feature.ts";

export const openapiFeature: Feature = () => undefined;
