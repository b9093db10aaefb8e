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

const search = (tools, query) =>
  deferLargeSets(tools)
    .find(({ name }) => name === "find_tools")
    .run({ query }, undefined);
const described = (answer) =>
  answer
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));

test("a lazy schema is built only for a match", async () => {
  const built = [];
  const lazy = many(800).map((entry) => ({
    ...entry,
    get parameters() {
      built.push(entry.name);
      return {};
    },
  }));
  await search(lazy, "tool_7");
  expect(built).toEqual(["tool_7"]);
});

test.each([
  ["remove tickets", "jira__deleteTicket"],
  ["who is watching a ticket", "jira__watchers"],
  ["größe", "sizes"],
])("a search for %p finds %s", async (query, name) => {
  const tools = [
    ...many(41),
    tool("jira__deleteTicketAttachment"),
    tool("jira__deleteTicket"),
    tool("jira__watchers", "List the people who watch a ticket"),
    tool("sizes", "Größe ändern"),
  ];
  expect(described(await search(tools, query))[0]).toMatchObject({ name, parameters: { type: "object" } });
});

test("a search that finds nothing says so", async () => {
  expect(await search(many(41), "weather")).toStartWith("No tool matches.");
});

test("matches that are too large or rank too low come as titles", async () => {
  const large = many(41).map((entry) => ({ ...entry, parameters: { description: "x".repeat(7000) } }));
  expect(described(await search(many(41), "tool"))).toHaveLength(5);
  const answer = await search(large, "tool");
  expect(described(answer)).toHaveLength(2);
  expect(answer.match(/^tool_\d+:/gm)).toHaveLength(13);
});

test.each([0, 41])("an outside tool never replaces one of phi's, beside %d others", (count) => {
  const bash = tool("bash", "", { deferrable: false });
  const all = deferLargeSets([bash, tool("bash"), tool("call_tool"), ...many(count)]);
  expect(all.filter(({ name }) => name === "bash")).toEqual([bash]);
  expect(new Set(all.map(({ name }) => name)).size).toBe(all.length);
});
