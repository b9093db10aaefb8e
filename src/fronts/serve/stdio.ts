import { ErrorCode } from "@modelcontextprotocol/sdk/types.js";
import { type LineChannel, LineTransport } from "../../mcp/lines.ts";
import type { RunPool } from "./runs.ts";
import { createServer, type Endpoint, MAX_REQUEST_BYTES } from "./server.ts";

export async function serveStdio(
  pool: RunPool,
  { input, write }: Pick<LineChannel, "input" | "write">,
): Promise<Endpoint> {
  const server = createServer(pool);
  const ended = Promise.withResolvers<void>();
  const refuse = (code: ErrorCode, message: string): void =>
    void write(`${JSON.stringify({ jsonrpc: "2.0", id: null, error: { code, message } })}\n`);

  await server.connect(
    new LineTransport({
      input,
      maxLineBytes: MAX_REQUEST_BYTES,
      write,
      onStray: () => refuse(ErrorCode.ParseError, "Send one JSON-RPC message a line."),
      onOversize: (problem) => refuse(ErrorCode.InvalidRequest, `Refused: ${problem}.`),
      // The last requests are still on their way to the pool.
      onEnd: () => void setImmediate(ended.resolve),
    }),
  );
  return {
    ended: ended.promise,
    async close(): Promise<void> {
      // The last results are still on their way from the pool.
      await new Promise(setImmediate);
      await server.close();
    },
  };
}
