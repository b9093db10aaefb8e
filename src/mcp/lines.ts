import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { decodeText, formatBytes } from "../util/text.ts";
import { type Awaitable, parseObject } from "../util/types.ts";

const NEWLINE = 0x0a;

export interface LineChannel {
  input: AsyncIterable<Uint8Array>;
  maxLineBytes: number;
  write(line: string): Awaitable<unknown>;
  /** Gets each line that is no JSON-RPC message. A throw ends the input. */
  onStray(line: string): void;
  /** Told as soon as a line is too long. The line is skipped; a throw ends the input. */
  onOversize(problem: string): void;
  /** The input has ended, or broken with `error`. */
  onEnd(error?: unknown): void;
}

export async function* readLines(
  channel: Pick<LineChannel, "input" | "maxLineBytes" | "onOversize">,
): AsyncGenerator<string> {
  const { input, maxLineBytes } = channel;
  // Absent while the rest of a line is being skipped.
  let parts: Uint8Array[] | undefined = [];
  let bytes = 0;
  for await (const chunk of input) {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      parts?.push(chunk.subarray(start, end));
      bytes += end - start;
      start = end;
      if (parts && bytes > maxLineBytes) {
        parts = undefined;
        channel.onOversize(`a message is larger than ${formatBytes(maxLineBytes)}`);
      }
      if (chunk[end - 1] !== NEWLINE) break;
      if (parts) yield decodeText(Buffer.concat(parts));
      parts = [];
      bytes = 0;
    }
  }
  if (parts) yield decodeText(Buffer.concat(parts));
}

/** The SDK checks the rest of a message when it dispatches it. */
function parseMessage(line: string): JSONRPCMessage | undefined {
  const message = parseObject(line);
  return message?.jsonrpc === "2.0" ? (message as JSONRPCMessage) : undefined;
}

/**
 * MCP's stdio framing, one message a line, for client and server. The SDK's own transports cannot start a process
 * group, and need Node's streams.
 */
export class LineTransport implements Transport {
  onclose?: Transport["onclose"];
  onmessage?: Transport["onmessage"];
  readonly #channel: LineChannel;

  constructor(channel: LineChannel) {
    this.#channel = channel;
  }

  async start(): Promise<void> {
    this.#read().then(
      () => this.#channel.onEnd(),
      (error: unknown) => this.#channel.onEnd(error),
    );
  }

  async send(message: JSONRPCMessage): Promise<void> {
    await this.#channel.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.onclose?.();
  }

  async #read(): Promise<void> {
    for await (const line of readLines(this.#channel)) {
      const message = parseMessage(line);
      if (message) this.onmessage?.(message);
      else if (line.trim()) this.#channel.onStray(line);
    }
  }
}
