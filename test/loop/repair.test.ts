import { expect, test } from "bun:test";
import * as fc from "fast-check";
import * as z from "zod";
import { defaultTools, defineTool } from "../../src/index.ts";
import { resolveCall } from "../../src/loop/resolve-call.ts";
import { agentWith, call, say, together, tool } from "../support/agent.ts";

const resolve = (tools, name, args) => resolveCall(tools, { type: "toolCall", id: "1", name, arguments: args });
const outside = (parameters, more = {}) => ({ name: "x", description: "", parameters, run: () => "", ...more });
const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const edited = { path: "a", old_text: "b", new_text: "" };

test.each([
  ["read", { path: "a", offset: "2", limit: null }, { path: "a", offset: 2 }],
  ["read", { file_path: "a", start_line: 3, end_line: 4 }, { path: "a", offset: 3, limit: 2 }],
  ["functions.Read", { arguments: '{"path": "a", "offset": 0}' }, { path: "a", offset: 1 }],
  ["edit", { file_path: "a", old_string: "b", new_string: "" }, edited],
  ["edit", { path: "a", oldText: "b", newText: "", replaceAll: "True" }, { ...edited, replace_all: true }],
  ["edit", { path: "a", edits: [{ oldText: "b", newText: "" }] }, edited],
  ["grep", { pattern: "a", "-i": true, "-n": true, include: "*.ts" }, { pattern: "a", ignoreCase: true, glob: "*.ts" }],
  ["grep", { pattern: 404, output_mode: "files_with_matches" }, { pattern: "404", filesOnly: true }],
  ["bash", { command: "ls", description: "List", timeout: 120_000 }, { command: "ls", timeout: 120 }],
  ["bash", { command: ["bash", "-lc", "ls"], workdir: null }, { command: "ls" }],
])("%s %j runs as it was meant", async (name, args, meant) => {
  const resolved = await resolve(defaultTools(), name, args);
  expect([resolved.problem, resolved.call.arguments]).toEqual([undefined, meant]);
});

test.each([
  ["bash", { command: "rm -r out", cwd: "web" }, "no argument cwd, so nothing was run. It takes command, timeout."],
  ["bash", { command: ["rm", "a b"] }, "command"],
  ["write", { path: "a", file_path: "b", content: "" }, "no argument file_path"],
  ["write", { path: "a", content: "b", append: true }, "no argument append"],
  ["write", { path: "a", content: null }, "content"],
  ["write", { path: "a", content: 1.1 }, "content"],
  ["edit", { path: "a", old_text: "b" }, "new_text"],
  ["edit", { path: "a", edits: [edited, edited] }, "no argument edits"],
  ["edit", { path: "other", edits: [edited] }, "no argument edits"],
  ["edit", { ...edited, replace_all: "yes" }, "replace_all"],
  ["create_spreadsheet", {}, "The tools are bash, read, write, edit, ls, grep."],
])("%s %j is refused", async (name, args, reason) => {
  expect((await resolve(defaultTools(), name, args)).problem).toContain(reason);
});

test("another agent's name for a tool is taken, unless it could mean an outside tool", async () => {
  const args = { path: "a", content: "" };
  expect(await resolve(defaultTools(), "write_file", args)).toMatchObject({ call: { name: "write" }, input: args });
  const remote = outside(object({}), { name: "remote__write_file" });
  expect((await resolve([...defaultTools(), remote], "write_file", args)).problem).toContain("no tool named");
});

const ISSUE = object(
  {
    issue_number: { type: "integer" },
    state: { type: "string", enum: ["open", "closed"] },
    labels: { type: "array", items: { type: "string" } },
    body: { $ref: "#/$defs/Body" },
  },
  { $defs: { Body: object({ draft: { anyOf: [{ type: "boolean" }, { type: "null" }] }, owner: { type: "string" } }) } },
);

test.each([
  [
    { issueNumber: "7", state: "OPEN", labels: "bug" },
    { issue_number: 7, state: "open", labels: ["bug"] },
  ],
  [
    { labels: '["a", 1]', body: '{"draft": "false"}', state: null },
    { labels: ["a", "1"], body: { draft: false } },
  ],
  [{ labels: "a, b" }, undefined],
  [{ issue_number: "07" }, undefined],
  [{ body: { owner: null } }, undefined],
  [{ description: "Text that would be lost" }, undefined],
])("for another program's tool, %j gives %j", async (args, input) => {
  expect(await resolve([outside(ISSUE)], "x", args)).toMatchObject(input ? { input } : { problem: expect.any(String) });
});

test("a null is not left out of a destructive call, where that could widen it", async () => {
  const purge = outside(ISSUE, { access: () => ({ kind: "external", destructive: true }) });
  expect(await resolve([purge], "x", { state: null })).toMatchObject({ problem: expect.stringContaining("state") });
  expect(await resolve([purge], "x", { issue_number: "7" })).toMatchObject({ input: { issue_number: 7 } });
});

test.each([
  [{ type: "string", pattern: "^[A-Z]+\\-\\d+$" }, "AB-1"],
  [{ type: "string", pattern: "(?i)^abc\\Z" }, "ABC"],
  [{ type: "string", pattern: "^\\w+$" }, "naïve"],
  [{ type: "string", format: "date-time" }, "2027-01-02T10:00"],
  [{ type: "string", nullable: true, enum: ["a"] }, null],
  [{ type: "string", default: null }, null],
  [{ type: "any" }, 1],
  [{ type: "object", required: true }, {}],
  [{ type: "number", minimum: 0, exclusiveMinimum: true }, 0.5],
  [{ oneOf: [{ type: "number" }, { type: "integer" }] }, 1],
  [{ $ref: "#/definitions/Gone" }, "a"],
])("the schema %j does not refuse %j, which its authors accept", async (schema, value) => {
  expect(await resolve([outside(object({ value: schema }))], "x", { value })).toMatchObject({ input: { value } });
});

/** A zod schema with values that fit it, which look as much as they can like values that need repair. */
const text = fc.oneof(
  fc.constantFrom("2", "true", "null", "[1]", '{"a":1}', "A", "", "2512292042121000001"),
  fc.string(),
);
const { shape } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      [z.string(), text],
      [z.int(), fc.integer()],
      [z.boolean(), fc.boolean()],
      [z.enum(["a", "A", "b"]), fc.constantFrom("a", "A", "b")],
      [z.unknown(), text],
    ),
    tie("value").map(([schema, values]) => [z.array(schema), fc.array(values, { maxLength: 2 })]),
    tie("value").map(([schema, values]) => [schema.nullable(), fc.option(values)]),
    fc.tuple(tie("value"), tie("value")).map(([a, b]) => [z.union([a[0], b[0]]), fc.oneof(a[1], b[1])]),
    tie("shape"),
  ),
  shape: fc
    .dictionary(fc.constantFrom("a_b", "aB", "input", "arguments", "description"), tie("value"))
    .map((fields) => {
      const pick = (index) => Object.fromEntries(Object.entries(fields).map(([key, pair]) => [key, pair[index]]));
      return [z.object(pick(0)).partial(), fc.record(pick(1), { requiredKeys: [] })];
    }),
}));

test("repair leaves a valid call alone, whatever kind of tool it is for", async () => {
  const cases = shape.chain(([input, values]) => fc.tuple(fc.constant(input), values));
  const property = fc.asyncProperty(cases, async ([input, generated]) => {
    const args = JSON.parse(JSON.stringify(generated));
    const own = defineTool({ name: "x", description: "", input, repair: () => ({}), run: () => "" });
    for (const each of [own, outside(own.parameters)]) {
      const resolved = await resolve([each], "x", args);
      expect(resolved.problem).toBeUndefined();
      expect(resolved.call.arguments).toBe(args);
      if (each !== own) expect(JSON.stringify(resolved.input)).toBe(JSON.stringify(args));
    }
  });
  await fc.assert(property, { seed: 18, numRuns: 400 });
});

test("gates judge the repaired call, and history keeps what the model wrote", async () => {
  const seen = [];
  const hooks = [{ gateTool: ({ call }) => (seen.push([call.name, call.arguments]), { block: "No." }) }];
  await using agent = agentWith([call("Bash", { cmd: "ls" }), say("Done")], { tools: defaultTools(), hooks });
  const { messages } = await agent.ask();
  expect(seen).toEqual([["bash", { command: "ls" }]]);
  expect(messages[1].content).toMatchObject([{ name: "Bash", arguments: { cmd: "ls" } }]);
});

test("no more than 16 calls run at once", async () => {
  let [running, most] = [0, 0];
  async function count() {
    most = Math.max(most, ++running);
    await Bun.sleep(1);
    return String(running--);
  }
  const calls = together(...Array.from({ length: 99 }, () => call("count")));
  await using agent = agentWith([calls, say("Done")], { tools: [tool("count", count, { readOnly: true })] });
  await agent.ask();
  expect(most).toBe(16);
});
