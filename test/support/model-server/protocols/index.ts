import type { Protocol } from "../protocol.ts";
import { anthropic, vertexClaude } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { completions } from "./completions.ts";
import { gemini, vertex } from "./google.ts";
import { azure, responses } from "./responses.ts";

export const PROTOCOLS: readonly Protocol[] = [anthropic, completions, responses, azure, gemini, vertex, bedrock];

export function protocolAt(path: string): Protocol | undefined {
  const [pathname = ""] = path.split("?");
  return [...PROTOCOLS, vertexClaude].find((protocol) => protocol.path.test(pathname));
}
