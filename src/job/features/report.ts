import type { Feature } from "../feature.ts";

export const reportFeature: Feature = () => undefined;
