import { closeSync, mkdirSync, openSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ReadableStreamDefaultReader } from "node:stream/web";
import { errorCode, fileProblem, orUndefined } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { sendSignal } from "../../util/process.ts";
import type { Awaitable, Env } from "../../util/types.ts";
import { commandOf, type Manifest } from "./manifest.ts";
import { type Frame, FrameReader, MAX_PAYLOAD_BYTES } from "./protocol/frames.ts";

/** A log that has grown past this is set aside when its extension next starts. */
const MAX_LOG_BYTES = 4 * 1024 * 1024;

export function logPath(name: string, env: Env): string {
  return join(phiHome(env), "logs", `ext-${name}.log`);
}

/** A home that cannot be written, as on some CI runners, costs the log but not the extension. */
function openLog(path: string): number | "ignore" {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES) renameSync(path, `${path}.1`);
    return openSync(path, "a", 0o600);
  } catch {
    return "ignore";
  }
}

function spawn(manifest: Manifest, env: Env): Bun.Subprocess<"pipe", "pipe"> {
  const command = commandOf(manifest, env);
  const stderr = openLog(logPath(manifest.name, env));
  try {
    // In a group of its own, a terminal's Ctrl-C does not reach it, and what it starts can be ended with it.
    return Bun.spawn(command, { cwd: manifest.dir, env, stdin: "pipe", stdout: "pipe", stderr, detached: true });
  } catch (error) {
    const hint = errorCode(error) === "EACCES" ? "; make it executable" : "";
    throw new Error(`${command[0]} cannot be run: ${fileProblem(error)}${hint}`, { cause: error });
  } finally {
    if (stderr !== "ignore") closeSync(stderr);
  }
}

/** An extension's operating system process, as a stream of frames. */
export class ExtensionProcess {
  readonly #child: Bun.Subprocess<"pipe", "pipe">;
  readonly #output: ReadableStreamDefaultReader<Uint8Array>;
  /** Resolves, with how the process ended, once nothing of its group is left. */
  readonly exited: Promise<string>;
  #gone = false;

  constructor(manifest: Manifest, env: Env) {
    const child = spawn(manifest, env);
    this.#child = child;
    this.#output = child.stdout.getReader();
    this.exited = child.exited.then((code) => {
      this.#killGroup();
      this.#gone = true;
      return child.signalCode ? `it was ended by ${child.signalCode}` : `it exited with code ${code}`;
    });
  }

  /** Hands over each frame until the output ends. Rejects with a `WireError` if it is not PXB. */
  async read(onFrame: (frame: Frame) => Awaitable<void>): Promise<void> {
    const reader = new FrameReader(MAX_PAYLOAD_BYTES);
    for (let chunk = await this.#output.read(); !chunk.done; chunk = await this.#output.read()) {
      for (const frame of reader.read(chunk.value)) await onFrame(frame);
    }
  }

  /** Returns a promise if the pipe is full. A broken pipe is no error here: the end of the output reports it. */
  write(bytes: Uint8Array): Promise<unknown> | undefined {
    const { stdin } = this.#child;
    const written = orUndefined(() => [stdin.write(bytes), stdin.flush()]) ?? [];
    const pending = written.filter((result) => result instanceof Promise);
    return pending.length > 0 ? Promise.allSettled(pending) : undefined;
  }

  kill(): void {
    this.#killGroup();
    // A descendant that left the group may still hold the pipe open.
    this.#output.cancel().catch(() => {});
  }

  #killGroup(): void {
    // Once it is gone, its id may be another's.
    if (!this.#gone) sendSignal(-this.#child.pid, "SIGKILL");
  }
}
