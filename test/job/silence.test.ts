import { expect, test } from "bun:test";
import { call, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { mcpFile } from "../support/mcp.ts";
import { project } from "../support/phi.ts";

/** Brings Bun's own limit on a silent connection down from five minutes. Its clock ticks every four seconds. */
const IMPATIENT = { BUN_CONFIG_HTTP_IDLE_TIMEOUT: "1" };
const SILENCE_MS = 9000;

function silentMcpServer() {
  const results = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "s", version: "1" },
    }),
    "tools/list": () => ({ tools: [{ name: "wait", inputSchema: { type: "object" } }] }),
    "tools/call": () => Bun.sleep(SILENCE_MS).then(() => ({ content: [{ type: "text", text: "At last." }] })),
  };
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      if (request.method !== "POST") return new Response(null, { status: 405 });
      const { id, method, params } = await request.json();
      if (id === undefined) return new Response(null, { status: 202 });
      return Response.json({ jsonrpc: "2.0", id, result: await results[method](params) });
    },
  });
}

test.concurrent("Bun's own fetch gives up on such a silence", async () => {
  await using server = silentMcpServer();
  const body = JSON.stringify({ id: 1, method: "tools/call" });
  const script = `await fetch("${server.url.href}", { method: "POST", body: '${body}' }).catch(({ name }) => console.log(name))`;
  expect(await Bun.spawn([process.execPath, "-e", script], { env: IMPATIENT }).stdout.text()).toBe("TimeoutError\n");
});

test.concurrent.each(PROTOCOL_NAMES)("over %s, phi outwaits it", async (protocol) => {
  await using server = modelServer([() => Bun.sleep(SILENCE_MS).then(() => say("At last."))]);
  using box = project({}, { ...server.env(protocol), ...IMPATIENT });
  expect(await box.phi(["run", "--retries", "0", "go"])).toMatchObject({ exitCode: 0, stdout: "At last.\n" });
});

test.concurrent("and in a call to an MCP server", async () => {
  await using mcp = silentMcpServer();
  await using server = modelServer([call("s__wait"), say("Done.")]);
  using box = project({ "mcp.json": mcpFile({ s: { url: mcp.url.href } }) }, { ...server.env(), ...IMPATIENT });
  await box.phi(["run", "--mcp", "mcp.json", "--allow", "s__wait", "go"]);
  expect(server.requests[1].lastResult).toBe("At last.");
});
