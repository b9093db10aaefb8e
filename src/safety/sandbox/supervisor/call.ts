import { closeSync, constants, readlinkSync } from "node:fs";
import {
  addressOf,
  ERRNO,
  KernelError,
  nameOfCall,
  O_CLOEXEC,
  O_PATH,
  requireCall,
  type SystemCall,
  systemCall,
} from "../../../workspace/kernel.ts";

const [RECEIVE, SEND, IS_VALID, ADD_FD, SET_FLAGS] = [0xc050_2100, 0xc018_2101, 0x4008_2102, 0x4018_2103, 0x4008_2104];
const [FLAG_CONTINUE, FLAG_REPLACE_FD, FLAG_SAME_CPU] = [1, 1, 1];
const [NOTIFICATION_WORDS, THREAD_WORD, NUMBER_WORD, ARGUMENTS_WORD] = [20, 2, 4, 8];
const PAGE_BYTES = 4096;
const MAX_READ_BYTES = 65_536;

export const AT_FDCWD = -100;

/**
 * What the call returns, or an error's number, negated. `continue` lets the kernel make the call, with whatever its
 * pointers and descriptors lead to by then. `later` leaves the caller waiting.
 */
export type Answer = number | "continue" | "later";
export type Handlers = Partial<Record<SystemCall, (call: PendingCall) => Answer>>;

const scratch = Buffer.allocUnsafeSlow(MAX_READ_BYTES);

/** From Linux 6.6, this makes a call's trip to the supervisor and back several times shorter. */
export function preferSameCpu(listener: number): void {
  systemCall("ioctl", listener, SET_FLAGS, FLAG_SAME_CPU);
}

/** A path as the kernel takes it. Paths are Latin-1 here, so that a name which is not UTF-8 keeps its bytes. */
export function cString(text: string): Buffer {
  return Buffer.from(`${text}\0`, "latin1");
}

/** A descriptor of the supervisor's own. */
export class Descriptor implements Disposable {
  readonly fd: number;

  constructor(fd: number) {
    this.fd = fd;
  }

  /** Holds on to a file without opening it, so that it stays the same from its judgement to its use. */
  static pin(path: string, { follow = true }: { follow?: boolean } = {}): Descriptor | undefined {
    const fd = systemCall("openat", AT_FDCWD, cString(path), O_PATH | O_CLOEXEC | (follow ? 0 : constants.O_NOFOLLOW));
    if (fd < 0 && fd !== -ERRNO.ENOENT) throw new KernelError(-fd);
    return fd < 0 ? undefined : new Descriptor(fd);
  }

  /** Leads to this very file, whatever has become of its name. */
  get link(): string {
    return `/proc/self/fd/${this.fd}`;
  }

  get realPath(): string {
    return readlinkSync(this.link);
  }

  [Symbol.dispose](): void {
    closeSync(this.fd);
  }
}

/** A system call of a command's, which waits for the supervisor's answer. */
export class PendingCall {
  readonly name: SystemCall;
  readonly thread: number;
  readonly #listener: number;
  /** A `struct seccomp_notif`. */
  readonly #words: Uint32Array;

  private constructor(listener: number, words: Uint32Array) {
    this.#listener = listener;
    this.#words = words;
    this.thread = words[THREAD_WORD]!;
    this.name = nameOfCall(words[NUMBER_WORD]!)!;
  }

  /** Waits for the next. Gives nothing if its caller was interrupted first. */
  static receive(listener: number): PendingCall | undefined {
    const words = new Uint32Array(NOTIFICATION_WORDS);
    return systemCall("ioctl", listener, RECEIVE, words) < 0 ? undefined : new PendingCall(listener, words);
  }

  /** False once the caller has gone, when its id may be a stranger's. */
  get isWaiting(): boolean {
    return systemCall("ioctl", this.#listener, IS_VALID, this.#words) === 0;
  }

  /** Whether the caller is the helper itself, and no command. */
  get isHelpers(): boolean {
    return this.thread === process.pid;
  }

  int(argument: number): number {
    return this.#words[ARGUMENTS_WORD + 2 * argument]! | 0;
  }

  pointer(argument: number): number {
    return (this.int(argument) >>> 0) + this.#words[ARGUMENTS_WORD + 2 * argument + 1]! * 2 ** 32;
  }

  /** A copy of what an argument points to, which the caller cannot change. */
  bytes(argument: number, length: number): Buffer {
    if (length < 0 || length > MAX_READ_BYTES) throw new KernelError(ERRNO.EINVAL);
    if (this.#read(this.pointer(argument), length) < length) throw new KernelError(ERRNO.EFAULT);
    return Buffer.from(scratch.subarray(0, length));
  }

  string(argument: number): string {
    const address = this.pointer(argument);
    // The next page may not be there, and is seldom needed.
    for (const length of [PAGE_BYTES - (address % PAGE_BYTES), PAGE_BYTES]) {
      const end = scratch.subarray(0, this.#read(address, length)).indexOf(0);
      if (end >= 0) return scratch.toString("latin1", 0, end);
    }
    throw new KernelError(ERRNO.ENAMETOOLONG);
  }

  /** Where the supervisor finds what the caller means by a path. An empty one is the descriptor `from` itself. */
  locate(path: string, from: number = AT_FDCWD): string {
    const caller = `/proc/${this.thread}`;
    const [own] = /^\/(?:proc\/(?:thread-)?self|dev(?=\/fd\/))(?=\/)/.exec(path) ?? [];
    if (own) return caller + path.slice(own.length);
    if (path.startsWith("/")) return `${caller}/root${path}`;
    return `${caller}/${from === AT_FDCWD ? "cwd" : `fd/${from}`}${path && "/"}${path}`;
  }

  /** Gives the caller a copy of a descriptor, under a new number or in place of the one `at`. */
  give({ fd }: Descriptor, { closeOnExec, at }: { closeOnExec: boolean; at?: number }): number {
    const flags = at === undefined ? 0 : FLAG_REPLACE_FD;
    return requireCall("ioctl", this.#listener, ADD_FD, this.#message(flags, fd, at ?? 0, closeOnExec ? O_CLOEXEC : 0));
  }

  answer(answer: Answer): void {
    if (answer === "later") return;
    const [result, flags] = answer === "continue" ? [0, FLAG_CONTINUE] : [answer, 0];
    systemCall("ioctl", this.#listener, SEND, this.#message(Math.max(result, 0), 0, Math.min(result, 0), flags));
  }

  /** Each starts with the call's id. */
  #message(...words: number[]): Uint32Array {
    return Uint32Array.of(this.#words[0]!, this.#words[1]!, ...words);
  }

  #read(address: number, length: number): number {
    const span = (start: number): BigUint64Array => BigUint64Array.of(BigInt(start), BigInt(length));
    return requireCall("process_vm_readv", this.thread, span(addressOf(scratch)), 1, span(address), 1);
  }
}
