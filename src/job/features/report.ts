import type { Agent } from "../../agent/agent.ts";
import type { Feature } from "../feature.ts";

export const reportFeature: Feature = (job) => {
  const { report, cwd } = job.settings;
  if (!report) return undefined;
  let agent: Agent | undefined;
  return {
    ready: (built) => void (agent = built),
    async finish(result) {
      if (!agent) return;
      const { resultFacts, writeReport } = await import("../report.ts");
      const mask = (text: string | undefined): string | undefined => text && job.safety.mask(text);
      await writeReport(report, {
        sessionId: agent.sessionId,
        cwd,
        outcome: result.outcome,
        reason: result.error?.message,
        messages: agent.messages,
        metrics: job.metrics,
        facts: resultFacts(result).map(([label, value]) => [label, mask(value)]),
      });
    },
  };
};
