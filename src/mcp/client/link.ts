import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { PhiError } from "../../util/errors.ts";

export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** The way to one server. Problems are worded to follow the server's name: "exited with code 1". */
export interface Link {
  /** For a new session. */
  transport(): Transport;
  /** Settles, with the problem, if this link takes no more requests. */
  readonly lost: Promise<string>;
  /** Words a failure that is particular to this kind of link. */
  explain?(error: unknown): string | PhiError | undefined;
  /** Whether the server refused a request, unread, because it has forgotten the session. */
  isExpired?(error: unknown): boolean;
  /** After a failed `initialize`: whether a further transport, of another kind, is worth a try. */
  fallBack?(error: unknown): boolean;
  /** What the server last wrote outside the protocol, which often says why it failed. */
  lastWords?(): string;
  close(): Promise<void>;
}
