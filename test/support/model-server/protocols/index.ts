import type { Protocol } from "../protocol.ts";
import { anthropic } from "./anthropic.ts";
import { completions } from "./completions.ts";

export const PROTOCOLS: readonly Protocol[] = [anthropic, completions];

export function protocolAt(path: string): Protocol | undefined {
  const [pathname = ""] = path.split("?");
  return PROTOCOLS.find((protocol) => protocol.path.test(pathname));
}
