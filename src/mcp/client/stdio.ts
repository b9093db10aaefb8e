import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { waitAtMost } from "../../util/async.ts";
import { errorCode, fileProblem, messageOf } from "../../util/errors.ts";
import { decodeText, oneLine, printable } from "../../util/text.ts";
import type { Env } from "../../util/types.ts";
import { endFamily, MARK_VARIABLE } from "../../workspace/survivors.ts";
import type { StdioServerConfig } from "../config.ts";
import { LineTransport } from "../lines.ts";
import { type Link, MAX_MESSAGE_BYTES } from "./link.ts";

/** How long a server gets to leave after its input ends. */
const GRACE_MS = 500;
/** How long the pipes of a server that has exited may stay open: a process that it started can hold them for ever. */
const DRAIN_MS = 100;
const LAST_WORDS_LENGTH = 400;
/** A banner on stdout is common and harmless. This many lines in all are not MCP. */
const MAX_STRAY_LINES = 10_000;
/** Its input ends only if phi dies without cleaning up, as it does on SIGKILL. */
const WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1; kill -s KILL -- "-$0"';

type ServerProcess = Bun.Subprocess<"pipe", "pipe", "pipe">;

function spawnServer(
  { command, args = [], ...own }: StdioServerConfig,
  base: { cwd: string; env: Env },
): ServerProcess {
  const cwd = resolve(base.cwd, own.cwd ?? "");
  const env = { ...base.env, ...own.env };
  try {
    return Bun.spawn([command, ...args], { cwd, env, detached: true, stdio: ["pipe", "pipe", "pipe"] });
  } catch (error) {
    if (!existsSync(cwd)) throw new Error(`cannot start: there is no folder ${cwd}`, { cause: error });
    const hint = errorCode(error) === "ENOENT" && /\s/.test(command) ? "; arguments belong in args" : "";
    throw new Error(`cannot start ${command}: ${fileProblem(error)}${hint}`, { cause: error });
  }
}

/** Starts a server in a process group of its own, so that all that a launcher such as npx starts can be ended. */
export function stdioLink(config: StdioServerConfig, base: { cwd: string; env: Env }): Link {
  const mark = `${crypto.randomUUID()}.`;
  const child = spawnServer({ ...config, env: { ...config.env, [MARK_VARIABLE]: mark } }, base);
  const watchdog = Bun.spawn(["/bin/sh", "-c", WATCHDOG, String(child.pid)], {
    env: { PATH: "/usr/bin:/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const stopReading = new AbortController();
  const lost = Promise.withResolvers<string>();
  const outputEnded = Promise.withResolvers<void>();
  let lastWords = "";
  let strayLines = 0;

  const hear = (text: string): void => {
    lastWords += text;
    if (lastWords.length > LAST_WORDS_LENGTH) lastWords = `…${lastWords.slice(1 - LAST_WORDS_LENGTH)}`;
  };
  const stderrEnded = child.stderr
    .pipeTo(new WritableStream({ write: (chunk) => hear(decodeText(chunk)) }), { signal: stopReading.signal })
    .catch(() => {});

  void child.exited.then(async (code) => {
    await waitAtMost(Promise.all([outputEnded.promise, stderrEnded]), DRAIN_MS);
    lost.resolve(child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${code}`);
  });

  const transport = new LineTransport({
    input: child.stdout.pipeThrough(new TransformStream(), { signal: stopReading.signal }),
    maxLineBytes: MAX_MESSAGE_BYTES,
    // A server that cannot be written to is about to be reported as lost, with a better reason than EPIPE.
    write: (line) => Promise.try(() => child.stdin.write(line)).catch(() => {}),
    onStray(line: string): void {
      hear(line);
      if (++strayLines > MAX_STRAY_LINES) throw new Error("it keeps printing text on stdout");
    },
    onOversize(problem: string): never {
      throw new Error(problem);
    },
    onEnd(error?: unknown): void {
      outputEnded.resolve();
      if (error) lost.resolve(`was stopped: ${messageOf(error)}`);
      else setTimeout(lost.resolve, GRACE_MS, "closed its output").unref();
    },
  });

  return {
    transport: () => transport,
    lost: lost.promise,
    lastWords: () => oneLine(printable(lastWords.toWellFormed()), LAST_WORDS_LENGTH),
    async close(): Promise<void> {
      // Ending fails if the server has gone with input unread.
      Promise.try(() => child.stdin.end()).catch(() => {});
      await waitAtMost(child.exited, GRACE_MS);
      await endFamily({ leaders: [child.pid], mark });
      stopReading.abort();
      watchdog.kill("SIGKILL");
      await watchdog.exited;
    },
  };
}
