import { UsageError } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";

export function newSessionId(): string {
  const day = new Date().toISOString().slice(0, 10).replaceAll("-", "");
  return `${day}_${crypto.getRandomValues(new Uint8Array(4)).toHex()}`;
}

export function isSessionId(id: string): boolean {
  return /^[\w-]{1,128}$/.test(id);
}

export function checkSessionId(id: string): string {
  if (isSessionId(id)) return id;
  throw new UsageError(`"${oneLine(id, 60)}" is no session id. Use 1 to 128 letters, digits, "_" and "-".`);
}
