import { readFileSync } from "node:fs";
import type { Server } from "node:net";
import { resolve } from "node:path";
import { errorInfo, PhiError } from "../../util/errors.ts";
import { formatBytes } from "../../util/text.ts";
import type { Awaitable, Env } from "../../util/types.ts";
import { Shell } from "../../workspace/process.ts";
import type { ShellProcess } from "../../workspace/shell-process.ts";
import { javaEnv, scratchEnv } from "./caches.ts";
import { confine } from "./confine.ts";
import type { Forwarder } from "./forwarder.ts";
import { hasChildren, keepReaping, killOrphans, reapAll } from "./orphans.ts";
import { PnpmRecord } from "./pnpm-record.ts";
import type { Profile } from "./profile.ts";
import type { FromHelper, HelperCall, HelperCalls, ListenerMessage, ToHelper } from "./protocol.ts";
import { StoreCopies } from "./stores.ts";
import { Supervisor } from "./supervisor/index.ts";

const MAX_READ_BYTES = 64 * 1024 * 1024;
const LOOPBACKS = ["127.0.0.1", "::1"];
const ON_LINUX = process.platform === "linux";

interface Call {
  signal: AbortSignal;
  onOutput: (output: string | Uint8Array) => void;
  prepared?: ShellProcess;
}

type Handlers = {
  [Name in HelperCall]: (input: HelperCalls[Name]["input"], call: Call) => Awaitable<HelperCalls[Name]["result"]>;
};

function send(message: FromHelper): void {
  if (process.connected) process.send?.(message);
}

/** A failure is no error: the machine may have no IPv6, or a command may have taken the port. */
async function handOverListener(message: ListenerMessage, host: string): Promise<void> {
  const server = (await import("node:net")).createServer();
  await new Promise((resolve) => {
    server.on("error", resolve).listen(message.port, host, () => process.send?.(message, server, undefined, resolve));
  });
  server.close();
}

/** The confined process that runs all of a job's commands. It ends, and they with it, when phi's channel closes. */
export async function main(_args: string[]): Promise<void> {
  const supervisor = ON_LINUX ? new Supervisor() : undefined;
  const calls = new Map<number, AbortController>();
  /** By the package stores that they use. */
  const shells = new Map<string, Shell>();
  let profile: Profile;
  let commonEnv: Env;
  let pnpmRecord: PnpmRecord;
  let storeCopies: StoreCopies;
  let forwarder: Forwarder | undefined;
  let lastShell: Shell | undefined;
  /** Only while the helper is idle, or it would pass for a process that a command has left. */
  let spare: ShellProcess | undefined;

  function shellFor(command: string): Shell {
    const stores = storeCopies.envFor(command);
    const { cwd, tempDir } = profile;
    const make = (): Shell => new Shell({ cwd, env: { ...commonEnv, ...stores }, tempDir: () => tempDir });
    return shells.getOrInsertComputed(JSON.stringify(stores), make);
  }

  async function endProcesses(): Promise<void> {
    if (ON_LINUX && !hasChildren()) return;
    await Promise.all(shells.values().map((one) => one.endProcesses()));
    if (ON_LINUX) await killOrphans();
    pnpmRecord.restore();
  }

  const handlers: Handlers = {
    start(input) {
      profile = input.profile;
      // Java announces its options on stderr, so it gets none where /tmp is writable.
      const forJava = input.backend.kind === "landlock" && javaEnv(profile);
      // Without SHELL, bash would look the user up at each start, by way of the supervisor.
      commonEnv = { SHELL: "/bin/sh", ...profile.env, ...scratchEnv(profile), ...forJava };
      storeCopies = new StoreCopies(profile);
      pnpmRecord = new PnpmRecord(profile);
      if (!supervisor) return { supervised: false };
      keepReaping();
      return { supervised: confine(input.backend, profile, supervisor) };
    },
    async exec(request, { prepared, ...call }) {
      lastShell = shellFor(request.command);
      using _store = pnpmRecord.pointAtScratch(request.command);
      const result = await lastShell.exec({ ...request, ...call }, prepared);
      return { ...result, refusals: supervisor?.takeRefusals() ?? [] };
    },
    async read({ path }) {
      const { size } = (await import("../../workspace/files.ts")).openFile(profile.cwd, path);
      if (size <= MAX_READ_BYTES) return readFileSync(resolve(profile.cwd, path));
      throw new PhiError(
        "file",
        `Cannot read ${path} while a command is running: it is over ${formatBytes(MAX_READ_BYTES)}. Use the shell.`,
      );
    },
    write: async ({ path, content }) =>
      (await import("../../workspace/files.ts")).writeFile(profile.cwd, path, content),
    search: async (request, call) =>
      (await import("../../workspace/ripgrep.ts")).ripgrep({ ...request, ...call }, profile),
    async listen({ ports, forSibling }) {
      const messages = ports.map((port): ListenerMessage => ({ type: "listener", port, forSibling }));
      await Promise.all(messages.flatMap((message) => LOOPBACKS.map((host) => handOverListener(message, host))));
    },
    async offer({ anew }) {
      if (!supervisor) return { ports: [], files: [] };
      forwarder ??= new (await import("./forwarder.ts")).Forwarder(supervisor);
      return forwarder.offer(anew);
    },
    share: ({ files }) => supervisor?.share(files),
    hasProcesses() {
      if (!ON_LINUX) return shells.values().some((one) => one.hasProcesses);
      if (calls.size === 1) reapAll();
      return hasChildren();
    },
    endProcesses,
  };

  async function answer({ id, operation, input }: Extract<ToHelper, { type: "call" }>): Promise<void> {
    const abort = new AbortController();
    calls.set(id, abort);
    const prepared = spare;
    spare = undefined;
    if (prepared && operation !== "exec") await prepared.dismiss();
    const call: Call = { signal: abort.signal, onOutput: (output) => send({ type: "output", id, output }), prepared };
    const handler = handlers[operation] as (input: object, call: Call) => unknown;
    const outcome = await Promise.try(handler, input, call).then(
      (result) => ({ result }),
      (error: unknown) => ({ error: errorInfo(error) }),
    );
    await prepared?.dismiss();
    calls.delete(id);
    forwarder?.prune();
    if (ON_LINUX && calls.size === 0) reapAll();
    const busy = !ON_LINUX || hasChildren();
    send({ type: "done", id, ...outcome, busy });
    if (operation === "exec" && !busy && calls.size === 0) spare = lastShell?.prepare();
  }

  // A runtime may open its debugger on this signal, which a command could send.
  process.on("SIGUSR1", () => {});
  process.on("message", (message: ToHelper, handle) => {
    if (message.type === "call") void answer(message);
    else if (message.type === "listener") forwarder?.adopt(message.port, handle as Server);
    else calls.get(message.id)?.abort();
  });
  await new Promise((resolve) => process.once("disconnect", resolve));
  await spare?.dismiss();
  await endProcesses();
  process.exit(0);
}
