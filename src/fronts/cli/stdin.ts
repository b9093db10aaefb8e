import { fstatSync } from "node:fs";
import type { Cli } from "../../command/cli.ts";
import { UsageError } from "../../util/errors.ts";
import { readToEnd } from "../../util/files.ts";

const NOTICE_AFTER_MS = 2000;
const SOCKET_PATIENCE_MS = 1000;

export interface StdinOptions {
  signal: AbortSignal;
  maxBytes: number;
  /** There is something to do without it, so a socket that stays silent is let go. */
  optional: boolean;
}

/** Reads a pipe, file or socket to its end. A terminal is never read. */
export async function readStdin(cli: Cli, { signal, maxBytes, optional }: StdinOptions): Promise<Uint8Array> {
  const stats = fstatSync(0);
  if (stats.isCharacterDevice()) return new Uint8Array();
  if (stats.isDirectory()) throw new UsageError("Standard input is a folder. To work in it, pass --cwd.");

  const message = "Waiting for standard input to end. If there is none to come, pass --no-stdin.";
  using reminder = setTimeout(() => cli.log.warn(message), NOTICE_AFTER_MS);
  const reader = Bun.stdin.stream().getReader();
  // Node and Bun hand a child a socket by default, and most parents never close it.
  using patience =
    optional && stats.isSocket() ? setTimeout(() => void reader.cancel(), SOCKET_PATIENCE_MS) : undefined;

  const onChunk = (): void => {
    clearTimeout(patience);
    reminder.refresh();
  };
  return await readToEnd(reader, { name: "Standard input", signal, maxBytes, onChunk });
}
