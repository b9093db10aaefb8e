import { expect, test } from "bun:test";
import * as z from "zod";
import { codingAgent, defineTool } from "../../src/index.ts";
import { call, results, say, scripted } from "../support/agent.ts";

async function run(...steps) {
  const ran = [];
  const input = z.object({ command: z.string(), timeout: z.number().optional() });
  const bash = defineTool({
    name: "bash",
    description: "",
    input,
    run: (args) => (ran.push(args), "1 failed in 0.0" + ran.length + "s"),
  });
  const edit = defineTool({
    name: "edit",
    description: "",
    input,
    access: () => ({ kind: "write", path: "a" }),
    run: () => "",
  });
  const model = scripted(...steps.map((step) => (typeof step === "string" ? say(step) : step)));
  await using agent = codingAgent({ tools: [bash, edit], isolated: true })
    .options({ model, env: {} })
    .build();
  return { ran, ...(await agent.prompt("Go").result) };
}

const JSON_CALL = '{"name": "bash", "arguments": {"command": "ls", "timeout": 5}}';

test.each([
  "I will look.\n<function=bash>\n<parameter=command>\nls\n</parameter>\n<parameter=timeout>5</parameter>\n</function>",
  "<tool_call>\n<function=bash><parameter=command>ls</parameter><parameter=timeout>5</parameter></function>\n</tool_call>",
  '<function_calls><invoke name="bash"><parameter name="command">ls</parameter><parameter name="timeout">5</parameter></invoke></function_calls>',
  `<think>Hm.</think>\n<tool_call>\n${JSON_CALL}\n</tool_call>`,
  `<tool_call>${JSON_CALL}`,
  `[TOOL_CALLS][${JSON_CALL}]`,
  `<|python_tag|>${JSON_CALL.replace("arguments", "parameters")}`,
  JSON_CALL,
  `\`\`\`json\n${JSON_CALL}\n\`\`\``,
])("a call that is written as text runs: %j", async (text) => {
  expect(await run(text, "Done")).toMatchObject({ ran: [{ command: "ls", timeout: 5 }], text: "Done" });
});

test.each([
  "<function=bash><parameter=command>rm -r a",
  "<function=bash><parameter=command>ls<parameter=timeout>5</parameter></function>",
  `<tool_call>${JSON_CALL}</tool_call>\nThe output shows that all is well.`,
  "<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
  '<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{"command": "ls"}',
  "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{}",
  '<|channel|>commentary to=functions.bash json<|message|>{"command": "ls"}',
  'bash(command="ls")',
  JSON_CALL.slice(0, -9),
])("one that cannot be read for sure is asked for again, and never is the answer: %j", async (text) => {
  const result = await run(text, text, text, text);
  expect(result).toMatchObject({ ran: [], text: "", stopReason: "toolRetryLimit" });
  expect(results(result)[0]).toContain("Make it again as a real tool call");
});

test.each([
  `The parser takes this:\n\n\`\`\`\n<tool_call>${JSON_CALL}</tool_call>\n\`\`\``,
  "It looks for `<function=bash>` and for the <tool_call> tag, and strips `</think>`.",
  '{"name": "widget", "arguments": {}}',
  '{"name": "bash"}',
  "bash (the shell) is not installed.",
  "The <think> tag ends at </think> in its output.",
])("an answer that only mentions calls stays as it is: %j", async (text) => {
  expect(await run(text)).toMatchObject({ ran: [], text });
});

test.each(["<think>\nSix times seven.\n</think>\n\n42", "Six times seven.\n</think>\n42"])(
  "reasoning in the text is not part of the answer: %j",
  async (text) => {
    const result = await run(text);
    expect(result.text).toBe("42");
    expect(result.messages.at(-1).content[0]).toEqual({ type: "thinking", thinking: "Six times seven." });
  },
);

test("a model is told at the third time that it repeats a call, unless it has edited in between", async () => {
  const tests = call("bash", { command: "pytest" });
  const told = async (...steps) => results(await run(...steps, "Done")).map((text) => text.includes("same call"));
  expect(await told(tests, tests, tests)).toEqual([false, false, true]);
  expect(await told(tests, tests, call("edit", { command: "a" }), tests)).not.toContain(true);
});
