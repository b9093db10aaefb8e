import { describe, expect, test } from "bun:test";
import * as z from "zod";
import { focus, FocusError, ProviderError } from "../../src/index.ts";
import { agentWith, call, hang, say, scripted, texts } from "../support/agent.ts";

const output = z.object({ n: z.number() });
const native = (...steps) => ({ ...scripted(...steps), structuredOutput: true });

test("with a JSON mode the schema goes into the request, for that run alone", async () => {
  await using agent = agentWith(native(say('```json\n{"n": 1}\n```'), say("Free")));
  expect(await agent.ask("Go", { output })).toMatchObject({ output: { n: 1 }, text: '{"n":1}' });
  expect((await agent.ask()).text).toBe("Free");
  expect(agent.requests.map((request) => request.output?.type)).toEqual(["json_schema", undefined]);
});

test("without one the answer comes through a tool, whatever its type", async () => {
  await using agent = agentWith([call("respond_json", { value: [1, 2] })]);
  expect(await agent.ask("Go", { output: z.array(z.number()) })).toMatchObject({ stopReason: "stop", output: [1, 2] });
  expect(agent.tools.map(({ name }) => name)).toEqual(["echo"]);
});

test("a mismatch goes back twice with its reasons, and is then an error and never free text", async () => {
  await using agent = agentWith([say("Sure!"), call("respond_json", { n: "1" }), say("It is 1")], { output });
  expect(await agent.ask()).toMatchObject({
    outcome: "failed",
    error: { kind: "schema_mismatch" },
    text: "",
    output: undefined,
  });
  expect(texts(agent.requests[2].messages).at(-1)).toContain("n: Invalid input");
});

test("a follow-up is taken after an answer, and needs an answer of its own", async () => {
  await using agent = agentWith([call("respond_json", { n: 1 }), call("echo"), call("respond_json", { n: 2 })], {
    output,
  });
  agent.followUp("Add one");
  expect((await agent.ask()).output).toEqual({ n: 2 });
});

test("an answer that a later check sent back is not the result", async () => {
  const hooks = [{ onStopping: () => ({ continueWith: "Wrong" }) }];
  await using agent = agentWith([call("respond_json", { n: 1 }), call("echo")], {
    output,
    hooks,
    limits: { maxTurns: 2 },
  });
  expect(await agent.ask()).toMatchObject({ stopReason: "maxTurns", output: undefined });
});

describe("focus", () => {
  const ask = (model, more) =>
    focus({ model, systemPrompt: "Count.", input: { Text: "a b", Unit: "words" }, output, ...more });

  test("is one typed call with no tools", async () => {
    const model = native(say('{ "n": 2 }'));
    expect(await ask(model)).toMatchObject({ result: { n: 2 }, rawResponse: '{ "n": 2 }' });
    expect(model.requests).toMatchObject([
      { system: expect.stringMatching(/^Count\./), tools: [], output: { type: "json_schema" } },
    ]);
    expect(texts(model.requests[0].messages)).toEqual(["# Text\na b\n\n# Unit\nwords"]);
  });

  test.each([
    [hang, { timeoutMs: 10 }, { kind: "timeout" }],
    [new ProviderError("quota", "Spent"), {}, { kind: "llm", message: "Spent" }],
    [say("Two"), {}, { kind: "parse", raw: "Two" }],
    [say('{"n":"2"}'), {}, { kind: "parse", raw: '{"n":"2"}' }],
  ])("names its failure (%#)", async (step, more, expected) => {
    const error = await ask(scripted(step), more).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(FocusError);
    expect(error).toMatchObject(expected);
  });
});
