import { andThen } from "../core/async.ts";
import { isSendable, type Message, type ModelMessage } from "../core/messages.ts";
import type { ModelRequest } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import type { Run } from "./run.ts";
import { toolSet } from "./tool-set.ts";

/** What the model is asked next, as the hooks make it of the history. */
export function buildRequest(run: Run): Awaitable<ModelRequest> {
  return andThen(run.hooks.call("buildView", run.history), requestFor, run);
}

function requestFor(view: readonly Message[], run: Run): Awaitable<ModelRequest> {
  run.signal.throwIfAborted();
  run.sent = sendable(view, run.sent);
  const { thinking, maxTokens, temperature, cache } = run.config;
  return run.hooks.call("beforeCompletion", {
    thinking,
    maxTokens,
    temperature,
    cache,
    model: run.model,
    sessionId: run.sessionId,
    system: run.systemPrompt,
    messages: run.sent,
    tools: toolSet(run.tools).offered,
  });
}

/** A view is mostly the messages that were sent before, which are known without a look at them. */
function sendable(view: readonly Message[], sent: readonly ModelMessage[]): ModelMessage[] {
  let index = 0;
  while (index < sent.length && view[index] === sent[index]) index++;
  while (index < view.length && isSendable(view[index]!)) index++;
  return index < view.length ? view.filter(isSendable) : (view.slice() as ModelMessage[]);
}
