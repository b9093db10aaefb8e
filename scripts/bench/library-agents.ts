import { join } from "node:path";
import * as z from "zod";
import { Agent, defaultTools, defineTool, type ModelConfig, type Reply, usageOf } from "../../src/index.ts";

/** `turns - 1` replies call a tool that does nothing, and the last one streams `deltas` words. */
export interface Work {
  turns: number;
  deltas: number;
  /** As a coding agent has it: phi's six default tools are offered too, and each result is 2 KB. */
  coding?: boolean;
}

/** Builds an agent, runs the work while following its events, and gives the calls and deltas that it saw. */
export type Contender = (work: Work) => Promise<{ calls: number; deltas: number }>;

type Follow = "listener" | "iterator";

class Tally {
  calls = 0;
  deltas = 0;

  readonly count = ({ type }: { type: string }): void => {
    if (type === "message_update") this.deltas++;
    else if (type === "tool_execution_end") this.calls++;
  };
}

const WORDS = "The test fails because the parser skips blank lines, so I changed it to count them as well. ".split(
  /(?= )/,
);
const LISTING = "  12 | export function parse(source: string): Row[] {\n".repeat(38);
const ECHO = { name: "echo", description: "Echo the text." };
const INPUT = z.object({ text: z.string() });

function wordAt(index: number): string {
  return WORDS[index % WORDS.length] ?? "";
}

const answers = new Map<number, string>();

function answerOf(deltas: number): string {
  return answers.getOrInsertComputed(deltas, () => Array.from({ length: deltas }, (_, at) => wordAt(at)).join(""));
}

function answerTo(text: string): string {
  return text === "list" ? LISTING : text;
}

export function phi(follow: Follow): Contender {
  const echo = defineTool({ ...ECHO, input: INPUT, run: ({ text }) => answerTo(text) });
  return async ({ turns, deltas, coding }) => {
    const text = coding ? "list" : "hi";
    let turn = 0;
    const model: ModelConfig = {
      ...{ api: "bench", provider: "bench", id: "bench" },
      async stream(_request, stream): Promise<Reply> {
        const usage = usageOf({ input: 10, output: 10 });
        if (++turn < turns) {
          const content = [{ type: "toolCall" as const, id: `call_${turn}`, name: "echo", arguments: { text } }];
          return { content, stopReason: "toolUse", usage };
        }
        for (let sent = 0; sent < deltas; sent++) {
          const backlog = stream.onDelta({ type: "text", delta: wordAt(sent) });
          if (backlog) await backlog;
        }
        return { content: [{ type: "text", text: answerOf(deltas) }], stopReason: "stop", usage };
      },
    };
    const seen = new Tally();
    // With a key, as any real agent has, so that everything is searched for it.
    await using agent = new Agent({
      model: { ...model, apiKey: "sk-bench-0123456789" },
      tools: coding ? [...defaultTools(), echo] : [echo],
      limits: { maxTurns: turns },
    });
    if (follow === "listener") agent.subscribe(seen.count);
    const run = agent.prompt("Go");
    if (follow === "iterator") for await (const event of run) seen.count(event);
    await run.result;
    return seen;
  };
}

interface PiAgents {
  Agent: new (options: object) => {
    subscribe(listener: (event: { type: string }) => void): void;
    prompt(text: string): Promise<void>;
  };
  agentLoop: (...args: unknown[]) => AsyncIterable<{ type: string }>;
}

interface PiStreams {
  AssistantMessageEventStream: new () => { push(event: object): void };
}

export async function pi(modules: string, follow: Follow): Promise<Contender> {
  const load = (name: string): Promise<unknown> => import(join(modules, "@earendil-works", name, "dist/index.js"));
  const { Agent: PiAgent, agentLoop } = (await load("pi-agent-core")) as PiAgents;
  const { AssistantMessageEventStream } = (await load("pi-ai")) as PiStreams;
  const parameters = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const execute = async (_id: string, { text }: { text: string }): Promise<object> => ({
    content: [{ type: "text", text: answerTo(text) }],
  });
  const echo = { ...ECHO, label: "echo", parameters, execute };
  const others = defaultTools().map(({ name, description, parameters }) => ({
    name,
    description,
    label: name,
    parameters,
    execute,
  }));
  return async ({ turns, deltas, coding }) => {
    const text = coding ? "list" : "hi";
    const tools = coding ? [...others, echo] : [echo];
    let turn = 0;
    function streamFn(): object {
      const calls = ++turn < turns;
      const block = calls
        ? { type: "toolCall", id: `call_${turn}`, name: "echo", arguments: { text } }
        : { type: "text", text: answerOf(deltas) };
      const stopReason = calls ? "toolUse" : "stop";
      const message = { role: "assistant", content: [block], stopReason, usage: usageOf(), timestamp: Date.now() };
      const stream = new AssistantMessageEventStream();
      stream.push({ type: "start", partial: message });
      for (let sent = 0; !calls && sent < deltas; sent++) {
        stream.push({ type: "text_delta", contentIndex: 0, delta: wordAt(sent), partial: message });
      }
      stream.push({ type: "done", reason: stopReason, message });
      return stream;
    }
    const seen = new Tally();
    if (follow === "listener") {
      const agent = new PiAgent({ initialState: { tools }, streamFn });
      agent.subscribe(seen.count);
      await agent.prompt("Go");
    } else {
      const prompts = [{ role: "user", content: "Go", timestamp: Date.now() }];
      const config = { model: { provider: "bench" }, convertToLlm: (messages: unknown) => messages };
      for await (const event of agentLoop(prompts, { messages: [], tools }, config, undefined, streamFn)) {
        seen.count(event);
      }
    }
    return seen;
  };
}

interface VercelAi {
  streamText: (options: object) => { fullStream: AsyncIterable<{ type: string }> };
  jsonSchema: (schema: object) => unknown;
  stepCountIs: (count: number) => unknown;
}

export async function vercel(modules: string): Promise<Contender> {
  const { streamText, stepCountIs, jsonSchema } = (await import(join(modules, "ai/dist/index.js"))) as VercelAi;
  const echo = { ...ECHO, inputSchema: INPUT, execute: ({ text }: { text: string }) => answerTo(text) };
  const others = Object.fromEntries(
    defaultTools().map(({ name, description, parameters }) => [
      name,
      { ...echo, description, inputSchema: jsonSchema(parameters) },
    ]),
  );
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: 10 } };
  return async ({ turns, deltas, coding }) => {
    const input = JSON.stringify({ text: coding ? "list" : "hi" });
    const tools = coding ? { ...others, echo } : { echo };
    let turn = 0;
    function start(stream: ReadableStreamDefaultController<object>): void {
      const calls = ++turn < turns;
      if (calls) {
        stream.enqueue({ type: "tool-call", toolCallId: `call_${turn}`, toolName: "echo", input });
      } else {
        stream.enqueue({ type: "text-start", id: "0" });
        for (let sent = 0; sent < deltas; sent++) stream.enqueue({ type: "text-delta", id: "0", delta: wordAt(sent) });
        stream.enqueue({ type: "text-end", id: "0" });
      }
      stream.enqueue({ type: "finish", finishReason: { unified: calls ? "tool-calls" : "stop" }, usage });
      stream.close();
    }
    const model = {
      ...{ specificationVersion: "v4", provider: "bench", modelId: "bench", supportedUrls: {} },
      doStream: async () => ({ stream: new ReadableStream({ start }) }),
    };
    const seen = { calls: 0, deltas: 0 };
    for await (const { type } of streamText({ model, tools, prompt: "Go", stopWhen: stepCountIs(turns) }).fullStream) {
      if (type === "text-delta") seen.deltas++;
      else if (type === "tool-result") seen.calls++;
    }
    return seen;
  };
}
