import { closeSync, fstatSync, readlinkSync } from "node:fs";
import { orUndefined } from "../../../util/errors.ts";
import { namesIn } from "../../../util/paths.ts";
import { allProcesses, procFile } from "../../../util/process.ts";
import { ERRNO, KernelError, requireCall, systemCall } from "../../../workspace/kernel.ts";
import { MAX_ADDRESS_BYTES, optionOf, SO_TYPE, SOCK_DGRAM } from "./addresses.ts";
import { Descriptor, type PendingCall } from "./call.ts";
import type { Supervision } from "./index.ts";
import { isCommand } from "./signals.ts";

const F_DUPFD_CLOEXEC = 1030;

function processOf(thread: number): Descriptor {
  const ofFirstThread = systemCall("pidfd_open", thread);
  if (ofFirstThread >= 0) return new Descriptor(ofFirstThread);
  const [, pid] = /^Tgid:\s*(\d+)/m.exec(procFile(thread, "status") ?? "") ?? [];
  return new Descriptor(requireCall("pidfd_open", Number(pid)));
}

function copyFrom(thread: number, fd: number): Descriptor {
  using owner = processOf(thread);
  return new Descriptor(requireCall("pidfd_getfd", owner.fd, fd));
}

/** Docker's default seccomp profile allows it only with CAP_SYS_PTRACE. */
export function canCopyDescriptors(): boolean {
  using copy = orUndefined(() => copyFrom(process.pid, 0));
  return copy !== undefined;
}

const duplicate = (fd: number): number => requireCall("fcntl", fd, F_DUPFD_CLOEXEC);
/** For a socket, `socket:[INODE]`. */
const targetOf = (link: string): string | undefined => orUndefined(() => readlinkSync(link));

function isConnected(socket: number): boolean {
  const named = systemCall("getpeername", socket, Buffer.alloc(MAX_ADDRESS_BYTES), Uint32Array.of(MAX_ADDRESS_BYTES));
  // A datagram socket may be connected again and again.
  return named === 0 && optionOf(socket, SO_TYPE) !== SOCK_DGRAM;
}

/**
 * Gets the supervisor its own copy of a command's socket. Where it may not take one, it has made the socket itself, and
 * holds a copy until that connects, listens or is closed by every command.
 */
export class Descriptors {
  readonly #copies: boolean;
  /** By their targets. `seenAt` is the link in /proc where a command last had one. */
  readonly #held = new Map<string, { fd: number; seenAt: string }>();

  constructor({ copiesDescriptors }: Supervision) {
    this.#copies = copiesDescriptors;
  }

  get holdsAny(): boolean {
    return this.#held.size > 0;
  }

  /** Gives the caller a new socket, and returns its number there. */
  give(call: PendingCall, socket: Descriptor, closeOnExec: boolean): number {
    const fd = call.give(socket, { closeOnExec });
    if (!this.#copies) this.#held.set(socket.realPath, { fd: duplicate(socket.fd), seenAt: call.locate("", fd) });
    return fd;
  }

  /** The socket that is a call's first argument. Nothing if it is no longer held, as it is connected or listening. */
  socketOf(call: PendingCall): Descriptor | undefined {
    if (this.#copies) {
      const socket = copyFrom(call.thread, call.int(0));
      if (call.isWaiting) return socket;
      closeSync(socket.fd);
      throw new KernelError(ERRNO.ESRCH);
    }
    const target = targetOf(call.locate("", call.int(0)));
    if (!target?.startsWith("socket:")) throw new KernelError(target ? ERRNO.ENOTSOCK : ERRNO.EBADF);
    const held = this.#held.get(target);
    return held && new Descriptor(duplicate(held.fd));
  }

  /** A copy that was kept would keep the port taken, and the other end from seeing the socket close. */
  release({ fd }: Descriptor): void {
    if (this.holdsAny) this.#drop(`socket:[${fstatSync(fd).ino}]`);
  }

  releaseIfConnected(socket: Descriptor): void {
    if (this.holdsAny && isConnected(socket.fd)) this.release(socket);
  }

  /** Lets go of the sockets that have connected since, and of those that no command has any more. */
  sweep(): void {
    const missing = new Set<string>();
    for (const [target, { fd, seenAt }] of this.#held) {
      if (isConnected(fd)) this.#drop(target);
      else if (targetOf(seenAt) !== target) missing.add(target);
    }
    for (const { pid } of missing.size > 0 ? allProcesses() : []) {
      for (const name of isCommand(pid) ? namesIn(`/proc/${pid}/fd`) : []) {
        const link = `/proc/${pid}/fd/${name}`;
        const target = targetOf(link) ?? "";
        if (missing.delete(target)) this.#held.get(target)!.seenAt = link;
      }
    }
    for (const target of missing) this.#drop(target);
  }

  #drop(target: string): void {
    const held = this.#held.get(target);
    if (held) closeSync(held.fd);
    this.#held.delete(target);
  }
}
