import { expect, test } from "bun:test";
import { deferLargeSets } from "../../tools/find-tools.ts";

const tool = (name, description = "", rest = {}) => ({
  name,
  description,
  parameters: { type: "object" },
  deferrable: true,
  run: () => name,
  ...rest,
});
const many = (count) => Array.from({ length: count }, (_, i) => tool(`tool_${i}`));
const offered = (tools) => tools.filter(({ hidden }) => !hidden);

test("up to 40 small tools are offered as they are", () => {
  const tools = [tool("read", "", { deferrable: false }), ...many(40)];
  expect(deferLargeSets(tools)).toBe(tools);
});

test.each([
  ["41 tools", many(41)],
  ["24 KiB of schema", [tool("large", "x".repeat(24 * 1024))]],
])("%s go behind the pair", (_, tools) => {
  const all = deferLargeSets([tool("read", "", { deferrable: false }), ...tools]);
  expect(offered(all).map(({ name }) => name)).toEqual(["read", "find_tools", "call_tool"]);
  expect(all).toHaveLength(tools.length + 3);
});

test("the pair reads the same whatever is behind it", () => {
  expect(JSON.stringify(offered(deferLargeSets(many(41))))).toBe(JSON.stringify(offered(deferLargeSets(many(800)))));
});
