import { expect, test } from "bun:test";
import { giveUp } from "../../tools/give-up.ts";
import { Agent } from "../../src/agent/agent.ts";
import { textBlock, userMessage } from "../../src/core/messages.ts";
import { playbackModel } from "../../src/session/replay.ts";

test("a side call, such as a summary, uses up none of the stored replies", async () => {
  const model = playbackModel({ provider: "test", id: "model" }, [
    { content: [textBlock("Stored")], stopReason: "stop" },
  ]);
  const summarise = {
    onStart: async (run) => void (await run.complete({ system: "", messages: [userMessage("Sum up")] })),
  };
  await using agent = new Agent({ model, env: {}, tools: [giveUp], hooks: [summarise] });
  expect(await agent.prompt("Go").result).toMatchObject({ text: "Stored", cost: 0 });
});
