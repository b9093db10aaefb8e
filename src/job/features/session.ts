import type { Feature } from "../feature.ts";

export const sessionFeature: Feature = () => undefined;
