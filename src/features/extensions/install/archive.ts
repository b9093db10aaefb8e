import { gunzipSync } from "node:zlib";
import { errorCode, messageOf, PhiError } from "../../../util/errors.ts";
import { formatBytes } from "../../../util/text.ts";

const MAX_UNPACKED_BYTES = 1024 * 1024 * 1024;
const MAX_ENTRIES = 100_000;
const BLOCK = 512;
/** Tar's type flags for hard links, symlinks, devices, pipes and sparse files. */
const SPECIAL_TYPES = "12346S";

/** `Bun.Archive` leaves out unsafe links without a word and cannot list them, so the headers are read here. */
function checkHeaders(tar: Buffer): void {
  const field = (start: number, length: number): string =>
    tar.toString("utf8", start, start + length).split("\0")[0] ?? "";
  for (let at = 0, entries = 0; at + BLOCK <= tar.length && tar[at] !== 0; entries++) {
    if (entries >= MAX_ENTRIES) throw new Error(`it has more than ${MAX_ENTRIES} entries`);
    const type = field(at + 156, 1);
    if (type && SPECIAL_TYPES.includes(type)) throw new Error(`${field(at, 100)} is a link or a special file`);
    checkPath(field(at, 100));
    const size = Number.parseInt(field(at + 124, 12), 8);
    if (!(size >= 0)) throw new Error("it is not a tar archive");
    at += BLOCK * (1 + Math.ceil(size / BLOCK));
  }
}

function checkPath(path: string): void {
  if (path.startsWith("/") || path.split("/").includes("..")) throw new Error(`${path} lies outside its folder`);
}

/** Unpacks a `.tar.gz` of plain files and folders. Any other archive is refused before anything is written. */
export async function unpack({ name, bytes }: { name: string; bytes: Uint8Array }, into: string): Promise<void> {
  try {
    const tar = gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED_BYTES });
    checkHeaders(tar);
    const archive = new Bun.Archive(tar);
    // A long path is not in its header.
    for (const path of (await archive.files()).keys()) checkPath(path);
    await archive.extract(into);
  } catch (error) {
    const tooLarge = errorCode(error) === "ERR_BUFFER_TOO_LARGE";
    const reason = tooLarge ? `it holds more than ${formatBytes(MAX_UNPACKED_BYTES)}` : messageOf(error);
    throw new PhiError("plugin", `Cannot unpack ${name}: ${reason}.`, { cause: error });
  }
}
