import { CORE_SETTINGS } from "../settings/core.ts";
import type { AllSettings } from "../settings/index.ts";
import type { Feature } from "./feature.ts";

/**
 * Delete a line and its folder to build phi without that feature. Hooks run in this order: extensions may have the
 * model go on, so they come before the check, and the report shows what the metrics made of the run.
 */
export const FEATURES: readonly Feature[] = [
  (await import("./schema/index.ts")).default,
  (await import("./mcp/index.ts")).default,
  (await import("./openapi/index.ts")).default,
  (await import("./hooks/index.ts")).default,
  (await import("./extensions/index.ts")).default,
  (await import("./tasks/index.ts")).default,
  (await import("./verify/index.ts")).default,
  (await import("./undo/index.ts")).default,
  (await import("./metrics/index.ts")).default,
  (await import("./report/index.ts")).default,
  (await import("./debug/index.ts")).default,
  (await import("./review/index.ts")).default,
  (await import("./post/index.ts")).default,
];

export const SETTINGS = Object.assign({}, CORE_SETTINGS, ...FEATURES.map(({ settings }) => settings)) as AllSettings;
