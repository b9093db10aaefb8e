import { readFileSync } from "node:fs";
import { orUndefined } from "../../util/errors.ts";

/** An address as `/proc/net/tcp` and `tcp6` write it: 32-bit words in little-endian order. */
function addressOf(hex: string): string {
  const bytes = Buffer.from(hex, "hex").swap32();
  return bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
}

/** One spelling for each address, with an IPv4 address in its IPv6 form. */
function canonical(address: string): string {
  return new URL(`http://[${address.includes(":") ? address : `::ffff:${address}`}]`).hostname;
}

/** The user who holds the other end of a connection over loopback. Only Linux tells. */
export function peerUser(peer: { address: string; port: number }, serverPort: number): number | undefined {
  const hexPort = (port: number): string => port.toString(16).toUpperCase().padStart(4, "0");
  const row = new RegExp(
    `: (\\w+):${hexPort(peer.port)} \\w+:${hexPort(serverPort)}(?: +\\S+){4} +(\\d+) +\\d+ +(\\d+)`,
    "g",
  );
  const rowsIn = (table: string): RegExpExecArray[] =>
    [...(orUndefined(() => readFileSync(`/proc/net/${table}`, "latin1")) ?? "").matchAll(row)].filter(
      ([, address = ""]) => canonical(addressOf(address)) === canonical(peer.address),
    );
  // Each table takes the kernel milliseconds to list, and a connection is in only one.
  const inFirst = rowsIn("tcp");
  const matches = inFirst.length > 0 ? inFirst : rowsIn("tcp6");
  // A socket that its owner has closed has no inode, and is listed as root's.
  const users = new Set(matches.map(([, , user, inode]) => (inode === "0" ? undefined : Number(user))));
  return users.size === 1 ? [...users][0] : undefined;
}
