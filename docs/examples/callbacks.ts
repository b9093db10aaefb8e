// Hooks that watch a run, block a call and send the model back to work.
import { Agent, defaultTools, textOf } from "phi";
import { call, say, scripted } from "phi/testing";

const model = scripted(call("bash", { command: "git push" }), say("Done."), say("Done. I did not push."));

await using agent = Agent.builder()
  .model(model)
  .tools(defaultTools())
  .limit(10)
  .beforeTool(({ name }) => console.log(`Calling ${name}`))
  .gateTool(({ call }) => (String(call.arguments.command).includes("push") ? { block: "Do not push." } : undefined))
  .onStopping((_ending, run) => {
    const answer = run.history.findLast((message) => message.role === "assistant");
    if (answer && !textOf(answer).includes("push")) return { continueWith: "Say whether you pushed." };
  })
  .onStop(({ stopReason, turns }) => console.log(`${stopReason} after ${turns} turns`))
  .build();

console.log((await agent.prompt("Ship it").result).text);
