import { addressOf, numberOf, requireCall, type SystemCall } from "../../workspace/kernel.ts";

const ERRNO = { EPERM: 1, EACCES: 13, ENOSYS: 38, EOPNOTSUPP: 95, EAFNOSUPPORT: 97, ENETUNREACH: 101 };
const [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [1, 2, 10, 16];
const [SOCK_STREAM, SOCK_SEQPACKET, SOCKET_TYPE_BITS] = [1, 5, 0xf];
const [NETLINK_ROUTE, IPPROTO_TCP, MSG_FASTOPEN] = [0, 6, 0x2000_0000];
const [TIOCSTI, TIOCLINUX] = [0x5412, 0x541c];
const [O_ACCMODE, O_TRUNC] = [0o3, 0o1000];
const [PR_SET_SECCOMP, SECCOMP_MODE_FILTER] = [22, 2];

const [LOAD, AND, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const [NUMBER_OFFSET, ARCH_OFFSET, ARGUMENTS_OFFSET] = [0, 4, 16];
const [RETURN_ALLOW, RETURN_ERRNO] = [0x7fff_0000, 0x0005_0000];
const X32_CALLS = 0x4000_0000;

type Condition = [argument: number, value: number, mask?: number];
type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

/** The first rule that fits a call decides it, and a call that none fits is allowed. */
interface Rule {
  call: SystemCall;
  when?: Condition[];
  /** Absent to allow the call. */
  error?: keyof typeof ERRNO;
}

/** What Landlock and the namespaces leave open. */
export interface Filter {
  /** `tcp` is for when Landlock filters the ports. */
  internet: "all" | "tcp" | "none";
  unixSockets: boolean;
  truncation: boolean;
  /** Arguments that `kill` refuses. */
  unkillable: number[];
}

function socketRules({ internet, unixSockets }: Filter): Rule[] {
  const open = (call: SystemCall, ...when: Condition[]): Rule => ({ call, when });
  const rules = [open("socket", [0, AF_NETLINK], [2, NETLINK_ROUTE])];
  for (const family of [AF_INET, AF_INET6]) {
    if (internet === "all") rules.push(open("socket", [0, family]));
    // Landlock would not see other stream protocols, such as MPTCP.
    for (const protocol of internet === "tcp" ? [0, IPPROTO_TCP] : []) {
      rules.push(open("socket", [0, family], [1, SOCK_STREAM, SOCKET_TYPE_BITS], [2, protocol]));
    }
    rules.push({ call: "socket", when: [[0, family]], error: "ENETUNREACH" });
  }
  if (unixSockets) rules.push(open("socket", [0, AF_UNIX]), open("socketpair", [0, AF_UNIX]));
  // A filter cannot see where `connect` leads. If nothing needs that call, commands may at least listen, as tsx does.
  const listensOnly = !unixSockets && internet === "none";
  if (listensOnly) rules.push({ call: "connect", error: "EAFNOSUPPORT" });
  // A datagram socket, even one of a pair, could be pointed at any other.
  for (const type of [SOCK_STREAM, SOCK_SEQPACKET]) {
    const unixStream: Condition[] = [
      [0, AF_UNIX],
      [1, type, SOCKET_TYPE_BITS],
    ];
    rules.push(open("socketpair", ...unixStream), ...(listensOnly ? [open("socket", ...unixStream)] : []));
  }
  rules.push({ call: "socket", error: "EAFNOSUPPORT" }, { call: "socketpair", error: "EAFNOSUPPORT" });

  // TCP Fast Open connects without the call that Landlock checks.
  for (const [call, flags] of internet === "tcp"
    ? ([
        ["sendto", 3],
        ["sendmsg", 2],
        ["sendmmsg", 3],
      ] as const)
    : []) {
    rules.push({ call, when: [[flags, MSG_FASTOPEN, MSG_FASTOPEN]], error: "EOPNOTSUPP" });
  }
  return rules;
}

/** The ways to empty a file without opening it for writing. */
function truncationRules(): Rule[] {
  const opening = (call: SystemCall, flags: number): Rule[] =>
    [O_TRUNC, O_TRUNC | O_ACCMODE].map((value) => ({
      call,
      when: [[flags, value, O_TRUNC | O_ACCMODE]],
      error: "EACCES",
    }));
  return [
    { call: "truncate", error: "EACCES" },
    { call: "openat2", error: "ENOSYS" },
    ...opening("open", 1),
    ...opening("openat", 2),
  ];
}

function rulesOf(filter: Filter): Rule[] {
  return [
    ...socketRules(filter),
    ...(filter.truncation ? [] : truncationRules()),
    // A ring makes sockets with no system call to filter, and the kernel's keyrings hold credentials.
    ...(["io_uring_setup", "add_key", "request_key", "keyctl"] as const).map((call): Rule => ({
      call,
      error: "ENOSYS",
    })),
    ...[TIOCSTI, TIOCLINUX].map((typing): Rule => ({ call: "ioctl", when: [[1, typing]], error: "EPERM" })),
    ...filter.unkillable.map((pid): Rule => ({ call: "kill", when: [[0, pid]], error: "EPERM" })),
  ];
}

function compile({ call, when = [], error }: Rule): Instruction[] {
  const number = numberOf(call);
  if (number === undefined) return [];
  const tests = when.map(([argument, value, mask]) => ({ offset: ARGUMENTS_OFFSET + 8 * argument, value, mask }));
  // From the end, so that each test knows how much to skip when it fails.
  return [{ offset: NUMBER_OFFSET, value: number, mask: undefined }, ...tests].reduceRight<Instruction[]>(
    (rest, { offset, value, mask }) => {
      const masking: Instruction[] = mask === undefined ? [] : [[AND, 0, 0, mask]];
      return [[LOAD, 0, 0, offset], ...masking, [JUMP_IF_EQUAL, 0, rest.length, value], ...rest];
    },
    [[RETURN, 0, 0, error ? RETURN_ERRNO | ERRNO[error] : RETURN_ALLOW]],
  );
}

/** Filters the system calls of this thread and of all that it starts. */
export function applySeccomp(filter: Filter): void {
  const program: Instruction[] = [
    // The 32-bit interfaces number their calls differently, so they are closed.
    [LOAD, 0, 0, ARCH_OFFSET],
    [JUMP_IF_EQUAL, 0, 2, process.arch === "arm64" ? 0xc000_00b7 : 0xc000_003e],
    [LOAD, 0, 0, NUMBER_OFFSET],
    [JUMP_IF_AT_LEAST, 0, 1, X32_CALLS],
    [RETURN, 0, 0, RETURN_ERRNO | ERRNO.ENOSYS],
    ...rulesOf(filter).flatMap(compile),
    [RETURN, 0, 0, RETURN_ALLOW],
  ];
  // One buffer holds the `struct sock_fprog` and the instructions that it points at, so both live through the call.
  const words = Uint32Array.from([
    ...[program.length, 0, 0, 0],
    ...program.flatMap(([code, ifTrue, ifFalse, operand]) => [code | (ifTrue << 16) | (ifFalse << 24), operand]),
  ]);
  new DataView(words.buffer).setBigUint64(8, BigInt(addressOf(words) + 16), true);
  requireCall("prctl", PR_SET_SECCOMP, SECCOMP_MODE_FILTER, words);
}
