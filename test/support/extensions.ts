import { resolve } from "node:path";
import * as z from "zod";
import { Agent } from "../../src/agent/agent.ts";
import { defineTool } from "../../src/core/tool.ts";
import { ExtensionManager } from "../../src/features/extensions/manager.ts";
import { API_KEY } from "./model-server/index.ts";
import { scratch } from "./scratch.ts";

const PROTOCOL = resolve(import.meta.dir, "../../src/features/extensions/protocol");

/** A script that serves `definition`, the inside of an object literal, with the SDK. */
export function sdkScript(definition, prelude = "") {
  return `import { serve, tool, z } from "phi/extension";
${prelude}
await serve({ name: "test", ${definition} });`;
}

/**
 * A script that speaks the protocol itself, so that it can break the rules. `handlers` maps the host's messages to
 * functions of `(fields, id)`; `send` and `ready` are in scope. It notes each frame on stderr as it comes.
 */
export function rawScript(handlers, start = `send("Hello", { protocol: 1 })`) {
  return `import { decode } from "${PROTOCOL}/codec.ts";
import { encodeFrame, FrameReader } from "${PROTOCOL}/frames.ts";
const write = (bytes) => process.stdout.write(bytes);
const send = (name, fields = {}, id) => write(encodeFrame(name, fields, { id }));
const ready = (intercept = [], events = []) => { send("Subscribe", { intercept, events }); send("Ready"); };
const handlers = { HelloAck: () => ready(), Shutdown: () => process.exit(0), ${handlers} };
const reader = new FrameReader(2 ** 28);
${start};
for await (const chunk of Bun.stdin.stream()) {
  for (const { name, id, payload } of reader.read(chunk)) {
    console.error(name);
    handlers[name]?.(decode(name, payload), id);
  }
}`;
}

/** The files of extensions (name → script) below `root`. */
export function extensionFiles(scripts, root = "extensions") {
  return Object.fromEntries(
    Object.entries(scripts).flatMap(([name, script]) => [
      [`${root}/${name}/phi.yaml`, "exec: main.ts\n"],
      [`${root}/${name}/main.ts`, script],
    ]),
  );
}

/** Starts a host on real processes, with a UI that takes notes. Declare it with `await using`. */
export async function startHost(scripts, { files = {}, timeouts = {}, confirm = () => false } = {}) {
  const home = scratch({ ...extensionFiles(scripts), ...files });
  const notices = [];
  const submitted = [];
  const statuses = {};
  const host = new ExtensionManager({
    sources: () => ({ roots: [home.path("extensions")] }),
    cwd: home.dir,
    env: { PATH: process.env.PATH, HOME: home.dir, PHI_HOME: home.dir },
    timeouts: { startMs: 20_000, shutdownMs: 20_000, ...timeouts },
    ui: {
      notice: ({ level, message }) => notices.push(`${level}: ${message}`),
      status: (name, text) => (statuses[name] = text),
      submit: (prompt) => submitted.push(prompt),
      confirm,
    },
  });
  await host.reload();
  host.switchSession("startup", "first");
  return {
    host,
    home,
    notices,
    submitted,
    statuses,
    log: (name) => home.read(`logs/ext-${name}.log`).trimEnd().split("\n"),
    callTool: (name, input = {}, signal?) => host.tools.find((tool) => tool.name === name).run(input, { signal }),
    async [Symbol.asyncDispose]() {
      await host[Symbol.asyncDispose]();
      home[Symbol.dispose]();
    },
  };
}

/** An agent with the host's hooks, a read-only `echo` tool and the exclusive `act`. `ran` lists the calls that ran. */
export function agentOn({ host, home }, options) {
  const ran = [];
  const events = [];
  const echo = (name, readOnly) =>
    defineTool({
      name,
      description: "Repeat the text.",
      readOnly,
      input: z.object({ text: z.string() }),
      run: ({ text }) => (ran.push(text), text),
    });
  const agent = new Agent({
    cwd: home.dir,
    env: { PATH: process.env.PATH, HOME: home.dir },
    sessionId: "first",
    hooks: [host.hooks],
    ...options,
    tools: [echo("echo", true), echo("act", false), ...(options.tools ?? [])],
  });
  agent.subscribe((event) => void events.push(event));
  return Object.assign(agent, { ran, events });
}

/** The config of the model that a `modelServer` plays. */
export function modelAt(server) {
  return { api: "anthropic-messages", provider: "test", id: "test", baseUrl: server.url, apiKey: API_KEY };
}
