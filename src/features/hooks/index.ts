import * as z from "zod";
import { text } from "../../settings/schemas.ts";
import { EVERYWHERE, section, settingGroup } from "../../settings/setting.ts";
import type { Feature } from "../feature.ts";

function hooksSchema(): z.ZodType<Record<string, string[]>> {
  const commands = z.union([text(), z.array(text())], "expected a command or a list of them");
  return z.partialRecord(
    z.enum(["afterEdit"]),
    commands.transform((given) => [given].flat()),
  );
}

const HOOK_SETTINGS = settingGroup("Tools", EVERYWHERE, {
  hooks: section(hooksSchema, {
    help: "afterEdit: commands to run in the sandbox after a file tool has changed $PHI_FILE",
    // The shell expands their variables.
    expand: false,
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof HOOK_SETTINGS> {}
}

export default {
  settings: HOOK_SETTINGS,
  async open({ settings: { hooks } }) {
    if (!hooks.afterEdit?.length) return undefined;
    return { agent: { hooks: [(await import("./after-edit.ts")).afterEditHooks(hooks.afterEdit)] } };
  },
} satisfies Feature;
