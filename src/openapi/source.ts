import { closeSync, openSync, readSync, realpathSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { once } from "../core/async.ts";
import { messageOf, UsageError } from "../core/errors.ts";
import { fileProblem, isOwnPipe, readUserFile, readUserInput, withUserFile } from "../core/files.ts";
import { readWhole } from "../core/http.ts";
import { formatBytes } from "../core/text.ts";
import type { Credentials } from "./credentials.ts";
import { DEFAULT_TIMEOUT_MS, isRemote, type OpenApiOptions } from "./options.ts";
import { send } from "./send.ts";

export const MAX_SPEC_BYTES = 64 * 1024 * 1024;

/** A file's content, or why it cannot be had. */
export type Part = Buffer | string;

export interface Source {
  /** For messages. */
  name: string;
  /** The URL that references are relative to. */
  location: string;
  /** A file is not held in memory until this is called. */
  read(): Buffer;
  /** Of the content when the source was opened. */
  digest: string;
  /** Reads another file that the spec refers to, once, if it lies where the spec may reach. */
  part(url: string): Promise<Part>;
}

export function digestOf(part: Part): string {
  return typeof part === "string" ? part : Bun.SHA256.hash(part, "hex");
}

/** Through one small buffer: fresh memory for a large spec costs more than hashing it. */
function digestOfFile(path: string): string {
  const [hasher, buffer, fd] = [new Bun.SHA256(), Buffer.allocUnsafe(256 * 1024), openSync(path, "r")];
  try {
    for (let length; (length = readSync(fd, buffer)) > 0;) hasher.update(buffer.subarray(0, length));
    return hasher.digest("hex");
  } finally {
    closeSync(fd);
  }
}

function inMemory(bytes: Buffer): Pick<Source, "read" | "digest"> {
  return { read: () => bytes, digest: digestOf(bytes) };
}

/** Without the user name, password and query, which may hold secrets. */
function bareUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function isInside(path: string, folder: string): boolean {
  return path.startsWith(join(folder, sep));
}

function realFolder(folder: string): string {
  try {
    return realpathSync(folder);
  } catch (error) {
    throw new UsageError(`Cannot allow references to ${folder}: ${fileProblem(error)}.`, { cause: error });
  }
}

export async function openSource(options: OpenApiOptions, credentials: Credentials): Promise<Source> {
  const { spec, allowRefs = [], timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const origins = allowRefs.filter(isRemote).map((url) => URL.parse(url)?.origin);
  const folders = allowRefs.filter((place) => !isRemote(place)).map(realFolder);

  async function download(url: URL, mayVisit?: (url: URL) => boolean): Promise<Buffer> {
    try {
      const signal = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(options.signal ? [options.signal] : [])]);
      // Whoever hosts a spec need not be the API, unless the base URL says so.
      const sent = options.baseUrl ? credentials : undefined;
      const response = await send({ method: "GET", url }, { credentials: sent, signal, mayVisit });
      if (response.ok) return await readWhole(response, MAX_SPEC_BYTES);
      await response.body?.cancel();
      const hint = [401, 403].includes(response.status) ? " (credentials go only to the base URL's origin)" : "";
      throw new Error(`the server answered ${response.status}${hint}`);
    } catch (error) {
      options.signal?.throwIfAborted();
      const reason = credentials.secrets.mask(messageOf(error)).replace(/\.$/, "");
      throw new UsageError(`Cannot download ${bareUrl(url)}: ${reason}.`);
    }
  }

  async function readPart(url: URL): Promise<Buffer> {
    const mayVisit = ({ origin }: URL): boolean => origins.includes(origin);
    if (isRemote(url.href) && mayVisit(url)) return download(url, mayVisit);
    if (url.protocol === "file:" && folders.length > 0) {
      const path = realpathSync(Bun.fileURLToPath(url));
      if (folders.some((folder) => isInside(path, folder))) return readUserFile(path, MAX_SPEC_BYTES);
    }
    throw new Error("it is outside the spec's folder or origin, and not listed in allowRefs");
  }

  const parts = new Map<string, Promise<Part>>();
  const part = (url: string): Promise<Part> =>
    parts.getOrInsertComputed(url, () => Promise.try(() => readPart(new URL(url))).catch(fileProblem));

  if (typeof spec !== "string" || isOwnPipe(spec)) {
    const bytes =
      typeof spec === "string" ? await readUserInput(spec, options.signal, MAX_SPEC_BYTES) : Buffer.from(spec.text);
    if (bytes.length > MAX_SPEC_BYTES) throw new UsageError(`The spec is larger than ${formatBytes(MAX_SPEC_BYTES)}.`);
    return {
      name: "The spec",
      location: Bun.pathToFileURL(join(folders[0] ?? sep, "-")).href,
      ...inMemory(bytes),
      part,
    };
  }
  if (isRemote(spec)) {
    const url = new URL(spec);
    origins.push(url.origin);
    return { name: bareUrl(url), location: bareUrl(url), ...inMemory(await download(url)), part };
  }
  const digest = withUserFile(spec, MAX_SPEC_BYTES, () => digestOfFile(spec));
  const read = once(() => readUserFile(spec, MAX_SPEC_BYTES));
  const path = realpathSync(spec);
  folders.push(dirname(path));
  return { name: spec, location: Bun.pathToFileURL(path).href, read, digest, part };
}
