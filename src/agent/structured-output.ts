import * as z from "zod";
import type { Hooks, RunContext, StoppingDecision } from "../core/hooks.ts";
import { fromSource, type Message, textOf, userMessage } from "../core/messages.ts";
import type { ModelConfig, OutputFormat } from "../core/provider.ts";
import { jsonSchemaOf, type Tool } from "../core/tool.ts";
import { messageOf, orUndefined, UsageError } from "../util/errors.ts";
import { isObject, type JsonSchema } from "../util/types.ts";
import { compileJsonSchema, describeIssues } from "../util/validation.ts";
import { paragraphs } from "./system-prompt.ts";

const MAX_CORRECTIONS = 2;

/** The form of a final answer: a zod schema, or a format with plain JSON Schema. */
export type OutputOption<Output = unknown> = z.core.$ZodType<Output> | OutputFormat;

type JsonFormat = Exclude<OutputFormat, { type: "text" }>;

export interface OutputContract<Output> {
  format: JsonFormat;
  schema: JsonSchema;
  /** Gives the value, or throws the reasons why it does not fit. */
  check(value: unknown): Promise<Output>;
}

/** Nothing for plain text. */
export function outputContract<Output>(option: OutputOption<Output>): OutputContract<Output> | undefined {
  if ("_zod" in option) {
    const schema = jsonSchemaOf(option);
    return {
      format: { type: "json_schema", name: "answer", schema },
      schema,
      async check(value: unknown): Promise<Output> {
        const parsed = await z.safeParseAsync(option, value);
        if (!parsed.success) throw new Error(describeIssues(parsed.error));
        return parsed.data;
      },
    };
  }
  if (option.type === "text") return undefined;
  if (option.type !== "json_object" && !(option.type === "json_schema" && isObject(option.schema))) {
    throw new UsageError('output must be a zod schema, or { type: "json_schema", name, schema } for a JSON Schema.');
  }
  const schema = option.type === "json_schema" ? option.schema : { type: "object" };
  return {
    format: option,
    schema,
    async check(value: unknown): Promise<Output> {
      const reasons = (await compileJsonSchema(schema))(value);
      if (reasons) throw new Error(reasons);
      return value as Output;
    },
  };
}

/** Parses an answer that is JSON, bare or in the code fence that models like to add. */
export function parseJsonAnswer(text: string): unknown {
  try {
    return JSON.parse(text.trim().replace(/^```\w*\s*\n([^]*)```$/, "$1"));
  } catch (error) {
    throw new Error(`it is not JSON (${messageOf(error)})`, { cause: error });
  }
}

export function answerInstruction(schema: JsonSchema): string {
  return `Your final answer must be JSON alone, fitting this schema:\n${JSON.stringify(schema)}`;
}

/** JSON modes take only schemas whose root is an object. */
export function nativeFormat(contract: OutputContract<unknown>, model: ModelConfig): JsonFormat | undefined {
  return model.structuredOutput && contract.schema.type === "object" ? contract.format : undefined;
}

/** A tool's arguments must be an object, so any other value goes under `value`. */
function inObject(schema: JsonSchema): JsonSchema {
  const moved = (key: string, value: unknown): unknown =>
    key === "$ref" && typeof value === "string"
      ? value.replace(/^#(?=$|\/(?!\$defs\/|definitions\/))/, "#/properties/value")
      : value;
  const { $defs, definitions, ...value } = JSON.parse(JSON.stringify(schema), moved) as JsonSchema;
  const wrapper = { type: "object", properties: { value }, required: ["value"] };
  return { ...wrapper, ...(isObject($defs) && { $defs }), ...(isObject(definitions) && { definitions }) };
}

/** Holds one run's final answer to a contract: through the provider's JSON mode, else through a tool. */
export class StructuredOutput<Output> {
  /** Present once an answer has passed. */
  accepted?: { value: Output; text: string };
  readonly opening: readonly Message[];
  readonly tools: readonly Tool[];
  readonly hooks: Hooks;
  readonly #contract: OutputContract<Output>;
  #submitted?: { value: unknown };
  #corrections = 0;

  constructor(contract: OutputContract<Output>, model: ModelConfig, forOneRun: boolean) {
    const native = nativeFormat(contract, model) !== undefined;
    const instruction = native
      ? answerInstruction(contract.schema)
      : "When the work is done, give your final answer by calling respond_json.";
    // A change of the system prompt would spoil the prompt cache, for this run and again for the next.
    const inHistory = native && forOneRun;
    this.opening = inHistory ? [fromSource("output", userMessage(`For this request only: ${instruction}`))] : [];
    this.#contract = contract;
    this.tools = native ? [] : [this.#answerTool()];
    this.hooks = {
      beforeCompletion: (request) => ({
        ...request,
        system: inHistory ? request.system : paragraphs(request.system, instruction),
        output: native ? nativeFormat(contract, request.model) : undefined,
      }),
      beforeTurn: () => void (this.#submitted = this.accepted = undefined),
      // Answering through the tool is a stop like any other, after which queued messages are taken.
      afterEach: (run) => this.#submitted && run.stop({ stopReason: "stop" }),
      onStopping: ({ stopReason }, run) => (stopReason === "handoff" ? undefined : this.#judge(run)),
    };
  }

  #answerTool(): Tool {
    const { schema } = this.#contract;
    const wrapped = schema.type !== "object";
    return {
      name: "respond_json",
      description: "Give your final answer. Call this once, when all other work is done.",
      parameters: wrapped ? inObject(schema) : schema,
      readOnly: true,
      // Checked in `#judge`, so that both ways of answering share one count of corrections.
      parse: (args) => (wrapped ? args.value : args),
      run: (value) => {
        this.#submitted = { value };
        return "Received.";
      },
    };
  }

  async #judge(run: RunContext): Promise<StoppingDecision | undefined> {
    const submitted = this.#submitted;
    try {
      const reply = run.history.findLast((message) => message.role === "assistant");
      const value = submitted ? submitted.value : parseJsonAnswer(reply ? textOf(reply) : "");
      const checked = await this.#contract.check(value ?? null);
      // A schema's transform may make what JSON cannot hold, such as a BigInt.
      this.accepted = { value: checked, text: orUndefined(() => JSON.stringify(checked)) ?? JSON.stringify(value) };
      this.#corrections = 0;
      return undefined;
    } catch (error) {
      const message = `The answer does not fit the schema: ${messageOf(error)}`;
      if (++this.#corrections > MAX_CORRECTIONS) {
        return { fail: { stopReason: "error", error: { kind: "schema_mismatch", message } } };
      }
      return {
        continueWith: `${message}\nAnswer again, ${this.tools.length > 0 ? "by calling respond_json" : "with JSON alone"}.`,
      };
    }
  }
}
