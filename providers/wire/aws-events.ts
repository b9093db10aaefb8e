import { EventStreamCodec } from "@smithy/core/event-streams";
import { parseOrKeep } from "./errors.ts";
import { readBody, type Reading } from "./read.ts";
import { MAX_REPLY_CHARS } from "./reply.ts";

const LENGTH_BYTES = 4;

/** Reads AWS's binary event stream, in which each frame opens with its length and holds one JSON event. */
export async function readAwsEvents<Event>(
  reading: Reading,
  onEvent: (type: string, event: Event) => void,
): Promise<void> {
  const { reply } = reading;
  const decoder = new TextDecoder();
  const codec = new EventStreamCodec(
    (bytes: Uint8Array) => decoder.decode(bytes),
    (text) => Buffer.from(text),
  );
  const decodeFrame = (frame: Uint8Array): void => {
    const { headers, body } = codec.decode(frame);
    const text = decoder.decode(body);
    if (headers[":message-type"]?.value === "event") {
      return onEvent(headers[":event-type"]?.value as string, JSON.parse(text) as Event);
    }
    const said = parseOrKeep(text) as { message?: string };
    const type = (headers[":exception-type"] ?? headers[":error-code"])?.value;
    throw reply.failure({ type, message: said.message ?? headers[":error-message"]?.value ?? text });
  };

  // Pieces are joined only once they make a whole frame, so a large one is not copied over and over.
  let pieces: Uint8Array[] = [];
  let held = 0;
  let needed = LENGTH_BYTES;
  await readBody(reading, (bytes) => {
    if (!bytes) {
      if (held > 0) throw reply.broken("ended in the middle of an event");
      return;
    }
    pieces.push(bytes);
    if ((held += bytes.length) < needed) return;
    const buffer = Buffer.concat(pieces);
    let at = 0;
    for (;;) {
      needed = held - at < LENGTH_BYTES ? LENGTH_BYTES : buffer.readUInt32BE(at);
      if (needed > MAX_REPLY_CHARS) throw reply.broken("is not an AWS event stream", { retryable: false });
      if (held - at < needed) break;
      decodeFrame(buffer.subarray(at, (at += needed)));
    }
    pieces = [buffer.subarray(at)];
    held -= at;
  });
}
