import { readSync, writeSync } from "node:fs";
import { once } from "../../../util/async.ts";
import { orUndefined } from "../../../util/errors.ts";
import { procFile } from "../../../util/process.ts";
import { KernelError, O_CLOEXEC, systemCall } from "../../../workspace/kernel.ts";
import { AF_INET, AF_INET6, AF_NETLINK, hostOf, isWildcard, SOCK_DGRAM } from "./addresses.ts";

const [NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, DUMP_REQUEST] = [4, 20, 0x301];
const [MESSAGE_ERROR, MESSAGE_DONE] = [2, 3];
const [IPPROTO_TCP, TCP_LISTEN] = [6, 10];
const [HEADER_BYTES, REQUEST_BYTES] = [16, 72];
/** In a `struct inet_diag_msg`. */
const [PORT_OFFSET, HOST_OFFSET, INODE_OFFSET] = [4, 8, 68];

const reply = Buffer.allocUnsafeSlow(32_768);

export interface Listener {
  host: string;
  port: number;
  inode: number;
}

/** The socket over which the kernel lists the others. A thread that is to be confined must open it before. */
export const diagnosticSocket: () => number = once(() =>
  systemCall("socket", AF_NETLINK, SOCK_DGRAM | O_CLOEXEC, NETLINK_SOCK_DIAG),
);

function* dump(family: number): Generator<Listener> {
  const fd = diagnosticSocket();
  if (fd < 0) throw new KernelError(-fd);
  const request = Buffer.alloc(REQUEST_BYTES);
  const words = [
    REQUEST_BYTES,
    SOCK_DIAG_BY_FAMILY | (DUMP_REQUEST << 16),
    0,
    0,
    family | (IPPROTO_TCP << 8),
    1 << TCP_LISTEN,
  ];
  words.forEach((word, index) => request.writeUInt32LE(word, 4 * index));
  writeSync(fd, request);
  for (;;) {
    const length = readSync(fd, reply);
    for (let at = 0; at < length; at += reply.readUInt32LE(at)) {
      const [type, body] = [reply.readUInt16LE(at + 4), reply.subarray(at + HEADER_BYTES)];
      if (type === MESSAGE_ERROR || type === MESSAGE_DONE) {
        if (body.readInt32LE() < 0) throw new KernelError(-body.readInt32LE());
        return;
      }
      const host = hostOf(body.subarray(HOST_OFFSET, HOST_OFFSET + (family === AF_INET ? 4 : 16)));
      yield { host, port: body.readUInt16BE(PORT_OFFSET), inode: body.readUInt32LE(INODE_OFFSET) };
    }
  }
}

function inProc(file: "net/tcp" | "net/tcp6"): Listener[] {
  const rows = (procFile("self", file) ?? "").split("\n").map((line) => line.trim().split(/[\s:]+/));
  return rows.flatMap(([, host = "", port = "", , , state = "", ...rest]) => {
    if (parseInt(state, 16) !== TCP_LISTEN) return [];
    return { host: hostOf(Buffer.from(host, "hex").swap32()), port: parseInt(port, 16), inode: Number(rest[7]) };
  });
}

/**
 * The TCP sockets that listen in this network namespace. `/proc` takes a hundred times as long, but small kernels, as in
 * some virtual machines, have nothing else.
 */
export function allListeners(): Listener[] {
  return orUndefined(() => [...dump(AF_INET), ...dump(AF_INET6)]) ?? [...inProc("net/tcp"), ...inProc("net/tcp6")];
}

/** Those that a connection to this address could reach. Without a `port`, on any. */
export function listenersAt({ host, port }: { host: string; port?: number }): Listener[] {
  const overlaps = (other: string): boolean => other === host || isWildcard(other) || isWildcard(host);
  return allListeners().filter((listener) => (port === undefined || listener.port === port) && overlaps(listener.host));
}
