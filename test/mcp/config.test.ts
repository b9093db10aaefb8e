import { expect, test } from "bun:test";
import { mcpServersSchema, readMcpFile, resolveMcpServer } from "../../src/mcp/config.ts";
import { scratch } from "../support/scratch.ts";

async function read(content) {
  using dir = scratch({ "mcp.json": content });
  return await readMcpFile(dir.path("mcp.json"));
}

test("a file as other clients save it is understood", async () => {
  const text = `\ufeff{
    // shared with the editor
    "mcpServers": {
      "a": { "type": "stdio", "command": "a", "args": ["--port", 80], "env": null, "alwaysAllow": [], },
      "b": { "httpUrl": "http://localhost/b", "timeout": 60 },
      "c": { "serverUrl": "http://localhost/c", "enabled": false }
    }
  }`.replaceAll("\n", "\r\n");
  expect(await read(text)).toEqual({
    a: { type: "stdio", command: "a", args: ["--port", "80"] },
    b: { url: "http://localhost/b" },
    c: { url: "http://localhost/c", disabled: true },
  });
  expect(await read('{"servers": {"a": {"command": "a"}}, "inputs": []}')).toEqual({ a: { command: "a" } });
  expect([await read(""), await read("{}")]).toEqual([{}, {}]);
});

test.each([
  ['{"mcpServers": {', "is not valid JSON"],
  ["[".repeat(200_000), "nested more than 200 deep"],
  [`{"x": ${"[".repeat(200)}${"]".repeat(200)}}`, "nested more than 200 deep"],
  ['{"mcpservers": {}}', 'must have the form {"mcpServers"'],
  ['{"mcpServers": {"a": {}}}', "a: give either command or url"],
  ['{"mcpServers": {"a": {"command": "x", "url": "y"}}}', "a: give either command or url"],
  ['{"mcpServers": {"a": {"command": "x", "args": "-v"}}}', "a.args: "],
  [" ".repeat(2 << 20), "larger than 1 MiB"],
  [Buffer.from("{}", "utf16le"), "UTF-16"],
])("a bad file names its flaw: %#", async (content, expected) => {
  await expect(read(content)).rejects.toThrow(expected);
});

test("phi's own config refuses an unknown key, and names the nearest", () => {
  const { error } = mcpServersSchema().safeParse({ a: { command: "a", requird: true } });
  expect(error.issues[0].message).toBe("unknown key requird. Did you mean required?");
});

test("variables are filled in, and one that is not set is named", () => {
  const entry = { command: "${BIN}/x", args: ["${LEVEL:-info}"], env: { KEY: "${KEY}" } };
  expect(resolveMcpServer("a", entry, { BIN: "/opt", KEY: "k" })).toMatchObject({
    command: "/opt/x",
    args: ["info"],
    env: { KEY: "k" },
  });
  expect(() => resolveMcpServer("a", entry, { BIN: "/opt" })).toThrow("MCP server a uses ${KEY}, which is not set.");
});
