import { modelFacts } from "../../providers/catalog/index.ts";
import { addSpend, noSpend, type Spend, spendOf, usageOf } from "../../src/core/usage.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { BYTES_PER_TOKEN, PromptCache } from "../../test/support/model-server/prompt-cache.ts";
import { protocolAt } from "../../test/support/model-server/protocols/index.ts";
import { LAST_WORD } from "./model.ts";
import { shellToolIn } from "./shell-tools.ts";

/** How long the vendor takes to read a prompt. Requests that overlap by this much cannot share what they write. */
const LATENCY_MS = 500;

/** Whatever an agent calls its model, it is billed as the default one of the protocol. The two have the same prices. */
const BILLED_AS: Record<string, [backend: string, id: string]> = {
  "anthropic-messages": ["anthropic", "claude-sonnet-5-6"],
  "openai-responses": ["openai", "gpt-6.2-sol"],
};

export interface BillingModel extends AsyncDisposable {
  url: string;
  bill: Spend;
  requests: number;
  /** The jobs that got to the answer with the project's instructions and the last command's output in their request. */
  finished: number;
}

/** Has every job run the commands and then answer, and keeps the bill. It starts with an empty cache. */
export function billingModel(commands: readonly string[], expected: readonly string[]): BillingModel {
  const cache = new PromptCache();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const protocol = request.method === "POST" ? protocolAt(request.url) : undefined;
      const [backend, id] = BILLED_AS[protocol?.name ?? ""] ?? [];
      if (!protocol || !backend || !id) return new Response(null, { status: 404 });
      const raw = await request.text();
      const cached = cache.lookUp(id, JSON.parse(raw) as JsonObject);
      await Bun.sleep(LATENCY_MS);
      cached.write();

      const step = new Set(raw.match(/call_step\d+/g)).size;
      const [shell, command] = [shellToolIn(raw), commands[step]];
      const json = shell && command ? JSON.stringify(shell.args(command)) : undefined;
      const calls = shell && json ? [{ id: `call_step${step}`, name: shell.name, json }] : [];
      const usage = usageOf({ ...cached.usage, output: Math.ceil((json ?? LAST_WORD).length / BYTES_PER_TOKEN) });
      model.requests++;
      model.bill = addSpend(model.bill, spendOf(usage, modelFacts(backend, id)?.cost));
      if (shell && !command && expected.every((text) => raw.includes(text))) model.finished++;
      const { content, end } = protocol.encode({
        model: id,
        text: json ? undefined : LAST_WORD,
        calls,
        usage,
        sign: () => "",
      });
      return new Response([...content, ...end].join(""), { headers: { "content-type": protocol.contentType } });
    },
  });
  const model: BillingModel = {
    url: server.url.origin,
    bill: noSpend(),
    requests: 0,
    finished: 0,
    [Symbol.asyncDispose]: () => server.stop(true),
  };
  return model;
}
