// A stdio MCP server that behaves as its one JSON argument says. It speaks raw JSON-RPC, so it can break the rules.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";

const options = JSON.parse(process.argv[2]);
const { pageSize = Infinity, pidFile, log, waitFor = [] } = options;
const tools = options.tools.map((tool) =>
  typeof tool === "string"
    ? { name: tool, inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }
    : tool,
);

const send = (message) => Bun.write(Bun.stdout, `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (value) => ({ content: [{ type: "text", text: value }] });
const never = () => new Promise(() => {});

const behaviours = {
  reply: (args) => args,
  deep: ({ depth }) => ({
    ...text(`The key is ${options.key}`),
    structuredContent: Array.from({ length: depth }).reduce((inner) => ({ inner }), options.key),
  }),
  hang: never,
  env: () => text(JSON.stringify({ ...process.env, cwd: process.cwd() })),
  die() {
    console.error("fatal: out of cheese");
    process.exit(3);
  },
  async flood() {
    for (;;) await Bun.write(Bun.stdout, "x".repeat(1 << 20));
  },
  async slow({ steps, everyMs }, progressToken) {
    for (let progress = 1; progress <= steps; progress++) {
      await Bun.sleep(everyMs);
      await send({ method: "notifications/progress", params: { progressToken, progress, total: steps } });
    }
    return text("finished");
  },
  async grow() {
    tools.push({ name: "grown", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } });
    await send({ method: "notifications/tools/list_changed" });
    return text("grew");
  },
};

const methods = {
  async initialize({ protocolVersion }) {
    while (!waitFor.every((path) => existsSync(path))) await Bun.sleep(10);
    return {
      protocolVersion,
      capabilities: { tools: { listChanged: true }, ...options.capabilities },
      instructions: options.instructions,
      serverInfo: { name: "test", version: "1" },
    };
  },
  "tools/list"({ cursor = 0 } = {}) {
    if (options.endless) cursor = 0;
    const end = Number(cursor) + pageSize;
    const nextCursor = options.endless
      ? options.endless.replace("N", String(Math.random()))
      : end < tools.length
        ? String(end)
        : undefined;
    return { tools: tools.slice(Number(cursor), end), nextCursor };
  },
  "prompts/list": () => ({
    prompts: [
      { name: "greet", description: "Greet somebody", arguments: [{ name: "who", required: true }, { name: "how" }] },
    ],
  }),
  "prompts/get": ({ arguments: { who, how = "kindly" } }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${who}, ${how}.` } }],
  }),
  "resources/list": ({ cursor }) =>
    cursor
      ? { resources: [{ uri: "note://2", name: "second" }] }
      : { resources: [{ uri: "note://1", name: "first" }], nextCursor: "more" },
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "note://{id}", name: "any" }] }),
  "resources/read": ({ uri }) => ({
    contents: [
      { uri, mimeType: uri.endsWith("pdf") ? "application/pdf" : "text/plain", blob: btoa(`the content of ${uri}`) },
    ],
  }),
  "tools/call": ({ name, arguments: args, _meta }) =>
    behaviours[name]?.(args, _meta?.progressToken) ?? text(`${options.label ?? "called"} ${name}`),
};

if (options.stubborn) {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
}
if (options.banner) console.log(options.banner);
if (pidFile) writeFileSync(pidFile, String(process.pid));

for await (const line of console) {
  if (!line) continue;
  if (log) appendFileSync(log, `${line}\n`);
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) void Promise.resolve(methods[method](params)).then((result) => send({ id, result }));
}
if (!options.stubborn) process.exit(0);
