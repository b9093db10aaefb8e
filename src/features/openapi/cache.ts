import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { VERSION } from "../../util/version.ts";
import { writeFile } from "../../workspace/files.ts";
import { type Catalog, decodeCatalog } from "./catalog.ts";
import { isRemote } from "./options.ts";
import { digestOf, type SpecSource } from "./source.ts";

/** Goes up when the same spec would give another catalog. */
const FORMAT = 2;
const MAX_ENTRIES = 32;
const CHECKSUM_BYTES = 4;

/** The cache only saves time, so an entry that is missing, damaged or unreadable is the same as none. */
function readEntry(path: string): Catalog | undefined {
  return orUndefined(() => {
    const entry = readFileSync(path);
    const catalog = entry.subarray(CHECKSUM_BYTES);
    return entry.readUInt32BE() === Bun.hash.crc32(catalog) ? decodeCatalog(catalog) : undefined;
  });
}

async function writeEntry(dir: string, name: string, catalog: Buffer): Promise<void> {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(Bun.hash.crc32(catalog));
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    await writeFile(dir, name, Buffer.concat([checksum, catalog]));
    const entries = readdirSync(dir)
      .filter((entry) => entry.endsWith(".catalog"))
      .map((entry) => ({ path: join(dir, entry), written: statSync(join(dir, entry)).mtimeMs }))
      .sort((a, b) => b.written - a.written);
    for (const { path } of entries.slice(MAX_ENTRIES)) rmSync(path, { force: true });
  } catch {
    // A read-only home, or another run that pruned first.
  }
}

/** The other files are read again under this run's rules, so an entry grants nothing that the run could not read. */
async function isCurrent({ origin }: Catalog, source: SpecSource): Promise<boolean> {
  const parts = Object.entries(origin.parts);
  if (parts.length > 0 && origin.location !== source.location) return false;
  const same = await Promise.all(parts.map(async ([url, digest]) => digestOf(await source.part(url)) === digest));
  return same.every(Boolean);
}

/** Entries are keyed by content, so an edit is always seen and a fresh checkout of the same spec still hits. */
export async function loadCatalog(source: SpecSource, cacheDir: string | false): Promise<Catalog> {
  // A download's relative servers are resolved on the way in.
  const home = isRemote(source.location) ? source.location : "";
  const name = `${Bun.SHA256.hash(`${VERSION} ${FORMAT} ${home} ${digestOf(source.bytes)}`, "hex")}.catalog`;
  const cached = cacheDir && readEntry(join(cacheDir, name));
  if (cached && (await isCurrent(cached, source))) return cached;

  const { buildCatalog } = await import("./operations.ts");
  const built = await buildCatalog(source);
  if (cacheDir) await writeEntry(cacheDir, name, built);
  return decodeCatalog(built);
}
