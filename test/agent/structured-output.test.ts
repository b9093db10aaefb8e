import { describe, expect, test } from "bun:test";
import * as z from "zod";
import { compileJsonSchema } from "../../src/util/validation.ts";
import { focus, FocusError, ProviderError } from "../../src/index.ts";
import { agentWith, call, hang, say, scripted, texts, tool } from "../support/agent.ts";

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

test("with a JSON mode, one run's schema leaves each request the start of the next", async () => {
  await using agent = agentWith(native(say("Free"), say('{"n": 1}'), say("Free")));
  for (const options of [{}, { output }, {}]) await agent.ask("Go", options);
  const [first, typed, last] = agent.requests;
  expect(texts(typed.messages).at(-1)).toContain('"required":["n"]');
  for (const [before, after] of [
    [first, typed],
    [typed, last],
  ]) {
    expect([after.system, after.tools]).toEqual([before.system, before.tools]);
    expect(after.messages.slice(0, before.messages.length)).toEqual(before.messages);
  }
});

test("a bare JSON Schema is refused, rather than taken to allow any object", async () => {
  await using agent = agentWith([]);
  expect(() => agent.prompt("Go", { output: { type: "object", required: ["n"] } })).toThrow('type: "json_schema"');
});

test("a tool that hands over to a person ends the run with no answer", async () => {
  const handOver = tool("hand_over", () => ({ content: [], stop: "handoff" }));
  await using agent = agentWith([call("hand_over", {})], { tools: [handOver], output });
  const result = await agent.ask();
  expect([result.stopReason, result.turns, result.output]).toEqual(["handoff", 1, undefined]);
});

test("the model is shown a schema that a recursive list fits", async () => {
  const tree = z.array(z.lazy(() => z.union([z.number(), tree])));
  await using agent = agentWith([call("respond_json", { value: [1, [2]] })], { output: tree });
  expect((await agent.ask()).output).toEqual([1, [2]]);
  const check = await compileJsonSchema(agent.requests[0].tools.at(-1).parameters);
  expect([check({ value: [1, [2]] }), check({ value: [{ value: [] }] })]).toEqual([undefined, expect.any(String)]);
});

test("a value that JSON cannot hold is given with the answer's own text", async () => {
  await using agent = agentWith(native(say('{"n":"1"}')), { output: z.object({ n: z.string().transform(BigInt) }) });
  expect(await agent.ask()).toMatchObject({ output: { n: 1n }, text: '{"n":"1"}' });
});
