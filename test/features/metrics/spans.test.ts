import { expect, test } from "bun:test";
import * as z from "zod";
import { Agent } from "../../../src/agent/agent.ts";
import { defineTool } from "../../../src/core/tool.ts";
import { startTracing } from "../../../src/features/metrics/otlp.ts";
import { call, say, scripted } from "../../../src/testing.ts";
import { collector } from "../../support/otlp.ts";

test("a sub-agent's spans are under the call that started it", async () => {
  using otlp = collector();
  const tracing = startTracing({ OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url });
  const helper = defineTool({
    name: "helper",
    description: "Looks.",
    input: z.object({}),
    async run(_input, { run, signal }) {
      await run.runChild({ agentId: "helper", prompt: "Look", systemPrompt: "", tools: [], signal, onEvent() {} });
      return "Found";
    },
  });
  const model = scripted(call("helper"), say("Found"), say("Done"));
  await using agent = new Agent({ model, env: {}, tools: [helper], hooks: [tracing.hooks] });
  await agent.prompt("Go").result;
  await tracing.close();

  const spans = otlp.spans();
  const parentOf = (span) => spans.find(({ spanId }) => spanId === span.parentSpanId)?.name;
  expect(spans.map((span) => [span.name, parentOf(span)])).toEqual([
    ["chat model", "invoke_agent phi"],
    ["chat model", "invoke_agent helper"],
    ["invoke_agent helper", "execute_tool helper"],
    ["execute_tool helper", "invoke_agent phi"],
    ["chat model", "invoke_agent phi"],
    ["invoke_agent phi", undefined],
  ]);
});
