// A tool whose input type, check and JSON Schema come from one zod schema. The model is scripted, so no key is needed.
import { Agent, defineTool } from "phi";
import { call, say, scripted } from "phi/testing";
import * as z from "zod";

const stock = defineTool({
  name: "stock",
  description: "Count the items of a product in the warehouse.",
  readOnly: true,
  input: z.object({ product: z.string() }),
  async run({ product }, context) {
    await context.emit({ type: "progress", text: `Counting ${product}` });
    return `12 ${product}`;
  },
});

const model = scripted(call("stock", { product: "lamps" }), say("There are 12."));
await using agent = new Agent({ model, tools: [stock] });

const run = agent.prompt("How many lamps do we have?");
for await (const event of run) {
  if (event.type === "user_event" && event.event.type === "progress") console.log(event.event.text);
  if (event.type === "tool_execution_end") console.log(`${event.toolName}: ${event.summary}`);
}
console.log((await run.result).text);
