import { once } from "../util/async.ts";

/** The numbers of the system calls that phi makes or filters, on x64 and on arm64. */
const SYSTEM_CALLS = {
  open: [2, undefined],
  ioctl: [16, 29],
  socket: [41, 198],
  connect: [42, 203],
  sendto: [44, 206],
  sendmsg: [46, 211],
  socketpair: [53, 199],
  kill: [62, 129],
  fcntl: [72, 25],
  truncate: [76, 45],
  capget: [125, 90],
  capset: [126, 91],
  prctl: [157, 167],
  waitid: [247, 95],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  openat: [257, 56],
  sendmmsg: [307, 269],
  memfd_create: [319, 279],
  io_uring_setup: [425, 425],
  openat2: [437, 437],
  landlock_create_ruleset: [444, 444],
  landlock_add_rule: [445, 445],
  landlock_restrict_self: [446, 446],
} as const;

export type SystemCall = keyof typeof SYSTEM_CALLS;

const LANDLOCK_ASK_VERSION = 1;

// Not an import, which every run would pay for.
const ffi = once(() => require("bun:ffi") as typeof import("bun:ffi"));
// The loader of musl answers to glibc's name too.
const libc = once(() =>
  ffi().dlopen("libc.so.6", { syscall: { args: ["i64", "i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" } }),
);

export function numberOf(call: SystemCall): number | undefined {
  return SYSTEM_CALLS[call][process.arch === "arm64" ? 1 : 0];
}

export function addressOf(buffer: NodeJS.TypedArray): number {
  return ffi().ptr(buffer);
}

/** Makes a Linux system call, which gives -1 if it fails. */
export function systemCall(call: SystemCall, ...args: (number | NodeJS.TypedArray)[]): number {
  const [a = 0, b = 0, c = 0, d = 0, e = 0] = args.map((arg) => (typeof arg === "number" ? arg : addressOf(arg)));
  return libc().symbols.syscall(numberOf(call) ?? -1, a, b, c, d, e, 0);
}

/** For a call without which the sandbox would have a hole. */
export function requireCall(call: SystemCall, ...args: (number | NodeJS.TypedArray)[]): number {
  const result = systemCall(call, ...args);
  if (result < 0) throw new Error(`the kernel refused ${call}`);
  return result;
}

/** The version of the kernel's Landlock interface; 0 if it has none. */
export const landlockAbi: () => number = once(() =>
  Math.max(0, systemCall("landlock_create_ruleset", 0, 0, LANDLOCK_ASK_VERSION)),
);
