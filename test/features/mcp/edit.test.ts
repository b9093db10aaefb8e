import { expect, test } from "bun:test";
import { lstatSync, statSync, symlinkSync } from "node:fs";
import { addMcpServer, removeMcpServer } from "../../../src/features/mcp/edit.ts";
import { scratch } from "../../support/scratch.ts";

const CONFIG = `# Team settings
model: local/big # the good one

mcpServers:
  # Read-only
  docs:
    command: docs-server
    args: [--port, "007"]

# The end
`;

test.each([
  ["as it is", CONFIG],
  ["with CRLF", CONFIG.replaceAll("\n", "\r\n")],
  ["indented by four", CONFIG.replaceAll("  ", "    ")],
])("adding a server and removing it leaves a file %s", async (_, text) => {
  using dir = scratch({ "config.yaml": text });
  const entry = { command: "run", args: ["yes", "1.0", "a: b # c", "${HOME}"] };
  await addMcpServer(dir.path("config.yaml"), "new", entry);
  expect(Bun.YAML.parse(dir.read("config.yaml")).mcpServers.new).toEqual(entry);
  await removeMcpServer(dir.path("config.yaml"), "new");
  expect(dir.read("config.yaml")).toBe(text);
});

test.each([
  "# kept\n",
  "\ufeff# kept\nmodel: x",
  "mcpServers: # kept\n",
  "mcpServers:\n  # kept\n",
  "mcpServers: {} # kept\n",
])("the first server can be added to %j", async (text) => {
  using dir = scratch({ "config.yaml": text });
  await addMcpServer(dir.path("config.yaml"), "a", { command: "a" });
  expect(Bun.YAML.parse(dir.read("config.yaml")).mcpServers).toEqual({ a: { command: "a" } });
  expect(dir.read("config.yaml")).toContain("# kept");
});

test("comments above removed servers stay", async () => {
  using dir = scratch({
    "c.yaml": "mcpServers:\n  # one\n  a: {url: a}\n  # two\n  b: {url: b}\n  # three\n  c: {url: c}\n",
  });
  for (const name of ["b", "c", "a"]) await removeMcpServer(dir.path("c.yaml"), name);
  expect(Bun.YAML.parse(dir.read("c.yaml"))).toEqual({ mcpServers: {} });
  expect(dir.read("c.yaml").match(/# \w+/g)).toEqual(["# one", "# two", "# three"]);
});

test("servers added at once all land, in a new file that is private", async () => {
  using dir = scratch();
  const names = ["a", "b", "c", "d"];
  await Promise.all(names.map((name) => addMcpServer(dir.path("new/c.yaml"), name, { command: name })));
  expect(Object.keys(Bun.YAML.parse(dir.read("new/c.yaml")).mcpServers).sort()).toEqual(names);
  expect(statSync(dir.path("new/c.yaml")).mode & 0o777).toBe(0o600);
});

test("a symlinked file stays a link", async () => {
  using dir = scratch({ "real.yaml": CONFIG });
  symlinkSync("real.yaml", dir.path("link.yaml"));
  await addMcpServer(dir.path("link.yaml"), "a", { command: "a" });
  expect(lstatSync(dir.path("link.yaml")).isSymbolicLink()).toBe(true);
  expect(dir.read("real.yaml")).toContain("command: a");
});

test.each([
  [CONFIG, "already has an MCP server named docs"],
  ["model: [", "c.yaml: "],
  ["- a list", "must hold a mapping"],
  ["mcpServers: [docs]", "must be a mapping"],
])("a change that cannot be made leaves the file alone: %#", async (text, expected) => {
  using dir = scratch({ "c.yaml": text });
  await expect(addMcpServer(dir.path("c.yaml"), "docs", { command: "x" })).rejects.toThrow(expected);
  expect(dir.read("c.yaml")).toBe(text);
});
