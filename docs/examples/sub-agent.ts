// A sub-agent is a tool with a model and tools of its own. Its parent sees only its answer.
import { Agent, defaultTools, subAgent, terminalRenderer } from "phi";
import { call, say, scripted } from "phi/testing";

const researcher = subAgent({
  name: "researcher",
  description: "Find things out by reading the project.",
  model: scripted(call("ls"), say("There is a README.")),
  tools: defaultTools().filter((tool) => tool.readOnly),
  limits: { maxTurns: 5 },
});

await using agent = new Agent({
  model: scripted(call("researcher", { task: "Is the project documented?" }), say("It has a README.")),
  tools: [researcher],
  renderer: terminalRenderer({ output: process.stdout }),
});
await agent.prompt("Check the documentation").result;
