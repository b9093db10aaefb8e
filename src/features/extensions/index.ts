import { text } from "../../settings/schemas.ts";
import { list, settingGroup, WITH_MODEL } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import type { Feature } from "../feature.ts";
import { extensionRoots, manifestsBelow, MODEL_BACKEND } from "./discovery.ts";

const EXTENSION_SETTINGS = settingGroup("Input", ["many"], {
  extensions: list(text, {
    flag: "extension",
    value: "PATH",
    help: "Load the extension in this folder or file, under --isolated too",
    group: "Tools",
    scope: WITH_MODEL,
    path: true,
    config: false,
  }),
  commands: list(text, {
    flag: "command",
    value: "'/NAME ARGS'",
    help: "Run an extension's command first",
    traits: ["replacesPrompt"],
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof EXTENSION_SETTINGS> {}
}

export default {
  settings: EXTENSION_SETTINGS,
  commands: { plugin: async () => (await import("./command.ts")).pluginCommand },
  subprocesses: { __extension: () => import("./runtime.ts") },
  attach: async (conversation) => (await import("./conversation-plugin.ts")).conversationPlugin(conversation),
  async open(job) {
    const { isolated, project, commands, model, extensions } = job.settings;
    const roots = isolated ? [] : extensionRoots(job.environment.env, project.phiDir);
    const hasAny = extensions.length > 0 || roots.some((root) => manifestsBelow(root).length > 0);
    if (hasAny) return (await import("./job-plugin.ts")).jobPlugin(job);
    const wanted = commands[0] ?? (model?.startsWith(`${MODEL_BACKEND}/`) ? model : undefined);
    if (wanted) throw new UsageError(`${wanted} needs an extension, and none is loaded. See phi plugin list.`);
  },
} satisfies Feature;
