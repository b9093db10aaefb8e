import { type AnyMessage, RequestError, type Stream } from "@agentclientprotocol/sdk";
import { readLines } from "../../mcp/lines.ts";
import { inertJson } from "../../render/escape.ts";
import { messageOf } from "../../util/errors.ts";
import { jsonNestsWithin, MAX_NESTING, TOO_DEEP } from "../../util/nesting.ts";
import type { Awaitable } from "../../util/types.ts";

const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

export interface Channel {
  input: AsyncIterable<Uint8Array>;
  write(line: string): Awaitable<void>;
}

/** One JSON message a line. The SDK's own stream ends the connection, and so every session, at a line that is too long. */
export function messageStream(channel: Channel): Stream {
  const send = async (message: unknown): Promise<void> => channel.write(`${inertJson(message)}\n`);
  const refuse = (error: RequestError): void => void send({ jsonrpc: "2.0", id: null, error: error.toErrorResponse() });
  const onOversize = (problem: string): void => refuse(RequestError.invalidRequest(undefined, problem));
  const lines = readLines({ input: channel.input, maxLineBytes: MAX_MESSAGE_BYTES, onOversize });

  function parse(line: string): unknown {
    if (!jsonNestsWithin(line, MAX_NESTING)) return refuse(RequestError.invalidRequest(undefined, TOO_DEEP));
    try {
      return JSON.parse(line);
    } catch (error) {
      return refuse(RequestError.parseError(undefined, messageOf(error)));
    }
  }

  const readable = new ReadableStream<AnyMessage>({
    async pull(controller) {
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        const message = line.value.trim() ? parse(line.value) : undefined;
        // The SDK checks the rest.
        if (message !== undefined) return controller.enqueue(message as AnyMessage);
      }
      controller.close();
    },
  });
  return { readable, writable: new WritableStream({ write: send }) };
}
