import * as z from "zod";
import { fields } from "./providers.ts";
import { count, duration, names, text } from "./schemas.ts";
import { EVERYWHERE, list, option, section, settingGroup, toggle, WITH_MODEL } from "./setting.ts";

/** A sub-agent, as the config describes it. */
export type AgentEntry = z.output<ReturnType<typeof agentEntries>>[string];

// No return type: `AgentEntry` is inferred from the schema.
function agentEntries() {
  const entry = fields({
    description: text(),
    system: text().optional(),
    model: text().optional(),
    tools: names().optional(),
    maxTurns: count().optional(),
    timeout: duration().optional(),
  });
  const error = 'a name has up to 64 letters, digits, "_" and "-", and starts with a letter';
  return z.record(z.string().regex(/^[A-Za-z][\w-]{0,63}$/), entry, {
    error: ({ code }) => (code === "invalid_key" ? error : undefined),
  });
}

export const TOOL_SETTINGS = settingGroup("Tools", EVERYWHERE, {
  tools: option(names, {
    value: "A,B",
    help: "The tools to offer: default, none, bash, read, write, edit, ls, grep, update_plan, explore or a sub-agent",
    task: "replace",
    shownDefault: "default",
  }),
  agents: section(agentEntries, { help: "Sub-agents, each with its own model and tools" }),
  skills: list(text, { value: "DIR", help: "Load the skills in this folder too", path: true }),
  revert: toggle({ help: "Let the model drop dead ends from its context, with revert_to_state", scope: WITH_MODEL }),
});
