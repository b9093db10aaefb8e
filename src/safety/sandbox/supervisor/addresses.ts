import { requireCall } from "../../../workspace/kernel.ts";

export const [AF_UNSPEC, AF_UNIX, AF_INET, AF_INET6, AF_NETLINK] = [0, 1, 2, 10, 16];
export const [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCKET_TYPE_BITS] = [1, 2, 5, 0xf];
export const SOL_SOCKET = 1;
export const [SO_TYPE, SO_ACCEPTCONN, SO_BINDTOIFINDEX] = [3, 30, 62];
export const MAX_ADDRESS_BYTES = 128;

const MAPPED_IPV4 = Buffer.from("00000000000000000000ffff", "hex");

export type InternetAddress = { kind: "internet"; host: string; port: number };
export type Address =
  | InternetAddress
  | { kind: "path"; path: string }
  /** A Unix socket's name that is no file. */
  | { kind: "abstract"; name: string }
  | { kind: "other"; family: number };

/** An IP address as text. One of IPv4 is written so even if it came in IPv6's form. */
export function hostOf(bytes: Buffer): string {
  if (bytes.length === 4 || bytes.subarray(0, 12).equals(MAPPED_IPV4)) return bytes.subarray(-4).join(".");
  return new URL(`http://[${bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:")}]`).hostname.slice(1, -1);
}

export function isWildcard(host: string): boolean {
  return host === "0.0.0.0" || host === "::";
}

/** A connection to the wildcard address goes to loopback too. */
export function isLocal(host: string): boolean {
  return host.startsWith("127.") || host === "::1" || isWildcard(host);
}

/** Reads a `struct sockaddr`. */
export function parseAddress(bytes: Buffer): Address {
  const family = bytes.length < 2 ? -1 : bytes.readUInt16LE();
  const [start, end] = family === AF_INET ? [4, 8] : [8, 24];
  if ((family === AF_INET || family === AF_INET6) && bytes.length >= end) {
    return { kind: "internet", host: hostOf(bytes.subarray(start, end)), port: bytes.readUInt16BE(2) };
  }
  if (family !== AF_UNIX) return { kind: "other", family };
  const text = bytes.toString("latin1", 2);
  const [path] = text.split("\0");
  return path ? { kind: "path", path } : { kind: "abstract", name: text.slice(1) };
}

/** A copy of an IP socket address, with another port. */
export function withPort(address: Buffer, port: number): Buffer {
  const copy = Buffer.from(address);
  copy.writeUInt16BE(port, 2);
  return copy;
}

export function localAddressOf(socket: number): Address {
  const bytes = Buffer.alloc(MAX_ADDRESS_BYTES);
  const length = Uint32Array.of(bytes.length);
  requireCall("getsockname", socket, bytes, length);
  return parseAddress(bytes.subarray(0, length[0]));
}

export function optionOf(socket: number, option: number): number {
  const value = new Int32Array(1);
  requireCall("getsockopt", socket, SOL_SOCKET, option, value, Uint32Array.of(value.byteLength));
  return value[0]!;
}
