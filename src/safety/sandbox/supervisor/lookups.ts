import { constants } from "node:fs";
import { once } from "../../../util/async.ts";
import { smallText } from "../../../util/paths.ts";
import { ERRNO, O_CLOEXEC, requireCall, systemCall } from "../../../workspace/kernel.ts";
import { AF_UNIX, isLocal, SOCK_SEQPACKET } from "./addresses.ts";
import { Descriptor, type PendingCall } from "./call.ts";
import type { Supervision } from "./index.ts";

const DNS_PORT = 53;
const [QUESTION_OFFSET, MAX_QUERY_BYTES] = [12, 512];
const MSG_PEEK = 2;

const nameServers = once((): string[] => smallText("/etc/resolv.conf")?.match(/(?<=^nameserver\s+)\S+/gm) ?? []);

export function isNameServer({ host, port }: { host: string; port: number }): boolean {
  return port === DNS_PORT && (isLocal(host) || nameServers().includes(host));
}

/** Reports the name that a DNS query asks for. */
export function reportLookup(query: Buffer, report: Supervision["report"]): void {
  const labels: string[] = [];
  for (let at = QUESTION_OFFSET, length; (length = query[at]); at += 1 + length) {
    labels.push(query.toString("latin1", at + 1, at + 1 + length));
  }
  const host = labels.join(".").toLowerCase();
  if (/^\w[\w.-]*$/.test(host)) report({ kind: "host", host, direct: true });
}

/**
 * Learns which name a command wants to look up, by putting one end of a pair in place of its socket. The function that
 * this returns says whether the query has come. Closing the other end with the query unread fails the look-up at once.
 */
export function overhearLookup(call: PendingCall, report: Supervision["report"]): () => boolean {
  const ends = new Int32Array(2);
  requireCall("socketpair", AF_UNIX, SOCK_SEQPACKET | O_CLOEXEC | constants.O_NONBLOCK, 0, ends);
  using theirs = new Descriptor(ends[0]!);
  using cleanup = new DisposableStack();
  const ours = cleanup.use(new Descriptor(ends[1]!));
  call.give(theirs, { closeOnExec: true, at: call.int(0) });
  cleanup.move();
  return () => {
    const query = Buffer.alloc(MAX_QUERY_BYTES);
    if (systemCall("recvfrom", ours.fd, query, query.length, MSG_PEEK) === -ERRNO.EAGAIN) return false;
    reportLookup(query, report);
    ours[Symbol.dispose]();
    return true;
  };
}
