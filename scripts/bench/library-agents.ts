import { join } from "node:path";
import * as z from "zod";
import { Agent, defineTool, type ModelConfig, type Reply, usageOf } from "../../src/index.ts";

/** `turns - 1` replies call a tool that does nothing, and the last one streams `deltas` words. */
export interface Work {
  turns: number;
  deltas: number;
}

/** Builds an agent, runs the work while following its events, and gives the calls and deltas that it saw. */
export type Contender = (work: Work) => Promise<{ calls: number; deltas: number }>;

const WORD = "word ";
const ECHO = { name: "echo", description: "Echo the text." };
const INPUT = z.object({ text: z.string() });

export function phi(follow: "listener" | "iterator"): Contender {
  const echo = defineTool({ ...ECHO, input: INPUT, run: ({ text }) => text });
  return async ({ turns, deltas }) => {
    let turn = 0;
    const model: ModelConfig = {
      ...{ api: "bench", provider: "bench", id: "bench" },
      async stream(_request, stream): Promise<Reply> {
        const usage = usageOf({ input: 10, output: 10 });
        if (++turn < turns) {
          const content = [{ type: "toolCall" as const, id: `call_${turn}`, name: "echo", arguments: { text: "hi" } }];
          return { content, stopReason: "toolUse", usage };
        }
        for (let sent = 0; sent < deltas; sent++) {
          const backlog = stream.onDelta({ type: "text", delta: WORD });
          if (backlog) await backlog;
        }
        return { content: [{ type: "text", text: WORD.repeat(deltas) }], stopReason: "stop", usage };
      },
    };
    const seen = { calls: 0, deltas: 0 };
    const count = ({ type }: { type: string }): void => {
      if (type === "message_update") seen.deltas++;
      else if (type === "tool_execution_end") seen.calls++;
    };
    // With a key, as any real agent has, so that everything is searched for it.
    await using agent = new Agent({
      model: { ...model, apiKey: "sk-bench-0123456789" },
      tools: [echo],
      limits: { maxTurns: turns },
    });
    if (follow === "listener") agent.subscribe(count);
    const run = agent.prompt("Go");
    if (follow === "iterator") for await (const event of run) count(event);
    await run.result;
    return seen;
  };
}

interface PiAgents {
  Agent: new (options: object) => {
    subscribe(listener: (event: { type: string }) => void): void;
    prompt(text: string): Promise<void>;
  };
}

interface PiStreams {
  AssistantMessageEventStream: new () => { push(event: object): void };
}

export async function pi(modules: string): Promise<Contender> {
  const load = (name: string): Promise<unknown> => import(join(modules, "@earendil-works", name, "dist/index.js"));
  const { Agent: PiAgent } = (await load("pi-agent-core")) as PiAgents;
  const { AssistantMessageEventStream } = (await load("pi-ai")) as PiStreams;
  const parameters = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const execute = async (_id: string, { text }: { text: string }): Promise<object> => ({
    content: [{ type: "text", text }],
  });
  const tools = [{ ...ECHO, label: "echo", parameters, execute }];
  return async ({ turns, deltas }) => {
    let turn = 0;
    function streamFn(): object {
      const calls = ++turn < turns;
      const block = calls
        ? { type: "toolCall", id: `call_${turn}`, name: "echo", arguments: { text: "hi" } }
        : { type: "text", text: WORD.repeat(deltas) };
      const stopReason = calls ? "toolUse" : "stop";
      const message = { role: "assistant", content: [block], stopReason, usage: usageOf(), timestamp: Date.now() };
      const stream = new AssistantMessageEventStream();
      stream.push({ type: "start", partial: message });
      for (let sent = 0; !calls && sent < deltas; sent++) {
        stream.push({ type: "text_delta", contentIndex: 0, delta: WORD, partial: message });
      }
      stream.push({ type: "done", reason: stopReason, message });
      return stream;
    }
    const seen = { calls: 0, deltas: 0 };
    const agent = new PiAgent({ initialState: { tools }, streamFn });
    agent.subscribe(({ type }) => {
      if (type === "message_update") seen.deltas++;
      else if (type === "tool_execution_end") seen.calls++;
    });
    await agent.prompt("Go");
    return seen;
  };
}

interface VercelAi {
  streamText: (options: object) => { fullStream: AsyncIterable<{ type: string }> };
  stepCountIs: (count: number) => unknown;
}

export async function vercel(modules: string): Promise<Contender> {
  const { streamText, stepCountIs } = (await import(join(modules, "ai/dist/index.js"))) as VercelAi;
  const tools = { echo: { ...ECHO, inputSchema: INPUT, execute: ({ text }: { text: string }) => text } };
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: 10 } };
  return async ({ turns, deltas }) => {
    let turn = 0;
    function start(stream: ReadableStreamDefaultController<object>): void {
      const calls = ++turn < turns;
      if (calls) {
        stream.enqueue({ type: "tool-call", toolCallId: `call_${turn}`, toolName: "echo", input: '{"text":"hi"}' });
      } else {
        stream.enqueue({ type: "text-start", id: "0" });
        for (let sent = 0; sent < deltas; sent++) stream.enqueue({ type: "text-delta", id: "0", delta: WORD });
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
