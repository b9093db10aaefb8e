import type { Hooks } from "../core/hooks.ts";
import type { RequestOptions } from "../core/provider.ts";
import type { Spend } from "../core/usage.ts";
import type { LoopOptions } from "../loop/options.ts";
import { messageOf, PhiError, UsageError } from "../util/errors.ts";
import { agentLoop } from "./agent-loop.ts";
import {
  answerInstruction,
  nativeFormat,
  outputContract,
  type OutputOption,
  parseJsonAnswer,
} from "./structured-output.ts";
import { paragraphs } from "./system-prompt.ts";

export interface FocusOptions<Output> extends RequestOptions, Pick<LoopOptions, "model" | "retry"> {
  systemPrompt: string;
  /** Text, or fields by their labels. */
  input: string | Readonly<Record<string, string>>;
  /** Any JSON object by default. */
  output?: OutputOption<Output>;
  /** Covers retries too. A minute by default. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface FocusResult<Output> extends Spend {
  result: Output;
  rawResponse: string;
}

export class FocusError extends PhiError {
  override name = "FocusError";
  override readonly kind: "timeout" | "llm" | "parse";
  /** What the model wrote, if that was the trouble. */
  readonly raw?: string;

  constructor(kind: FocusError["kind"], message: string, raw?: string) {
    super(kind, message);
    this.kind = kind;
    this.raw = raw;
  }
}

/** One typed question to a model, with no tools and no history. Rejects with a `FocusError`, or the signal's reason. */
export async function focus<Output = unknown>(options: FocusOptions<Output>): Promise<FocusResult<Output>> {
  const { systemPrompt, input, output, timeoutMs = 60_000, ...rest } = options;
  const contract = outputContract<Output>(output ?? { type: "json_object" });
  if (!contract) throw new UsageError("focus gives JSON. For text, use agentLoop or an Agent.");

  const labelled = ([label, text]: [string, string]): string => `# ${label}\n${text}`;
  const prompt = typeof input === "string" ? input : paragraphs(...Object.entries(input).map(labelled));
  const context = { systemPrompt: paragraphs(systemPrompt, answerInstruction(contract.schema)), messages: [] };
  const json: Hooks = {
    beforeCompletion: (request) => ({ ...request, output: nativeFormat(contract, request.model) }),
  };
  const limits = { maxTurns: 1, maxDurationMs: timeoutMs };
  const run = agentLoop(prompt, context, { ...rest, limits, hooks: [json], compaction: false, streaming: false });
  const { text, stopReason, error, usage, cost } = await run.result;

  options.signal?.throwIfAborted();
  if (error) throw new FocusError(stopReason === "maxDuration" ? "timeout" : "llm", error.message);
  try {
    return { result: await contract.check(parseJsonAnswer(text)), rawResponse: text, usage, cost };
  } catch (mismatch) {
    throw new FocusError("parse", `The answer does not fit the schema: ${messageOf(mismatch)}`, text);
  }
}
