import { expect, test } from "bun:test";
import { resolveMcpServer } from "../../src/features/mcp/prepare.ts";
import { readMcpFile } from "../../src/features/mcp/server-file.ts";
import { mcpServersSchema } from "../../src/mcp/config.ts";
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
  expect(resolveMcpServer("a", entry, { env: { BIN: "/opt", KEY: "k" }, cwd: "/" })).toMatchObject({
    command: "/opt/x",
    args: ["info"],
    env: { KEY: "k" },
  });
  expect(() => resolveMcpServer("a", entry, { env: { BIN: "/opt" }, cwd: "/" })).toThrow(
    "MCP server a uses ${KEY}, which is not set.",
  );
});

test.each([
  [
    { mcpServers: { s: { command: "x", excludeTools: ["rm"], includeTools: ["a*"] } } },
    { excludeTools: ["rm"], includeTools: ["a*"] },
  ],
  [
    { mcpServers: { s: { command: "x", disabledTools: ["rm"], tools: ["*"] } } },
    { excludeTools: ["rm"], includeTools: ["*"] },
  ],
  [{ mcpServers: { s: { command: "x" } }, tools: { exclude: ["s__rm", "mcp_s_mv"] } }, { excludeTools: ["rm", "mv"] }],
  [{ mcpServers: { s: { command: "x" } }, mcp: { excluded: ["s"] } }, { disabled: true }],
  [{ mcpServers: { s: { command: "x" } }, mcp: { allowed: ["other"] } }, { disabled: true }],
  [{ mcp: { s: { command: ["x"] } }, tools: { "s_*": false } }, { excludeTools: ["*"] }],
])("what another client's file leaves out stays out: %j", async (file, expected) => {
  expect((await read(JSON.stringify(file))).s).toMatchObject(expected);
});

test.each([
  [
    {
      servers: {
        s: {
          command: "${workspaceFolder}${/}run",
          args: ["${workspaceFolderBasename}", "${env:HOME}", "${env:UNSET}", "$${KEY}"],
        },
      },
    },
    { command: "/work/app/run", args: ["app", "/me", "", "${KEY}"] },
  ],
  [{ mcp: { servers: { s: { command: "~/run", cwd: "${userHome}" } } } }, { command: "/me/run", cwd: "/me" }],
  [
    { inputs: [{ id: "region", default: "north" }], servers: { s: { url: "http://${input:region}/${input:key}" } } },
    { url: "http://north/k" },
  ],
  [
    { mcp: { s: { type: "local", command: ["npx", "db"], environment: { A: "{env:KEY}" } } } },
    { command: "npx", args: ["db"], env: { A: "k" } },
  ],
  [
    { context_servers: { s: { command: "npx -y db", env: { A: "$KEY", B: "pa$KEY" } } } },
    { command: "npx", args: ["-y", "db"], env: { A: "k", B: "pa$KEY" } },
  ],
  [
    { mcpServers: { s: { url: "http://a", auth: { CLIENT_ID: "id", scopes: ["a", "b"] } } } },
    { oauth: { clientId: "id", scope: "a b" } },
  ],
])("an editor's variables and layout are understood: %j", async (file, expected) => {
  const { s } = await read(JSON.stringify(file));
  expect(resolveMcpServer("s", s, { env: { HOME: "/me", KEY: "k" }, cwd: "/work/app" })).toMatchObject(expected);
});

test("a variable that only an editor knows is named, and not passed on as text", () => {
  const resolving = () => resolveMcpServer("s", { command: "${config:python.path}" }, { env: {}, cwd: "/" });
  expect(resolving).toThrow("uses ${config:python.path}, which only an editor can fill in");
});
