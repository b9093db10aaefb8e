import type { Feature } from "../feature.ts";

export const extensionsFeature: Feature = () => undefined;
