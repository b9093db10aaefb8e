// The loop for those who keep their own state: here, one turn at a time.
import { agentLoop, agentLoopContinue, defaultTools, type LoopContext } from "phi";
import { call, say, scripted } from "phi/testing";

const context: LoopContext = { systemPrompt: "Be brief.", messages: [], tools: defaultTools() };
const options = { model: scripted(call("ls"), say("One file.")), limits: { maxTurns: 1 } };

let result = await agentLoop("What is here?", context, options).result;
while (result.stopReason === "maxTurns") {
  console.log(`Paused with ${context.messages.length} messages`);
  result = await agentLoopContinue(context, options).result;
}
console.log(result.text);
