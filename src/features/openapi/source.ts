import { realpathSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { anySignal } from "../../util/async.ts";
import { fileProblem, messageOf, onUserPath, UsageError } from "../../util/errors.ts";
import { isOwnPipe, readUserFile, readUserInput } from "../../util/files.ts";
import { readWhole } from "../../util/http.ts";
import { isWithin } from "../../util/paths.ts";
import { formatBytes } from "../../util/text.ts";
import type { Credentials } from "./credentials.ts";
import { DEFAULT_TIMEOUT_MS, isRemote, type OpenApiOptions } from "./options.ts";
import { send } from "./send.ts";

export const MAX_SPEC_BYTES = 64 * 1024 * 1024;

/** A file's content, or why it cannot be had. */
export type Part = Buffer | string;

export interface SpecSource {
  /** For messages. */
  name: string;
  /** The URL that references are relative to. */
  location: string;
  bytes: Buffer;
  /** Reads another file that the spec refers to, once, if it lies where the spec may reach. */
  part(url: string): Promise<Part>;
}

export function digestOf(part: Part): string {
  return typeof part === "string" ? part : Bun.SHA256.hash(part, "hex");
}

/** Without the user name, password and query, which may hold secrets. */
function bareUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function realFolder(folder: string): string {
  return onUserPath(`allow references to ${folder}`, () => realpathSync(folder));
}

export async function openSource(options: OpenApiOptions, credentials: Credentials): Promise<SpecSource> {
  const { spec, allowRefs = [], timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const origins = allowRefs.filter(isRemote).map((url) => URL.parse(url)?.origin);
  const folders = allowRefs.filter((place) => !isRemote(place)).map(realFolder);

  async function download(url: URL, mayVisit?: (url: URL) => boolean): Promise<Buffer> {
    try {
      const signal = anySignal(AbortSignal.timeout(timeoutMs), options.signal);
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
      if (folders.some((folder) => isWithin(path, folder))) return readUserFile(path, MAX_SPEC_BYTES);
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
    return { name: "The spec", location: Bun.pathToFileURL(join(folders[0] ?? sep, "-")).href, bytes, part };
  }
  if (isRemote(spec)) {
    const url = new URL(spec);
    origins.push(url.origin);
    return { name: bareUrl(url), location: bareUrl(url), bytes: await download(url), part };
  }
  const bytes = readUserFile(spec, MAX_SPEC_BYTES);
  const path = realpathSync(spec);
  folders.push(dirname(path));
  return { name: spec, location: Bun.pathToFileURL(path).href, bytes, part };
}
