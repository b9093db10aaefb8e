import * as z from "zod";
import { Agent, defineTool, textOf, usageOf } from "../../src/index.ts";
import { scripted } from "../../src/testing.ts";

export { call, say, scripted, together } from "../../src/testing.ts";

export const tool = (name, run, more = {}) =>
  defineTool({ name, description: name, input: z.looseObject({}), run, ...more });

export const echo = tool("echo", ({ text = "echo" }) => text, { readOnly: true });

/** Never ends by itself. */
export const hang = () => new Promise(() => {});

export const using = (counts, reply) => ({ ...reply, usage: usageOf(counts) });

/** A scripted model whose every reply comes from `step(request, index)`. */
export function endless(step, fields = {}) {
  let index = 0;
  const steps = Array.from({ length: 5000 }, () => (request) => step(request, index++));
  return { ...scripted(...steps), ...fields };
}

/** An agent with an empty environment and no waits between retries, which keeps its `events`. `script`: steps or a model. */
export function agentWith(script, options = {}) {
  const model = Array.isArray(script) ? scripted(...script) : script;
  const agent = new Agent({ model, env: {}, tools: [echo], retry: { initialDelayMs: 0 }, ...options });
  const events = [];
  agent.subscribe((event) => void events.push(event));
  return Object.assign(agent, {
    events,
    requests: model.requests,
    ask: (prompt = "Go", more = {}) => agent.prompt(prompt, more).result,
    eventsOf: (type) => events.filter((event) => event.type === type),
    notices: () => events.flatMap((event) => (event.type === "notice" ? event.message : [])),
  });
}

export const texts = (messages) => messages.flatMap((message) => (message.content ? textOf(message, " ") : []));

export const results = ({ messages }) => texts(messages.filter(({ role }) => role === "toolResult"));

/** What is wrong with one run's events: each start needs its end, and nothing may lie outside the run's own pair. */
export function lifecycleFaults(events) {
  const faults = [];
  const open = new Map();
  for (const [index, { type, seq }] of events.entries()) {
    if (seq !== index) faults.push(`${type} has seq ${seq} at ${index}`);
    const [, kind, edge] = /^(.*)_(start|end)$/.exec(type) ?? [];
    if (kind) open.set(kind, (open.get(kind) ?? 0) + (edge === "start" ? 1 : -1));
    if (open.get(kind) < 0) faults.push(`${type} before its start`);
  }
  for (const [kind, count] of open) if (count > 0) faults.push(`${kind} has no end`);
  if (events[0]?.type !== "agent_start" || events.at(-1).type !== "agent_end") faults.push("events outside the run");
  return faults;
}
