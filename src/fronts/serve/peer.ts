import { readFile } from "node:fs/promises";

/**
 * The kernel takes milliseconds to list a table, so callers share a reading. It is never one that began before they
 * asked, which could lack their connection.
 */
function sharedReader(path: string): () => Promise<string> {
  let current: Promise<string> = Promise.resolve("");
  let next: Promise<string> | undefined;
  return () =>
    (next ??= current.then(() => {
      next = undefined;
      return (current = readFile(path, "latin1").catch(() => ""));
    }));
}

const TABLES = [sharedReader("/proc/net/tcp"), sharedReader("/proc/net/tcp6")];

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
export async function peerUser(
  peer: { address: string; port: number },
  serverPort: number,
): Promise<number | undefined> {
  const hexPort = (port: number): string => port.toString(16).toUpperCase().padStart(4, "0");
  const row = new RegExp(
    `: (\\w+):${hexPort(peer.port)} \\w+:${hexPort(serverPort)}(?: +\\S+){4} +(\\d+) +\\d+ +(\\d+)`,
    "g",
  );
  // A connection is in only one table, and a reading can miss a row while others come and go.
  for (const read of [...TABLES, ...TABLES]) {
    const rows = [...(await read()).matchAll(row)].filter(
      ([, address = ""]) => canonical(addressOf(address)) === canonical(peer.address),
    );
    // A socket that its owner has closed has no inode, and is listed as root's.
    const users = new Set(rows.map(([, , user, inode]) => (inode === "0" ? undefined : Number(user))));
    if (users.size > 0) return users.size === 1 ? [...users][0] : undefined;
  }
  return undefined;
}
