import { numberOf } from "../../src/workspace/kernel.ts";

const [LOAD, JUMP_IF_EQUAL, RETURN] = [0x20, 0x15, 0x06];
const [ALLOW, EPERM] = [0x7fff_0000, 0x0005_0001];

/**
 * The start of a command line that runs the rest as Docker does by default: with no user namespaces, no capabilities
 * to speak of, and a seccomp profile that refuses `pidfd_getfd`.
 */
export function inContainer(box) {
  const filter = [LOAD, 0, JUMP_IF_EQUAL | (1 << 24), numberOf("pidfd_getfd"), RETURN, EPERM, RETURN, ALLOW];
  const file = box.home.write("seccomp.bpf", new Uint8Array(Uint32Array.from(filter).buffer));
  return `9<${file} bwrap --dev-bind / / --unshare-user --uid 1000 --gid 1000 --disable-userns --seccomp 9`;
}
