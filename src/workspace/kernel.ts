import { once } from "../util/async.ts";

/** The numbers of the system calls that phi makes or filters, on x64 and on arm64. */
const SYSTEM_CALLS = {
  open: [2, undefined],
  ioctl: [16, 29],
  socket: [41, 198],
  connect: [42, 203],
  sendto: [44, 206],
  recvfrom: [45, 207],
  sendmsg: [46, 211],
  shutdown: [48, 210],
  bind: [49, 200],
  listen: [50, 201],
  getsockname: [51, 204],
  getpeername: [52, 205],
  socketpair: [53, 199],
  setsockopt: [54, 208],
  getsockopt: [55, 209],
  kill: [62, 129],
  fcntl: [72, 25],
  truncate: [76, 45],
  mkdir: [83, undefined],
  creat: [85, undefined],
  chmod: [90, undefined],
  fchmod: [91, 52],
  chown: [92, undefined],
  fchown: [93, 55],
  lchown: [94, undefined],
  capget: [125, 90],
  capset: [126, 91],
  rt_sigqueueinfo: [129, 138],
  utime: [132, undefined],
  prctl: [157, 167],
  setxattr: [188, 5],
  lsetxattr: [189, 6],
  fsetxattr: [190, 7],
  removexattr: [197, 14],
  lremovexattr: [198, 15],
  fremovexattr: [199, 16],
  tkill: [200, 130],
  tgkill: [234, 131],
  utimes: [235, undefined],
  waitid: [247, 95],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  openat: [257, 56],
  mkdirat: [258, 34],
  fchownat: [260, 54],
  futimesat: [261, undefined],
  fchmodat: [268, 53],
  faccessat: [269, 48],
  ppoll: [271, 73],
  utimensat: [280, 88],
  rt_tgsigqueueinfo: [297, 240],
  prlimit64: [302, 261],
  sendmmsg: [307, 269],
  process_vm_readv: [310, 270],
  seccomp: [317, 277],
  memfd_create: [319, 279],
  pidfd_send_signal: [424, 424],
  io_uring_setup: [425, 425],
  pidfd_open: [434, 434],
  openat2: [437, 437],
  pidfd_getfd: [438, 438],
  landlock_create_ruleset: [444, 444],
  landlock_add_rule: [445, 445],
  landlock_restrict_self: [446, 446],
  fchmodat2: [452, 452],
  setxattrat: [463, 463],
  removexattrat: [466, 466],
  file_setattr: [469, 469],
} as const;

export type SystemCall = keyof typeof SYSTEM_CALLS;

/** Linux's numbers for the errors that the sandbox gives or looks for. */
export const ERRNO = {
  EPERM: 1,
  ENOENT: 2,
  ESRCH: 3,
  EBADF: 9,
  EAGAIN: 11,
  EACCES: 13,
  EFAULT: 14,
  EBUSY: 16,
  EINVAL: 22,
  EROFS: 30,
  ENAMETOOLONG: 36,
  ENOSYS: 38,
  ENOTSOCK: 88,
  EOPNOTSUPP: 95,
  EAFNOSUPPORT: 97,
  EADDRINUSE: 98,
  ENETUNREACH: 101,
  EISCONN: 106,
  ECONNREFUSED: 111,
  EALREADY: 114,
  EINPROGRESS: 115,
} as const;

/** File times lag the clock by up to this. */
export const CLOCK_TICK_MS = 10;
export const O_PATH = 0o10000000;
export const O_CLOEXEC = 0o2000000;

const LANDLOCK_ASK_VERSION = 1;

/** A system call's failure. */
export class KernelError extends Error {
  readonly errno: number;

  constructor(errno: number, message?: string) {
    super(message);
    this.errno = errno;
  }
}

// Not an import, which every run would pay for.
const ffi = once(() => require("bun:ffi") as typeof import("bun:ffi"));
// The loader of musl answers to glibc's name too.
const libc = once(
  () =>
    ffi().dlopen("libc.so.6", {
      syscall: { args: ["i64", "i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" },
      __errno_location: { returns: "ptr" },
    }).symbols,
);
const errno = once(() => new Int32Array(ffi().toArrayBuffer(libc().__errno_location()!, 0, 4)));

export function numberOf(call: SystemCall): number | undefined {
  return SYSTEM_CALLS[call][process.arch === "arm64" ? 1 : 0];
}

const names = once(() => new Map((Object.keys(SYSTEM_CALLS) as SystemCall[]).map((call) => [numberOf(call), call])));

export function nameOfCall(number: number): SystemCall | undefined {
  return names().get(number);
}

export function addressOf(buffer: NodeJS.TypedArray): number {
  return ffi().ptr(buffer);
}

/** Makes a Linux system call. A failure gives the error's number, negated. */
export function systemCall(call: SystemCall, ...args: (number | NodeJS.TypedArray)[]): number {
  const [a = 0, b = 0, c = 0, d = 0, e = 0] = args.map((arg) => (typeof arg === "number" ? arg : addressOf(arg)));
  const error = errno();
  const result = libc().syscall(numberOf(call) ?? -1, a, b, c, d, e, 0);
  return result < 0 ? -error[0]! : result;
}

/** Throws a `KernelError` if the call fails. */
export function requireCall(call: SystemCall, ...args: (number | NodeJS.TypedArray)[]): number {
  const result = systemCall(call, ...args);
  if (result < 0) throw new KernelError(-result, `the kernel refused ${call}`);
  return result;
}

/** The version of the kernel's Landlock interface; 0 if it has none. */
export const landlockAbi: () => number = once(() =>
  Math.max(0, systemCall("landlock_create_ruleset", 0, 0, LANDLOCK_ASK_VERSION)),
);
