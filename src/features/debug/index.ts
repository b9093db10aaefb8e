import { text } from "../../settings/schemas.ts";
import { option, settingGroup, WITH_MODEL } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

const DEBUG_SETTINGS = settingGroup("Output", WITH_MODEL, {
  debugFile: option(text, {
    value: "FILE",
    help: "Append each request to the model, and its reply, to a file, with secrets masked",
    traits: ["outputFile"],
    path: true,
    config: false,
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof DEBUG_SETTINGS> {}
}

export default {
  settings: DEBUG_SETTINGS,
  async open(job) {
    const { debugFile } = job.settings;
    return debugFile ? (await import("./log.ts")).debugPlugin(debugFile, job) : undefined;
  },
} satisfies Feature;
