// An agent with the default tools, shown in the terminal. It needs ANTHROPIC_API_KEY.
import { Agent, defaultTools, model, terminalRenderer } from "phi";

await using agent = new Agent({
  model: model("anthropic/claude-sonnet-5-6"),
  tools: defaultTools(),
  renderer: terminalRenderer(),
});

const { outcome, error } = await agent.prompt("What does this project do?").result;
if (outcome !== "completed") {
  console.error(error?.message);
  process.exitCode = 1;
}
