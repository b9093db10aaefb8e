import { ProviderError } from "../src/core/errors.ts";
import type { ModelConfig, ModelRequest, ModelStream, Provider, Reply } from "../src/core/provider.ts";
import { inputTokens, type Usage, usageOf } from "../src/core/usage.ts";
import { byIdentity } from "./memo.ts";
import type { Remedy } from "./refusals.ts";
import { addConcessions, type Concessions } from "./request/concessions.ts";
import { prepare } from "./request/prepare.ts";

/** Each is a refused request, which costs nothing. Only a backend with many tools to object to comes near this. */
const MAX_REMEDIES = 16;

interface Memory {
  concessions: Concessions;
  /** The notices that have been given. */
  said: Set<string>;
}

/** Every job makes its own model configs, so what is learnt of one lasts as long as the job. */
const memoryOf = byIdentity((_model: ModelConfig): Memory => ({ concessions: {}, said: new Set() }));

/**
 * Sends a request, and again without each part that the backend refuses. What was given up is reported and remembered
 * only once a request has been taken, since until then it may not have been the cause.
 */
export async function negotiate(
  adapter: Provider,
  { request, apiKey }: { request: ModelRequest; apiKey?: string },
  stream: ModelStream,
): Promise<Reply> {
  const memory = memoryOf(request.model);
  const asked = { ...request, model: { ...request.model, apiKey } };
  const remedies: Remedy[] = [];
  let made = memory.concessions;
  let answering = false;
  const settle = (): void => {
    answering = true;
    for (const { concessions, notice, once } of remedies.splice(0)) {
      if (!once) memory.concessions = addConcessions(memory.concessions, concessions);
      if (!memory.said.has(notice)) stream.onNotice(`${request.model.provider} ${notice}`);
      memory.said.add(notice);
    }
  };

  for (;;) {
    const prepared = prepare(asked, stream, made);
    const withInput = (usage: Usage): Usage =>
      inputTokens(usage) > 0 ? usage : usageOf({ ...prepared.estimate, output: usage.output });
    try {
      const reply = await adapter(prepared.request, {
        signal: stream.signal,
        onActivity: () => stream.onActivity(),
        onKeepAlive: () => stream.onKeepAlive?.(),
        onNotice: (message) => stream.onNotice(message),
        onAccepted: (used) => stream.onAccepted?.(() => withInput(used())),
        onDelta(delta) {
          if (!answering) settle();
          return stream.onDelta(delta);
        },
      });
      settle();
      return prepared.restore(reply);
    } catch (error) {
      if (!(error instanceof ProviderError) || answering || remedies.length === MAX_REMEDIES) throw error;
      const { remedyFor } = await import("./refusals.ts");
      const remedy = remedyFor({ error, asked, sent: prepared.request, made });
      if (!remedy) throw error;
      remedies.push(remedy);
      made = addConcessions(made, remedy.concessions);
    }
  }
}
