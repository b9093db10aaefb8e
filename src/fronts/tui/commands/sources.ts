import { prepareMcpServer } from "../../../features/mcp/prepare.ts";
import { configuredMcpServers } from "../../../features/mcp/servers.ts";
import { attachment } from "../../../job/prompt.ts";
import type { McpServerEntry, McpServerInfo } from "../../../mcp/config.ts";
import { UsageError } from "../../../util/errors.ts";
import { readUserText } from "../../../util/files.ts";
import { plural } from "../../../util/text.ts";
import { didYouMean } from "../../../util/validation.ts";
import type { Choice } from "../dialog.ts";
import type { AppCommand, CommandContext } from "./command.ts";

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

async function changeServers({ conversation, screen, tasks }: CommandContext): Promise<void> {
  const { agent, environment, settings } = conversation;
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
    else {
      await agent.attachMcp(
        await prepareMcpServer(name, entry, { env: environment.env, safety: agent.safety }),
        signal,
      );
    }
    const tools = agent.listMcpServers().find((server) => server.name === name)?.tools;
    screen.notice("info", tools ? `Attached ${name}, with ${plural(tools.length, "tool")}.` : `Detached ${name}.`);
  });
}

async function useSkill(context: CommandContext, args: string): Promise<void> {
  const { conversation, screen } = context;
  const [, name = "", task] = /^(\S*)\s*(.*)$/s.exec(args) ?? [];
  const skill = conversation.skills.find((each) => each.name === name);
  if (skill) {
    const text = Buffer.from(`From ${skill.location}:\n\n${readUserText(skill.location)}`);
    return context.submit(task || "Follow this skill.", await attachment(text, `the skill ${name}`));
  }
  const names = conversation.skills.map((each) => each.name);
  if (name) throw new UsageError(`There is no skill ${name}.${didYouMean(name, names)}`);
  const choices = conversation.skills.map(({ name: value, description }) => ({ value, label: value, description }));
  const chosen = await screen.ask({ title: "Skills", field: "Filter", choices });
  if (chosen) screen.composer.prefix(`/skill ${chosen} `);
}

/** Commands for what gives the model more to work with. */
export const SOURCE_COMMANDS: AppCommand[] = [
  { name: "skill", description: "Have the model follow a skill", run: useSkill },
  { name: "mcp", description: "Attach or detach an MCP server", run: changeServers },
];
