import * as z from "zod";
import { grep } from "../../tools/grep.ts";
import { ls } from "../../tools/ls.ts";
import { read } from "../../tools/read.ts";
import type { Limits } from "../core/hooks.ts";
import type { ModelConfig } from "../core/provider.ts";
import { defineTool, errorResult, type Tool } from "../core/tool.ts";
import { checkLimits } from "../loop/options.ts";
import { oneLine } from "../util/text.ts";
import { lastWords } from "./agent-run.ts";
import { paragraphs, systemPrompt, type SystemPromptParts, workingDirectoryLine } from "./system-prompt.ts";

const LIMITS = { maxTurns: 10, maxDurationMs: 300_000 };
const PROMPT = "You do one task for another agent, which sees only your last message. Put all that it needs there.";

export interface SubAgentOptions {
  /** The name of its tool. */
  name: string;
  /** Tells the parent's model what to hand over. */
  description: string;
  systemPrompt?: string | SystemPromptParts;
  /** The parent's by default. */
  model?: ModelConfig;
  /** None by default. Other sub-agents are left out. */
  tools?: readonly Tool[];
  /** For each call: 10 turns, 1,000,000 tokens and 5 minutes by default. The parent's limits apply too. */
  limits?: Limits;
}

const subAgents = new WeakSet<Tool>();

/** A tool that hands a task to an agent with a fresh history, inside the caller's limits, rules and approvals. */
export function subAgent(options: SubAgentOptions): Tool<{ task: string }> {
  const { name, description, model, systemPrompt: prompt = PROMPT } = options;
  const tools = (options.tools ?? []).filter((tool) => !subAgents.has(tool));
  checkLimits(options.limits);
  const { maxTurns = LIMITS.maxTurns, maxDurationMs = LIMITS.maxDurationMs } = options.limits ?? {};
  const tool = defineTool({
    name,
    description,
    input: z.object({ task: z.string().trim().min(1).describe("With all that it needs: it sees nothing else") }),
    // One that can write is exclusive as a whole, so its calls never race with the parent's.
    readOnly: tools.every(({ readOnly }) => readOnly),
    secrets: [model?.apiKey, ...tools.flatMap(({ secrets = [] }) => secrets)],
    detail: ({ task }) => oneLine(task, 200),
    async run({ task }, context) {
      const { workspace, signal, run } = context;
      const { outcome, stopReason, error, messages } = await run.runChild({
        ...{ model, tools, workspace, signal },
        agentId: name,
        prompt: task,
        systemPrompt: paragraphs(systemPrompt(prompt), tools.length > 0 && workingDirectoryLine(run)),
        limits: { ...options.limits, maxTurns, maxDurationMs },
        onEvent: (event) => context.emit({ type: "subAgent", name, event }),
      });
      if (outcome === "completed") return lastWords(messages) || `${name} finished with no answer.`;
      const partial = lastWords(messages.filter((message) => lastWords([message])));
      const problem = `${name} did not finish. ${error?.message ?? `It stopped with ${stopReason}.`}`;
      return errorResult(paragraphs(problem, partial && `Its last words:\n${partial}`));
    },
  });
  subAgents.add(tool);
  return tool;
}

/** A read-only sub-agent that searches the code, so that the parent's context holds only the answer. */
export function explore(overrides: Partial<SubAgentOptions> = {}): Tool<{ task: string }> {
  return subAgent({
    name: "explore",
    description:
      "Have a read-only agent search the code and answer a question about it. For questions that would take " +
      "many searches; several can run at once.",
    systemPrompt: `${PROMPT} Search the code to answer its question, in few turns of many calls. Cite path:line.`,
    tools: [read, ls, grep],
    ...overrides,
  });
}
