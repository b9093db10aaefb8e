import type { Feature } from "../feature.ts";

export const contextFeature: Feature = () => undefined;
