import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";

export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** The way to one server. Problems are worded to follow the server's name: "exited with code 1". */
export interface Link {
  /** For a new session. */
  transport(): Transport;
  /** Settles, with the problem, if the server is gone for good. */
  readonly lost: Promise<string>;
  /** Words a failure that is particular to this kind of link. */
  explain?(error: unknown): string | undefined;
  /** Whether the server refused a request, unread, because it has forgotten the session. */
  isExpired?(error: unknown): boolean;
  /** What the server last wrote outside the protocol, which often says why it failed. */
  lastWords?(): string;
  close(): Promise<void>;
}
