import { ERRNO, type SystemCall, systemCall } from "../../../workspace/kernel.ts";
import { type Answer, AT_FDCWD, cString, Descriptor, type Handlers, type PendingCall } from "./call.ts";
import type { WritablePlaces } from "./writes.ts";

const [AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH] = [0x100, 0x1000];

/** Makes the change on `path`. `first` is the first of the call's arguments that say what to change. */
type Change = (call: PendingCall, path: Buffer, first: number) => number;

/**
 * How a call names its file: by a path, by one whose last link is not followed, by a descriptor, or by a folder's
 * descriptor and a path, with flags in the argument so numbered.
 */
type Naming = "path" | "link" | "fd" | { flags?: number };

const timesAt = (call: PendingCall, argument: number, length: number): Buffer | number =>
  call.pointer(argument) && call.bytes(argument, length);

const mode: Change = (call, path, first) => systemCall("fchmodat", AT_FDCWD, path, call.int(first));
const owner: Change = (call, path, first) =>
  systemCall("fchownat", AT_FDCWD, path, call.int(first), call.int(first + 1));
const seconds: Change = (call, path, first) => systemCall("utime", path, timesAt(call, first, 16));
const microseconds: Change = (call, path, first) => systemCall("utimes", path, timesAt(call, first, 32));
const nanoseconds: Change = (call, path, first) => systemCall("utimensat", AT_FDCWD, path, timesAt(call, first, 32));
const removeAttribute: Change = (call, path, first) => systemCall("removexattr", path, cString(call.string(first)));
const setAttribute: Change = (call, path, first) => {
  const size = call.int(first + 2);
  const value = size && call.bytes(first + 1, size);
  return systemCall("setxattr", path, cString(call.string(first)), value, size, call.int(first + 3));
};

export const METADATA_CALLS: Partial<Record<SystemCall, [Naming, Change]>> = {
  chmod: ["path", mode],
  fchmod: ["fd", mode],
  fchmodat: [{}, mode],
  fchmodat2: [{ flags: 3 }, mode],
  chown: ["path", owner],
  lchown: ["link", owner],
  fchown: ["fd", owner],
  fchownat: [{ flags: 4 }, owner],
  utime: ["path", seconds],
  utimes: ["path", microseconds],
  futimesat: [{}, microseconds],
  utimensat: [{ flags: 3 }, nanoseconds],
  setxattr: ["path", setAttribute],
  lsetxattr: ["link", setAttribute],
  fsetxattr: ["fd", setAttribute],
  removexattr: ["path", removeAttribute],
  lremovexattr: ["link", removeAttribute],
  fremovexattr: ["fd", removeAttribute],
};

function fileOf(call: PendingCall, naming: Naming): Descriptor | undefined {
  if (naming === "path" || naming === "link") {
    const path = call.string(0);
    return path ? Descriptor.pin(call.locate(path), { follow: naming === "path" }) : undefined;
  }
  if (naming === "fd" || call.pointer(1) === 0) return Descriptor.pin(call.locate("", call.int(0)));
  const flags = naming.flags ? call.int(naming.flags) : 0;
  const path = call.string(1);
  if (!path && !(flags & AT_EMPTY_PATH)) return undefined;
  return Descriptor.pin(call.locate(path, call.int(0)), { follow: !path || !(flags & AT_SYMLINK_NOFOLLOW) });
}

/** Changes a file's mode, owner, times or attributes for a command, on the very file that was judged. */
export function metadataHandlers(places: WritablePlaces): Handlers {
  function change(call: PendingCall): Answer {
    const [naming, apply] = METADATA_CALLS[call.name]!;
    using file = fileOf(call, naming);
    if (!file) return naming === "fd" ? -ERRNO.EBADF : -ERRNO.ENOENT;
    if (!places.has(file)) {
      // As in `touch "$LOG"`, where the log is turned off.
      if (file.realPath === "/dev/null") return 0;
      places.refuse(file.realPath);
      return -ERRNO.EPERM;
    }
    using copy = places.unshare(file);
    if (copy && !places.has(copy)) return -ERRNO.EPERM;
    return apply(call, cString((copy ?? file).link), typeof naming === "string" ? 1 : 2);
  }
  return Object.fromEntries(Object.keys(METADATA_CALLS).map((name) => [name, change]));
}
