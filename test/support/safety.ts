import { describe } from "bun:test";
import { chmodSync, copyFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "../../src/core/messages.ts";
import { Agent, defaultTools } from "../../src/index.ts";
import { hasSandbox } from "../../src/safety/sandbox/backends.ts";
import { say as scriptedSay, scripted } from "../../src/testing.ts";
import { once } from "../../src/util/async.ts";
import { call, modelServer, say } from "./model-server/index.ts";

export const PLANTED = "planted-credential-7f3a";

export const bash = (command) => call("bash", { command });

/** Whether to run a sandbox's tests. Where this machine lacks it they are skipped, but in `.ci/run` they fail. */
export const hasKind = (kind) =>
  Boolean(process.env.PHI_TEST_NO_SKIPS) ||
  hasSandbox({ cwd: "/nowhere", env: { PATH: process.env.PATH, PHI_SANDBOX: kind } });

/** Runs `define` for each value of `PHI_SANDBOX`. */
export function underEach(kinds, define) {
  for (const kind of kinds) describe.skipIf(!hasKind(kind))(`under ${kind}`, () => define(kind));
}

/** Runs the binary in a project. `results` are what the model got back for its steps. */
export async function runSteps(box, steps, flags = [], { launcher = "", ...options } = {}) {
  await using server = modelServer([...steps, say("Done.")]);
  const given = { ...options, env: { ...server.env(), ...options.env } };
  const args = ["run", "--json", ...flags, "go"];
  const ran = await (launcher ? box.shell(`${launcher} "$0" ${args.join(" ")}`, given) : box.phi(args, given));
  return { ...ran, requests: server.requests, results: server.requests.slice(1).map(({ lastResult }) => lastResult) };
}

/** Runs an agent of the library in a project, with the steps of `phi/testing`. */
export async function runAgent(box, steps, safety = {}, { tools = [], env = {}, ...more } = {}) {
  const model = scripted(...steps, scriptedSay("Done."));
  const options = { model, tools: [...defaultTools(), ...tools], cwd: box.dir, env: { ...box.env, ...env }, safety };
  await using agent = new Agent({ ...options, ...more });
  const run = agent.prompt("go");
  const events = await Array.fromAsync(run);
  const results = events.flatMap((event) => (event.type === "tool_execution_end" ? textOf(event.result) : []));
  return { events, results, model, result: await run.result };
}

/** A service on loopback, or on a Unix socket, that counts who reaches it. */
export function listener(address = { hostname: "127.0.0.1", port: 0 }) {
  const seen = { connections: 0 };
  const server = Bun.listen({
    ...address,
    socket: {
      open(socket) {
        seen.connections++;
        socket.end("reached\n");
      },
      data() {},
    },
  });
  return { seen, port: server.port, [Symbol.dispose]: () => server.stop(true) };
}

/** Root's Bun may lie in its home, as under npx, where the ordinary user that some tests switch to cannot run it. */
export const bunForAll = once(() => {
  if (process.getuid() !== 0) return process.execPath;
  const folder = mkdtempSync("/var/tmp/phi-test-bun-");
  chmodSync(folder, 0o755);
  copyFileSync(process.execPath, join(folder, "bun"));
  const removeAfterTests = `while kill -0 ${process.pid}; do sleep 1; done; rm -rf "$0"`;
  Bun.spawn(["sh", "-c", removeAfterTests, folder], { stdio: ["ignore", "ignore", "ignore"] }).unref();
  return join(folder, "bun");
});

/** A command that runs JavaScript. */
export const js = (code) => `'${bunForAll()}' -e '${code}'`;
