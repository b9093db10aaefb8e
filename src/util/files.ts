import { existsSync, readFileSync, statSync } from "node:fs";
import { untilAborted } from "./async.ts";
import { decodeFile, decodesExactly } from "./encoding.ts";
import { onUserPath, UsageError } from "./errors.ts";
import { formatBytes } from "./text.ts";

/** The limit for files that people write by hand: config, manifests, skills, schemas. */
export const MAX_SETTINGS_BYTES = 1024 * 1024;

/** Reads a regular file that the user supplied, or throws a `UsageError` that names it. */
export function readUserFile(path: string, maxBytes: number = MAX_SETTINGS_BYTES): Buffer {
  return onUserPath(`read ${path}`, () => {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? "it is a folder" : "it is not a regular file");
    if (stats.size > maxBytes) throw new Error(`it is larger than ${formatBytes(maxBytes)}`);
    return readFileSync(path);
  });
}

/** Whether the path is what a shell passes for `<(command)`, or a piped `/dev/stdin`. */
export function isOwnPipe(path: string): boolean {
  return /^\/(dev|proc\/self)\/(fd\/\d+|stdin)$/.test(path) && existsSync(path) && statSync(path).isFIFO();
}

/** A pipe gives its content once, but a file is read again by each job and on each reload. */
const pipes = new Map<number, Promise<Buffer>>();

/** As `readUserFile`, for a file named on the command line, which may be a pipe. */
export async function readUserInput(
  path: string,
  signal: AbortSignal = new AbortController().signal,
  maxBytes: number = MAX_SETTINGS_BYTES,
): Promise<Buffer> {
  if (!isOwnPipe(path)) return readUserFile(path, maxBytes);
  const read = (): Promise<Buffer> => readToEnd(Bun.file(path).stream().getReader(), { name: path, signal, maxBytes });
  return pipes.getOrInsertComputed(statSync(path).ino, read);
}

export async function readInputText(path: string, signal?: AbortSignal): Promise<string> {
  return exactText(await readUserInput(path, signal), path);
}

export interface StreamLimits {
  name: string;
  signal: AbortSignal;
  maxBytes: number;
  onChunk?: () => void;
}

export async function readToEnd(
  reader: { read(): Promise<{ value?: Uint8Array }> },
  { name, signal, maxBytes, onChunk }: StreamLimits,
): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for (let size = 0; ;) {
    const { value } = await untilAborted(reader.read(), signal);
    if (!value) return Buffer.concat(chunks);
    onChunk?.();
    chunks.push(value);
    size += value.length;
    if (size > maxBytes) throw new UsageError(`${name} is larger than ${formatBytes(maxBytes)}.`);
  }
}

export function readUserText(path: string, maxBytes?: number): string {
  return exactText(readUserFile(path, maxBytes), path);
}

/** Decodes UTF-8, or UTF-16 with a BOM. NUL bytes mean a binary file or UTF-16 with none, which would be misread. */
export function userText(bytes: Uint8Array, source: string): string {
  const text = decodeFile(bytes);
  if (text.includes("\0")) throw new UsageError(`${source} is not UTF-8 text. If it is UTF-16, save it as UTF-8.`);
  return text;
}

/** As `userText`, for what a person wrote, in which a character that cannot be decoded must not be lost in silence. */
export function exactText(bytes: Uint8Array, source: string): string {
  const text = userText(bytes, source);
  if (!text.includes("\ufffd") || decodesExactly(bytes)) return text;
  const line = text.slice(0, text.indexOf("\ufffd")).split("\n").length;
  throw new UsageError(`${source} is not UTF-8 (line ${line}); it may be Shift-JIS or Latin-1. Save it as UTF-8.`);
}
