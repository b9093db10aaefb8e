import { addressOf, ERRNO, numberOf, requireCall, type SystemCall, systemCall } from "../../workspace/kernel.ts";

const SET_MODE_FILTER = 1;
export const NEW_LISTENER = 1 << 3;
/** From Linux 5.19: a signal does not interrupt a call that the supervisor has begun to make. */
const WAIT_KILLABLE = 1 << 5;

const [LOAD, AND, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN] = [0x20, 0x54, 0x15, 0x35, 0x06];
const [NUMBER_OFFSET, ARCH_OFFSET, ARGUMENTS_OFFSET] = [0, 4, 16];
const RETURN_ERRNO = 0x0005_0000;
/** `skip` reports success and does nothing. */
const ACTIONS = { allow: 0x7fff_0000, supervise: 0x7fc0_0000, skip: RETURN_ERRNO };
const X32_CALLS = 0x4000_0000;

export type Condition = [argument: number, value: number, mask?: number];
type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

/** The first rule that fits a call decides it, and a call that none fits is allowed. */
export interface Rule {
  call: SystemCall;
  when: Condition[];
  action: keyof typeof ACTIONS | keyof typeof ERRNO;
}

function returning(action: Rule["action"]): Instruction {
  const isError = (name: string): name is keyof typeof ERRNO => name in ERRNO;
  return [RETURN, 0, 0, isError(action) ? RETURN_ERRNO | ERRNO[action] : ACTIONS[action]];
}

function compile({ call, when, action }: Rule): Instruction[] {
  const number = numberOf(call);
  if (number === undefined) return [];
  const tests = when.map(([argument, value, mask]) => ({ offset: ARGUMENTS_OFFSET + 8 * argument, value, mask }));
  // From the end, so that each test knows how much to skip when it fails.
  return [{ offset: NUMBER_OFFSET, value: number, mask: undefined }, ...tests].reduceRight<Instruction[]>(
    (rest, { offset, value, mask }) => {
      const masking: Instruction[] = mask === undefined ? [] : [[AND, 0, 0, mask]];
      return [[LOAD, 0, 0, offset], ...masking, [JUMP_IF_EQUAL, 0, rest.length, value], ...rest];
    },
    [returning(action)],
  );
}

/** One buffer holds the `struct sock_fprog` and the instructions that it points at, so both live through the call. */
function programOf(rules: readonly Rule[]): Uint32Array {
  const program: Instruction[] = [
    // The 32-bit interfaces number their calls differently, so they are closed.
    [LOAD, 0, 0, ARCH_OFFSET],
    [JUMP_IF_EQUAL, 0, 2, process.arch === "arm64" ? 0xc000_00b7 : 0xc000_003e],
    [LOAD, 0, 0, NUMBER_OFFSET],
    [JUMP_IF_AT_LEAST, 0, 1, X32_CALLS],
    returning("ENOSYS"),
    ...rules.flatMap(compile),
    returning("allow"),
  ];
  const words = Uint32Array.from([
    ...[program.length, 0, 0, 0],
    ...program.flatMap(([code, ifTrue, ifFalse, operand]) => [code | (ifTrue << 16) | (ifFalse << 24), operand]),
  ]);
  new DataView(words.buffer).setBigUint64(8, BigInt(addressOf(words) + 16), true);
  return words;
}

/** Filters the system calls of this thread and of all that it starts. */
export function applySeccomp(rules: readonly Rule[]): void {
  requireCall("seccomp", SET_MODE_FILTER, 0, programOf(rules));
}

/**
 * As `applySeccomp`, and gives the descriptor on which supervised calls arrive. A process can have only one supervisor,
 * so inside another's this applies nothing and gives nothing.
 */
export function applySupervisedSeccomp(rules: readonly Rule[]): number | undefined {
  const program = programOf(rules);
  let listener = systemCall("seccomp", SET_MODE_FILTER, NEW_LISTENER | WAIT_KILLABLE, program);
  if (listener === -ERRNO.EINVAL) listener = systemCall("seccomp", SET_MODE_FILTER, NEW_LISTENER, program);
  return listener < 0 ? undefined : listener;
}
