import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { untilAborted } from "./async.ts";
import { errorCode, messageOf, UsageError } from "./errors.ts";
import { TOO_DEEP } from "./nesting.ts";
import { decodeText, formatBytes } from "./text.ts";
import type { Env } from "./types.ts";

/** The limit for files that people write by hand: config, manifests, skills, schemas. */
export const MAX_SETTINGS_BYTES = 1024 * 1024;

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "a part of the path is not a folder",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
  EPERM: "permission denied",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
  ELOOP: "its symlinks form a loop",
};

/** A file system error in plain words. */
export function fileProblem(error: unknown): string {
  return FILE_PROBLEMS[errorCode(error) ?? ""] ?? messageOf(error);
}

export function userHome(env: Env): string {
  return env.HOME || homedir();
}

/** Where config, sessions, extensions and caches live. */
export function phiHome(env: Env): string {
  return resolve(env.PHI_HOME || join(userHome(env), ".phi"));
}

export function inRepository(path: string): boolean {
  return existsSync(join(path, ".git")) || (path !== dirname(path) && inRepository(dirname(path)));
}

/** The folders from the root of the git repository down to `folder`, or `folder` alone outside a repository. */
export function foldersFromRepositoryRoot(folder: string): string[] {
  const folders: string[] = [];
  for (let current = folder; current !== folders[0]; current = dirname(current)) {
    folders.unshift(current);
    if (existsSync(join(current, ".git"))) return folders;
  }
  return [folder];
}

/** Reads a regular file that the user supplied, or throws a `UsageError` that names it. */
export function readUserFile(path: string, maxBytes: number = MAX_SETTINGS_BYTES): Buffer {
  return withUserFile(path, maxBytes, () => readFileSync(path));
}

/** The same checks and errors, around a reader of the caller's. */
export function withUserFile<Result>(path: string, maxBytes: number, read: () => Result): Result {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error(stats.isDirectory() ? "it is a folder" : "it is not a regular file");
    if (stats.size > maxBytes) throw new Error(`it is larger than ${formatBytes(maxBytes)}`);
    return read();
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${fileProblem(error)}.`, { cause: error });
  }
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
  return userText(await readUserInput(path, signal), path);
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
  return userText(readUserFile(path, maxBytes), path);
}

/** Decodes UTF-8 with or without a BOM. NUL bytes mean UTF-16 or a binary file, which would be misread. */
export function userText(bytes: Uint8Array, source: string): string {
  const text = decodeText(bytes);
  if (text.includes("\0")) throw new UsageError(`${source} is not UTF-8 text. If it is UTF-16, save it as UTF-8.`);
  return text;
}

/** Parses YAML, and so JSON too. `source` names the text in errors. The `failsafe` schema keeps scalars as text. */
export async function parseYaml(text: string, source: string, options?: { schema: "failsafe" }): Promise<unknown> {
  const { yamlValue } = await import("./yaml.ts");
  try {
    return yamlValue(text, options);
  } catch (error) {
    throw new UsageError(`${source}: ${parseProblem(error)}.`, { cause: error });
  }
}

/** A parser's error as part of a sentence. Bun's parsers have no limit on nesting but their stack. */
export function parseProblem(error: unknown): string {
  return error instanceof RangeError ? TOO_DEEP : messageOf(error).replace(/\.$/, "");
}
