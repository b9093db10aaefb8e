import { defaultTools } from "../../tools/index.ts";
import { updatePlan } from "../../tools/update-plan.ts";
import { explore, subAgent } from "../agent/sub-agent.ts";
import type { ModelConfig } from "../core/provider.ts";
import type { Tool } from "../core/tool.ts";
import { allowsFileWrites } from "../safety/permissions/other-spellings.ts";
import type { Settings } from "../settings/index.ts";
import type { AgentEntry } from "../settings/tools.ts";
import { UsageError } from "../util/errors.ts";
import { didYouMean } from "../util/validation.ts";

/** Tools by name, each made only if it is chosen. */
type Menu = Record<string, () => Tool>;

const RESERVED = [
  "default",
  "none",
  "give_up",
  "respond_json",
  "revert_to_state",
  "find_tools",
  "find_skills",
  "call_tool",
];

export interface JobTools {
  tools: Tool[];
  /** Whether the agent or a sub-agent has `bash`. */
  hasShell: boolean;
}

/** The config's sub-agents that `--tools` leaves in. */
export function offeredAgents({ agents, tools = ["default"] }: Settings): [string, AgentEntry][] {
  return Object.entries(agents).filter(([name]) => tools.includes(name) || tools.includes("default"));
}

/** The built-in tools and sub-agents that the settings name. `models` has the sub-agents' own, by name. */
export function jobTools(settings: Settings, attended?: boolean, models?: ReadonlyMap<string, ModelConfig>): JobTools {
  const basic: Menu = Object.fromEntries(defaultTools().map((tool) => [tool.name, () => tool]));
  const builtIn: Menu = { ...basic, update_plan: updatePlan };
  // A model that is offered a tool tries it, and a call that nobody can approve blocks the job.
  const mayWrite = attended || settings.mode !== "read-only" || allowsFileWrites(settings.allow);
  const canRun = (name: string): boolean => mayWrite || (name !== "write" && name !== "edit");
  const chosen: Tool[] = [];
  const choose = (menu: Menu, names: readonly string[], source: string, usual: readonly string[]): Tool[] => {
    const known = ["default", "none", ...Object.keys(menu)];
    const unknown = names.find((name) => !known.includes(name));
    if (unknown) {
      const advice = `${didYouMean(unknown, known)} Choose from ${known.join(", ")}.`;
      throw new UsageError(`${source}There is no tool named ${unknown}.${advice}`);
    }
    const wanted = new Set(names.flatMap((name) => (name === "default" ? usual : name)));
    const tools = Object.entries(menu).flatMap(([name, make]) => (wanted.has(name) ? make() : []));
    chosen.push(...tools);
    return tools;
  };

  const agents: Menu = { explore: () => explore({ model: models?.get("explore") }) };
  for (const [name, entry] of Object.entries(settings.agents)) {
    if (Object.hasOwn(builtIn, name) || RESERVED.includes(name)) {
      throw new UsageError(`agents.${name}: phi has a use for that name. Choose another.`);
    }
    agents[name] = () =>
      subAgent({
        name,
        description: entry.description,
        systemPrompt: entry.system,
        model: models?.get(name),
        tools: choose(builtIn, entry.tools ?? [], `agents.${name}.tools: `, Object.keys(basic).filter(canRun)),
        limits: { maxTurns: entry.maxTurns, maxDurationMs: entry.timeout },
      });
  }

  const usual = [...Object.keys(attended ? builtIn : basic).filter(canRun), ...Object.keys(settings.agents)];
  const tools = choose({ ...builtIn, ...agents }, settings.tools ?? ["default"], "", usual);
  return { tools, hasShell: chosen.some(({ name }) => name === "bash") };
}
