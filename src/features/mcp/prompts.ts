import type { Agent } from "../../agent/agent.ts";
import { type Message, textBlock } from "../../core/messages.ts";
import type { Conversation, ConversationPlugin } from "../../job/conversation.ts";
import type { McpPrompt } from "../../mcp/config.ts";
import { PhiError, UsageError } from "../../util/errors.ts";

const WORD = /"([^"]*)"|'([^']*)'|(\S+)/g;

function usageOf({ command, arguments: wanted }: McpPrompt): string {
  return [
    `/${command}`,
    ...wanted.map(({ name, required }) => (required ? name.toUpperCase() : `[${name.toUpperCase()}]`)),
  ].join(" ");
}

/** Words fill the arguments in order, and the last one takes what is left. */
function argumentsFor(prompt: McpPrompt, line: string): Record<string, string> {
  const words = [...line.matchAll(WORD)];
  const values: Record<string, string> = {};
  for (const [index, { name, required }] of prompt.arguments.entries()) {
    const word = words[index];
    const takesRest = index === prompt.arguments.length - 1 && words.length > index + 1;
    if (word) values[name] = takesRest ? line.slice(word.index).trim() : (word[1] ?? word[2] ?? word[0]);
    else if (required) throw new UsageError(`The argument ${name} is missing. Use: ${usageOf(prompt)}`);
  }
  return values;
}

function promptsOf(agent: Agent): McpPrompt[] {
  return agent.listMcpServers().flatMap(({ prompts = [] }) => prompts);
}

/** Replaces `/SERVER:PROMPT ARGS` at the end of a prompt with what the server makes of it. Other text stays. */
export async function expandPrompt(
  messages: readonly Message[],
  agent: Agent,
  signal: AbortSignal,
): Promise<Message[] | undefined> {
  const message = messages.at(-1);
  if (message?.role !== "user") return undefined;
  const block = message.content.at(-1);
  const [, command, line = ""] = (block?.type === "text" && /^\/(\S+)\s*(.*)$/s.exec(block.text)) || [];
  const prompt = promptsOf(agent).find((each) => each.command === command);
  if (!prompt) return undefined;
  const filled = await prompt.get(argumentsFor(prompt, line), signal);
  if (filled.length === 0) throw new PhiError("mcp", `/${command} gave an empty prompt.`);
  const rest = prompt.arguments.length === 0 && line ? [textBlock(line)] : [];
  return [...messages.slice(0, -1), { ...message, content: [...message.content.slice(0, -1), ...filled, ...rest] }];
}

/** Offers each prompt of each server as a command. */
export function conversationPlugin(conversation: Conversation): ConversationPlugin {
  return {
    userCommands: () =>
      promptsOf(conversation.agent).map((prompt) => ({
        name: prompt.command,
        description: prompt.description ?? usageOf(prompt),
        needsArgs: prompt.arguments.some(({ required }) => required),
        run: (_ui, args) => conversation.environment.person.submit(`/${prompt.command} ${args}`.trimEnd()),
      })),
  };
}
