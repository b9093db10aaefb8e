import type { Agent } from "../../agent/agent.ts";
import { paragraphs } from "../../agent/system-prompt.ts";
import type { Hooks, RunContext } from "../../core/hooks.ts";
import type { JobContext, JobPlugin } from "../../job/feature.ts";
import { failure } from "../../job/result.ts";
import { messageOf, PhiError, UsageError } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { prepareMcpServer } from "./prepare.ts";
import { expandPrompt } from "./prompts.ts";
import type { ConfiguredServer } from "./servers.ts";

const MAX_INSTRUCTIONS_LENGTH = 8000;

type NamedServer = [name: string, entry: ConfiguredServer];

async function attach(
  agent: Agent,
  [name, entry]: NamedServer,
  { environment, safety, signal }: JobContext,
): Promise<void> {
  try {
    await agent.attachMcp(await prepareMcpServer(name, entry, { env: environment.env, safety }), signal);
  } catch (error) {
    signal.throwIfAborted();
    const message = safety.mask(messageOf(error));
    if (entry.required) throw error instanceof UsageError ? error : new PhiError("mcp", message);
    agent.notice({ level: "warning", message: `Going on without a server's tools: ${message}` });
  }
}

/** Each server's go in once, in a block that they cannot close. */
function addInstructions(agent: Agent, run: RunContext): void {
  for (const { name, instructions } of agent.listMcpServers()) {
    const opening = `<mcp_instructions server=${JSON.stringify(name)}>`;
    if (!instructions?.trim() || run.systemPrompt.includes(opening)) continue;
    const text = clip(agent.safety.mask(instructions).trim(), MAX_INSTRUCTIONS_LENGTH).replaceAll(
      "</mcp_",
      "</\u200bmcp_",
    );
    run.systemPrompt = paragraphs(run.systemPrompt, `${opening}\n${text}\n</mcp_instructions>`);
  }
}

export function jobPlugin(job: JobContext, servers: readonly NamedServer[]): JobPlugin {
  let agent: Agent;
  const hooks: Hooks = {
    // A hook that throws would be skipped, and the model be sent the bare command.
    onInput: (messages, run) =>
      expandPrompt(messages, agent, run.signal).catch((error: unknown) => run.stop(failure(error))),
    onStart: (run) => addInstructions(agent, run),
  };
  return {
    agent: { hooks: [hooks] },
    async ready(built) {
      agent = built;
      await Promise.all(servers.map((server) => attach(agent, server, job)));
    },
  };
}
