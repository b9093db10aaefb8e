import { constants, copyFileSync, fstatSync, lutimesSync, readlinkSync, renameSync, rmSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../../util/errors.ts";
import { isWithin } from "../../../util/paths.ts";
import { ERRNO, KernelError, systemCall } from "../../../workspace/kernel.ts";
import { type Answer, AT_FDCWD, cString, Descriptor, type Handlers, type PendingCall } from "./call.ts";
import type { Supervision } from "./index.ts";

const WRITING = constants.O_WRONLY | constants.O_RDWR | constants.O_TRUNC;

const bytesOf = (path: string): Buffer => Buffer.from(path, "latin1");

/** Knows where commands may write, and keeps what they write there from showing anywhere else. */
export class WritablePlaces {
  readonly #supervision: Supervision;
  readonly #started = Date.now();

  constructor(supervision: Supervision) {
    this.#supervision = supervision;
  }

  has(file: Descriptor): boolean {
    const { alone, rules } = this.#supervision;
    if (!alone) return systemCall("faccessat", AT_FDCWD, cString(file.link), constants.W_OK) !== -ERRNO.EROFS;
    const real = file.realPath;
    // A pipe, a socket or a file in memory is in no folder.
    if (!real.startsWith("/") || real.startsWith("/memfd:") || /^\/dev\/(?:shm|pts)\b/.test(real)) return true;
    return rules.findLast(({ path, access }) => access !== "protected" && isWithin(real, path))?.access === "write";
  }

  refuse(path: string): void {
    this.#supervision.report({ kind: "write", path });
  }

  /**
   * Package managers hard-link files from their caches, so a change in place would show there too. This gives such a
   * name a copy of its own, and returns that. Files that commands have made keep their links.
   */
  unshare(file: Descriptor): Descriptor | undefined {
    const stats = fstatSync(file.fd);
    if (!stats.isFile() || stats.nlink < 2 || stats.birthtimeMs > this.#started) return undefined;
    const real = readlinkSync(file.link, "latin1");
    using folder = Descriptor.pin(dirname(real));
    if (!folder || !this.has(folder)) throw new KernelError(ERRNO.EACCES);
    const name = `${folder.link}/${basename(real)}`;
    replaceByCopy(file, stats, name);
    return Descriptor.pin(name, { follow: false });
  }
}

function replaceByCopy(file: Descriptor, { atimeMs, mtimeMs }: Stats, name: string): void {
  const copy = `${dirname(name)}/.phi-${crypto.randomUUID()}`;
  try {
    copyFileSync(file.link, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    lutimesSync(copy, atimeMs / 1000, mtimeMs / 1000);
    renameSync(copy, bytesOf(name));
  } catch (error) {
    rmSync(copy, { force: true });
    throw error;
  }
}

/** The mounts or Landlock judge these calls. The supervisor only sees them first. */
export function writeHandlers(places: WritablePlaces): Handlers {
  function beforeWrite(call: PendingCall, argument: 0 | 1, { changesOld = true } = {}): Answer {
    // The helper's own failures are not a command's.
    const path = !call.isHelpers && orUndefined(() => call.string(argument));
    if (!path || /^\/dev\/(?!fd\/)/.test(path)) return "continue";
    const located = call.locate(path, argument === 1 ? call.int(0) : AT_FDCWD);
    using file = orUndefined(() => Descriptor.pin(located));
    if (!file) {
      using folder = orUndefined(() => Descriptor.pin(dirname(located)));
      if (folder && !places.has(folder)) places.refuse(join(folder.realPath, bytesOf(basename(path)).toString()));
    } else if (changesOld) {
      if (places.has(file)) places.unshare(file)?.[Symbol.dispose]();
      else places.refuse(file.realPath);
    }
    return "continue";
  }

  const byPath = (call: PendingCall): Answer => beforeWrite(call, 0);
  const fromFolder = (call: PendingCall): Answer => beforeWrite(call, 1);
  return {
    ...{ open: byPath, creat: byPath, truncate: byPath, chmod: byPath },
    ...{ openat: fromFolder, fchmodat: fromFolder, fchmodat2: fromFolder },
    openat2: (call) => (call.bytes(2, 4).readUInt32LE() & WRITING ? fromFolder(call) : "continue"),
    mkdir: (call) => beforeWrite(call, 0, { changesOld: false }),
    mkdirat: (call) => beforeWrite(call, 1, { changesOld: false }),
  };
}
