import type { Feature } from "../feature.ts";

export const verifyFeature: Feature = ({ safety }) => {
  return { finish: () => ({ denied: safety.takeDenials() }) };
};
