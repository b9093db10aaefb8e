import { text } from "../../settings/schemas.ts";
import { option, settingGroup } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

const REPORT_SETTINGS = settingGroup("Output", ["replay"], {
  report: option(text, {
    value: "FILE.html",
    help: "Write a page that shows the session",
    path: true,
    config: false,
    traits: ["outputFile"],
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof REPORT_SETTINGS> {}
}

export default {
  settings: REPORT_SETTINGS,
  open: (job) => ({
    async finish(result, { sessionId, messages }) {
      const { report, cwd } = job.settings;
      if (!report) return;
      const { resultFacts, writeReport } = await import("./write.ts");
      const [outcome, reason, facts] = [
        result.outcome,
        result.error?.message,
        job.safety.maskData(resultFacts(result)),
      ];
      await writeReport(report, { sessionId, cwd, outcome, reason, messages, facts, figures: job.figures() });
    },
  }),
} satisfies Feature;
