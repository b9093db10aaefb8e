import { UsageError } from "../../core/errors.ts";
import { readUserText } from "../../core/files.ts";
import { plural } from "../../core/text.ts";
import { didYouMean } from "../../core/validation.ts";
import { configuredMcpServers, prepareMcpServer } from "../../job/features/mcp.ts";
import { attachment } from "../../job/prompt.ts";
import type { McpServerEntry, McpServerInfo } from "../../mcp/config.ts";
import type { Choice } from "../dialog.ts";
import type { Command, CommandContext } from "./command.ts";

/** With an entry it is to be attached, else detached. */
interface ServerChange {
  name: string;
  entry?: McpServerEntry;
}

function attachedChoice({ name, state, tools, error }: McpServerInfo): Choice<ServerChange> {
  const description = state === "connected" ? plural(tools.length, "tool") : (error ?? state);
  return { value: { name }, label: `Detach ${name}`, description };
}

/** `NAME URL`, or `NAME COMMAND ARGS`. */
function typedServer(text: string): Choice<ServerChange> | undefined {
  const [name = "", target, ...args] = text.split(/\s+/);
  if (!target) return undefined;
  const entry = /^https?:\/\//.test(target) ? { url: target } : { command: target, args };
  return { value: { name, entry }, label: `Attach ${name}`, description: [target, ...args].join(" ") };
}

async function changeServers({ chat, screen, tasks }: CommandContext): Promise<void> {
  const { agent, host, settings } = chat;
  const attached = agent.listMcpServers();
  const available = Object.entries(await configuredMcpServers(settings))
    .filter(([name]) => !attached.some((server) => server.name === name))
    .map(([name, entry]) => ({ value: { name, entry }, label: `Attach ${name}`, description: "From the config" }));
  const choices = [...attached.map(attachedChoice), ...available];
  const field = "Filter, or type a name and then a URL or command";
  const change = await screen.ask({ title: "MCP servers", field, choices, typed: typedServer });
  if (!change) return;

  const { name, entry } = change;
  await tasks.run(`${entry ? "Attaching" : "Detaching"} ${name}`, async (signal) => {
    if (!entry) await agent.detachMcp(name);
    else await agent.attachMcp(prepareMcpServer(name, entry, { env: host.env, safety: agent.safety }), signal);
    const tools = agent.listMcpServers().find((server) => server.name === name)?.tools;
    screen.notice("info", tools ? `Attached ${name}, with ${plural(tools.length, "tool")}.` : `Detached ${name}.`);
  });
}

function reload({ chat: { extensions }, screen, tasks }: CommandContext, only: string): Promise<void> {
  return tasks.run("Reloading", async () => {
    await extensions.reload(only || undefined);
    const names = extensions.extensions.flatMap(({ name, state }) => (state === "running" ? [name] : []));
    screen.notice("info", names.length > 0 ? `Extensions running: ${names.join(", ")}` : "No extension is running.");
  });
}

async function useSkill(context: CommandContext, args: string): Promise<void> {
  const { chat, screen } = context;
  const [, name = "", task] = /^(\S*)\s*(.*)$/s.exec(args) ?? [];
  const skill = chat.skills.find((each) => each.name === name);
  if (skill) {
    const text = Buffer.from(`From ${skill.location}:\n\n${readUserText(skill.location)}`);
    return context.submit(task || "Follow this skill.", await attachment(text, `the skill ${name}`));
  }
  const names = chat.skills.map((each) => each.name);
  if (name) throw new UsageError(`There is no skill ${name}.${didYouMean(name, names)}`);
  const choices = chat.skills.map(({ name: value, description }) => ({ value, label: value, description }));
  const chosen = await screen.ask({ title: "Skills", field: "Filter", choices });
  if (chosen) screen.composer.prefix(`/skill ${chosen} `);
}

/** Commands for what gives the model more to work with. */
export const SOURCE_COMMANDS: Command[] = [
  { name: "skill", description: "Have the model follow a skill", run: useSkill },
  { name: "mcp", description: "Attach or detach an MCP server", run: changeServers },
  {
    name: "extensions",
    description: "List the extensions",
    async run(context) {
      const each = context.chat.extensions.extensions.map(({ name, state, problem }) => ({
        value: name,
        label: `Reload ${name}`,
        description: problem ? `${state}: ${problem}` : state,
      }));
      const all = { value: "", label: "Reload all", description: "Finds new ones too" };
      const only = await context.screen.ask({ title: "Extensions", field: "Filter", choices: [all, ...each] });
      if (only !== undefined) await reload(context, only);
    },
  },
  { name: "reload", description: "Start the extensions afresh", run: reload },
];
