import type { Feature } from "../feature.ts";
import { contextFeature } from "./context.ts";
import { extensionsFeature } from "./extensions.ts";
import { mcpFeature } from "./mcp.ts";
import { metricsFeature } from "./metrics.ts";
import { openapiFeature } from "./openapi.ts";
import { reportFeature } from "./report.ts";
import { schemaFeature } from "./schema.ts";
import { sessionFeature } from "./session.ts";
import { verifyFeature } from "./verify.ts";

/** In the order of their hooks. Extensions come before verification, as they may have the model go on. */
export const FEATURES: readonly Feature[] = [
  schemaFeature,
  contextFeature,
  mcpFeature,
  openapiFeature,
  extensionsFeature,
  verifyFeature,
  sessionFeature,
  metricsFeature,
  reportFeature,
];
