import { expect, test } from "bun:test";
import { extensionModel } from "../../../src/features/extensions/models.ts";
import { agentOn, sdkScript, startHost } from "../../support/extensions.ts";
import { API_KEY, modelServer, say } from "../../support/model-server/index.ts";
import { until } from "../../support/wait.ts";

const serving = (body) =>
  sdkScript(`models: { m: { thinkEnabled: true, thinkLevel: "low", async *stream(request) { ${body} } } }`);

function agentFor(rig) {
  const { config, thinking } = extensionModel(rig.host, "m");
  return agentOn(rig, { model: config, thinking, systemPrompt: "Be brief." });
}

test("a served model gets the conversation, and its fragments make up text, reasoning and calls", async () => {
  await using rig = await startHost({
    a: serving(`
      if (request.messages.length > 1) return yield { content: JSON.stringify(request) };
      yield { reasoning: "hm" };
      yield { content: "On " };
      yield { content: "it.", toolCalls: [{ index: 1, id: "two", function: { name: "echo", arguments: '{"text":"b"}' } }] };
      yield { toolCalls: [{ id: "one", function: { name: "echo", arguments: '{"text"' } }] };
      yield { toolCalls: [{ function: { name: "other", arguments: ':"a"}' } }] };`),
  });
  await using agent = agentFor(rig);
  const { text } = await agent.prompt("go").result;
  const echo = (index, id, value) => ({
    index,
    id,
    type: "function",
    function: { name: "echo", arguments: `{"text":"${value}"}` },
  });
  expect(JSON.parse(text)).toMatchObject({
    systemPrompt: "Be brief.",
    think: "low",
    tools: [{ name: "echo", parameters: { required: ["text"] } }, { name: "act" }],
    messages: [
      { role: "user", content: "go" },
      {
        role: "assistant",
        content: "On it.",
        reasoning_content: "hm",
        tool_calls: [echo(0, "one", "a"), echo(1, "two", "b")],
      },
      { role: "tool", tool_call_id: "one", content: "a" },
      { role: "tool", tool_call_id: "two", content: "b" },
    ],
  });
  const deltas = agent.events.filter(({ type }) => type === "message_update").map(({ delta }) => delta.delta);
  expect(deltas.slice(0, 3)).toEqual(["hm", "On ", "it."]);
});

test.each([
  [{ prompt_tokens: 10, total_tokens: 18 }, 10],
  [{ prompt_tokens: 16, total_tokens: 18 }, 10],
])("cached tokens are counted once in %j", async (counts, input) => {
  const usage = { ...counts, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 6 } };
  await using rig = await startHost({ a: serving(`yield { content: "hi", usage: ${JSON.stringify(usage)} };`) });
  await using agent = agentFor(rig);
  expect((await agent.prompt("go").result).usage).toMatchObject({ input, cacheRead: 6, output: 2, totalTokens: 18 });
});

test.each([
  [`throw new Error("no capacity")`, "no capacity"],
  [`yield { toolCalls: "nonsense" }`, "expected array"],
  [`yield { content: "half" }; process.exit(2)`, "exited with code 2"],
])("a model that does %s fails the run", async (body, reason) => {
  await using rig = await startHost({ a: serving(body) });
  await using agent = agentFor(rig);
  expect(await agent.prompt("go").result).toMatchObject({
    outcome: "failed",
    error: { message: expect.stringContaining(reason) },
  });
});

test("an abort cancels the stream and spares the process", async () => {
  await using rig = await startHost({
    a: serving(`
      yield { content: request.messages.at(-1).content.slice(-4) };
      while (request.messages.at(-1).content === "wait" && !request.signal.aborted) await Bun.sleep(5);
      yield { content: "." };`),
  });
  await using agent = agentFor(rig);
  agent.prompt("wait");
  await until(() => agent.events.some(({ type }) => type === "message_update"));
  await agent.abort();
  expect((await agent.prompt("next").result).text).toBe("next.");
});

test("jobs in one process each reach their own extension", async () => {
  await using one = await startHost({ a: serving(`yield { content: "one" };`) });
  await using two = await startHost({
    a: serving(`yield { content: "two" };`),
    b: serving(`yield { content: "hidden" };`),
  });
  await using first = agentFor(one);
  await using second = agentFor(two);
  const replies = await Promise.all([first, second].map((agent) => agent.prompt("go").result));
  expect(replies.map(({ text }) => text)).toEqual(["one", "two"]);
});

test("a direct model is called at its address with its key", async () => {
  await using server = modelServer([say("direct")], { apiKey: API_KEY });
  const spec = { api: "Anthropic", baseUrl: server.url, apiKey: API_KEY, contextWindow: 42_000 };
  await using rig = await startHost({ a: sdkScript(`models: { m: ${JSON.stringify(spec)} }`) });
  await using agent = agentFor(rig);
  expect((await agent.prompt("go").result).text).toBe("direct");
  expect([server.requests[0].model, agent.model.contextWindow]).toEqual(["m", 42_000]);
});
