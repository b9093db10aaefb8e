import type { Feature } from "../feature.ts";

/** A model that the host brings follows a script, and so cannot write summaries. */
export const contextFeature: Feature = ({ settings, host }) => ({
  agent: { revert: settings.revert, ...(host.model && { compaction: {} }) },
});
