import type { ApiProtocol } from "../../../src/core/provider.ts";
import type { Conversation } from "./request.ts";
import { demand } from "./rules.ts";

// Signatures are hashes and need no state, so one server accepts what another issued, as when a session is resumed.

export function digest(...parts: unknown[]): string {
  return Bun.hash(JSON.stringify(parts)).toString(16).padStart(16, "0");
}

/** A hash of all that precedes each message and, last, of the whole conversation. */
export function prefixHashes({ system, tools, messages }: Conversation): string[] {
  const hashes = [digest(system, tools)];
  for (const message of messages) hashes.push(digest(hashes.at(-1), message));
  return hashes;
}

export function sign(protocol: ApiProtocol, thinking: string, prefix: string | undefined): string {
  return btoa(`${digest(protocol, thinking)}:${prefix}`);
}

/** True under any prefix. */
export function isSignatureOf(signature: string, protocol: ApiProtocol, text: string): boolean {
  return Buffer.from(signature, "base64")
    .toString()
    .startsWith(`${digest(protocol, text)}:`);
}

export interface SignatureRules {
  protocol: ApiProtocol;
  /** The message for a signature that this service did not issue for this text. */
  invalid: string;
  /** The message for reasoning under a changed prefix, with a model that minds. */
  moved?: string;
}

export function checkSignatures(conversation: Conversation, { protocol, invalid, moved }: SignatureRules): void {
  const prefixes = prefixHashes(conversation);
  for (const [index, { reasoning }] of conversation.messages.entries()) {
    for (const { text, signature = "" } of reasoning) {
      demand(isSignatureOf(signature, protocol, text), `messages.${index}: ${invalid}`);
      demand(!moved || signature === sign(protocol, text, prefixes[index]), `messages.${index}: ${moved}`);
    }
  }
}
