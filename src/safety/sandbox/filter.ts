import { constants } from "node:fs";
import type { SystemCall } from "../../workspace/kernel.ts";
import { LANDLOCK_SINCE } from "./landlock.ts";
import type { NetworkView } from "./profile.ts";
import { type Condition, NEW_LISTENER, type Rule } from "./seccomp.ts";
import {
  AF_INET,
  AF_INET6,
  AF_NETLINK,
  AF_UNIX,
  SOCK_DGRAM,
  SOCK_SEQPACKET,
  SOCK_STREAM,
  SOCKET_TYPE_BITS,
} from "./supervisor/addresses.ts";
import { METADATA_CALLS } from "./supervisor/metadata.ts";

const [NETLINK_ROUTE, IPPROTO_TCP, IPPROTO_UDP, MSG_FASTOPEN] = [0, 6, 17, 0x2000_0000];
const [TIOCSTI, TIOCLINUX, FIOSETOWN, SIOCSPGRP] = [0x5412, 0x541c, 0x8901, 0x8902];
const [FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR] = [0x4008_6602, 0x401c_5820];
const [F_SETOWN, F_SETOWN_EX, PR_SET_DUMPABLE] = [8, 15, 4];
const [SIGURG, SIGPWR] = [23, 30];
const O_ACCMODE = 0o3;
const { O_CREAT, O_EXCL, O_TRUNC } = constants;

/** What the filter must make up for. */
export interface Filter {
  /** Landlock's version. */
  abi: number;
  /** Whether Landlock works alone, with no namespaces. */
  alone: boolean;
  network: NetworkView;
  /** Whether the supervisor can copy a command's descriptors. If not, it makes every socket and keeps a copy. */
  copiesDescriptors: boolean;
}

const rule = (action: Rule["action"], call: SystemCall, ...when: Condition[]): Rule => ({ action, call, when });
const ofType = (type: number): Condition => [1, type, SOCKET_TYPE_BITS];

function socketRules({ abi, network, copiesDescriptors }: Filter, supervised: boolean): Rule[] {
  const make = supervised && !copiesDescriptors ? "supervise" : "allow";
  const rules = [rule("allow", "socket", [0, AF_NETLINK], [2, NETLINK_ROUTE])];
  for (const family of [AF_INET, AF_INET6]) {
    if (network !== "shared") rules.push(rule(make, "socket", [0, family]));
    for (const protocol of [0, IPPROTO_TCP]) {
      rules.push(rule("supervise", "socket", [0, family], ofType(SOCK_STREAM), [2, protocol]));
    }
    for (const protocol of [0, IPPROTO_UDP]) {
      rules.push(rule("supervise", "socket", [0, family], ofType(SOCK_DGRAM), [2, protocol]));
    }
    rules.push(rule("ENETUNREACH", "socket", [0, family]));
  }

  // A datagram, even from one of a pair, goes to any address without `connect`, so only the kernel can judge it.
  const kernelJudges = abi >= LANDLOCK_SINCE.unixSockets;
  for (const type of [SOCK_STREAM, SOCK_SEQPACKET, ...(kernelJudges ? [SOCK_DGRAM] : [])]) {
    rules.push(rule("allow", "socketpair", [0, AF_UNIX], ofType(type)));
    if (supervised || kernelJudges) rules.push(rule(make, "socket", [0, AF_UNIX], ofType(type)));
  }
  // Only to learn that one was wanted.
  for (const call of supervised ? (["socket", "socketpair"] as const) : []) {
    rules.push(rule("supervise", call, [0, AF_UNIX], ofType(SOCK_DGRAM)));
  }
  rules.push(rule("EAFNOSUPPORT", "socket"), rule("EAFNOSUPPORT", "socketpair"));
  if (supervised) rules.push(rule("supervise", "bind"), rule("supervise", "listen"), rule("supervise", "connect"));

  // TCP Fast Open connects without `connect`.
  const fastOpen = (call: SystemCall, flags: number): Rule =>
    rule("EOPNOTSUPP", call, [flags, MSG_FASTOPEN, MSG_FASTOPEN]);
  if (network === "shared") rules.push(fastOpen("sendto", 3), fastOpen("sendmsg", 2), fastOpen("sendmmsg", 3));
  // Only to learn what was tried. A call whose address has no length is a plain `send`.
  if (supervised && network !== "open") rules.push(rule("allow", "sendto", [5, 0]), rule("supervise", "sendto"));
  return rules;
}

/** The ways to empty a file without opening it for writing. */
function truncationRules(): Rule[] {
  const opening = (call: SystemCall, flags: number): Rule[] =>
    [O_TRUNC, O_TRUNC | O_ACCMODE].map((value) => rule("EACCES", call, [flags, value, O_TRUNC | O_ACCMODE]));
  return [rule("EACCES", "truncate"), rule("ENOSYS", "openat2"), ...opening("open", 1), ...opening("openat", 2)];
}

function writeRules(): Rule[] {
  const opening = (call: SystemCall, flags: number): Rule[] => [
    rule("allow", call, [flags, 0, O_ACCMODE | O_TRUNC]),
    // This changes no file that exists.
    rule("allow", call, [flags, O_CREAT | O_EXCL, O_CREAT | O_EXCL]),
    rule("supervise", call),
  ];
  const others = ["openat2", "creat", "truncate", "mkdir", "mkdirat", "chmod", "fchmodat", "fchmodat2"] as const;
  return [...opening("openat", 2), ...opening("open", 1), ...others.map((call) => rule("supervise", call))];
}

/** Landlock has no right for a file's mode, owner, times or attributes. */
function metadataRules(): Rule[] {
  return [
    ...(Object.keys(METADATA_CALLS) as SystemCall[]).map((call) => rule("supervise", call)),
    ...(["setxattrat", "removexattrat", "file_setattr"] as const).map((call) => rule("ENOSYS", call)),
    ...[FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR].map((request) => rule("EOPNOTSUPP", "ioctl", [1, request])),
  ];
}

function signalRules(): Rule[] {
  return [
    // Signal 0 only asks whether a process exists.
    rule("allow", "kill", [1, 0]),
    // Go interrupts its threads with one, which others ignore, and the helper's garbage collector with the other.
    rule("allow", "tgkill", [2, SIGURG]),
    rule("allow", "tgkill", [0, process.pid], [2, SIGPWR]),
    ...(["kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"] as const).map((call) =>
      rule("supervise", call),
    ),
    rule("supervise", "fcntl", [1, F_SETOWN]),
    // These name their target in memory or by a descriptor, either of which could change once it was judged.
    rule("ENOSYS", "pidfd_send_signal"),
    rule("EINVAL", "fcntl", [1, F_SETOWN_EX]),
    ...[FIOSETOWN, SIOCSPGRP].map((request) => rule("EPERM", "ioctl", [1, request])),
  ];
}

function processRules({ abi }: Filter): Rule[] {
  return [
    // So that a careless `pkill` ends neither the helper nor phi.
    ...[process.pid, -process.pid, process.ppid, -1].map((pid) => rule("EPERM", "kill", [0, pid])),
    ...(abi < LANDLOCK_SINCE.signals ? signalRules() : []),
    // A low limit ends a process as surely as a signal.
    rule("allow", "prlimit64", [0, 0]),
    rule("supervise", "prlimit64"),
  ];
}

/** What Landlock and the namespaces leave open. */
export function rulesOf(filter: Filter, { supervised }: { supervised: boolean }): Rule[] {
  const { abi, alone } = filter;
  return [
    ...(alone && abi < LANDLOCK_SINCE.truncation ? truncationRules() : []),
    ...(supervised ? writeRules() : []),
    ...socketRules(filter, supervised),
    ...(alone ? [...metadataRules(), ...processRules(filter)] : []),
    // The supervisor could not read the arguments of a process that had hidden its memory, as ssh-agent does.
    ...(supervised ? [rule("skip", "prctl", [0, PR_SET_DUMPABLE], [1, 0])] : []),
    // A command that outlived the supervisor could otherwise take its place.
    rule("EBUSY", "seccomp", [1, NEW_LISTENER, NEW_LISTENER]),
    // A ring makes sockets with no system call to filter, and the kernel's keyrings hold credentials.
    ...(["io_uring_setup", "add_key", "request_key", "keyctl"] as const).map((call) => rule("ENOSYS", call)),
    ...[TIOCSTI, TIOCLINUX].map((typing) => rule("EPERM", "ioctl", [1, typing])),
  ];
}
