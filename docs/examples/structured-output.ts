// Typed answers: at the end of a run, and from one call with no agent.
import { Agent, focus } from "phi";
import { call, say, scripted } from "phi/testing";
import * as z from "zod";

const review = z.object({ approve: z.boolean(), reasons: z.array(z.string()) });

await using agent = new Agent({ model: scripted(call("respond_json", { approve: false, reasons: ["No tests"] })) });
const { output } = await agent.prompt("Review the change", { output: review }).result;
console.log(output?.approve ? "Approved" : `Rejected: ${output?.reasons.join(", ")}`);

const { result } = await focus({
  model: scripted(say('{"label": "bug"}')),
  systemPrompt: "Label the issue.",
  input: { Title: "Crash on start", Body: "Since the last release." },
  output: z.object({ label: z.enum(["bug", "feature", "question"]) }),
});
console.log(result.label);
