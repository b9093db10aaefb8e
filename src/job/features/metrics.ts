import type { Feature } from "../feature.ts";

export const metricsFeature: Feature = () => undefined;
