import { text } from "../../settings/schemas.ts";
import { option, settingGroup } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

const REPORT_SETTINGS = settingGroup("Output", ["replay"], {
  report: option(text, {
    value: "FILE.html",
    help: "Write a page that shows the session",
    path: true,
    config: false,
    traits: ["outputFile", "showsChanges"],
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof REPORT_SETTINGS> {}
}

export default {
  settings: REPORT_SETTINGS,
  open: (job) => ({
    async finish(result, { sessionId, messages }) {
      const { report } = job.settings;
      if (!report) return;
      await (await import("./write.ts")).writeJobReport(report, job, result, { sessionId, messages });
    },
  }),
} satisfies Feature;
