import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { httpFetch } from "../../src/util/http.ts";
import { until } from "./wait.ts";

/** How to start the test server; see mcp-server.ts for the options. */
export function testServer(options = {}) {
  const script = join(import.meta.dir, "mcp-server.ts");
  return { command: process.execPath, args: [script, JSON.stringify({ tools: ["echo"], ...options })] };
}

/** The same behind a shell that stays in between, as npx does. */
export function launchedServer(options) {
  const { command, args } = testServer(options);
  return { command: "/bin/sh", args: ["-c", '"$@"; true', "launcher", command, ...args] };
}

export function pidIn(path) {
  return until(() => existsSync(path) && Number(readFileSync(path, "utf8")));
}

/** The SDK's own client, connected to an HTTP endpoint. Declare it with `await using`. */
export async function sdkClient(url, headers = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch: httpFetch, requestInit: { headers } }));
  return Object.assign(client, {
    run: (args, options?) => client.callTool({ name: "run", arguments: args }, undefined, options),
    [Symbol.asyncDispose]: () => client.close(),
  });
}

export function mcpFile(mcpServers) {
  return JSON.stringify({ mcpServers });
}

/** Starts `phi serve` over HTTP in a `project`, and waits for its address. `log()` is its stderr so far. */
export async function startServe(work, flags = [], options = {}) {
  const path = work.home.write("serve.log", "");
  const { child } = work.start(["serve", "--transport", "http", "--port", "0", ...flags], {
    ...options,
    stderr: Bun.file(path),
  });
  const log = () => readFileSync(path, "utf8");
  const url = await until(() => {
    if (child.exitCode !== null) throw new Error(log());
    return /^Serving MCP at (\S+)\n/m.exec(log())?.[1];
  });
  return { child, url, log };
}

/** A program for `$BROWSER` that follows a login's redirects, as a person who agrees would. */
export const BROWSER = `#!${process.execPath}\nawait fetch(process.argv[2]);\n`;
