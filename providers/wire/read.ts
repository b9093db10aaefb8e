import { createParser } from "eventsource-parser";
import { ProviderError } from "../../src/core/errors.ts";
import type { ModelStream } from "../../src/core/provider.ts";
import { errorCode, messageOf } from "../../src/util/errors.ts";
import { oneLine, printable } from "../../src/util/text.ts";
import { isObject } from "../../src/util/types.ts";
import { parseOrKeep } from "./errors.ts";
import { MAX_REPLY_CHARS, type ReplyBuilder } from "./reply.ts";

/** How long a body may stay open after its last event. One that is read to its end leaves a reusable connection. */
const LINGER_MS = 250;
/** A fast server's backlog arrives as one chunk. Taken in slices, it does not all become objects at once. */
const SLICE_BYTES = 256 * 1024;
const MAX_STRAY_CHARS = 8192;

export interface Reading {
  response: Response;
  reply: ReplyBuilder;
  stream: ModelStream;
}

/** Hands the body to `decode` piece by piece, then `undefined`, and passes on the deltas at the listener's pace. */
export async function readBody(
  { response, reply, stream }: Reading,
  decode: (bytes: Uint8Array | undefined) => void,
): Promise<void> {
  const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
  if (!reader) return;
  stream.onAccepted?.(() => reply.usedSoFar());
  const cancel = (): void => void reader.cancel().catch(() => {});
  const step = async (bytes: Uint8Array | undefined): Promise<void> => {
    try {
      decode(bytes);
    } catch (cause) {
      throw cause instanceof ProviderError ? cause : reply.broken(`is malformed: ${messageOf(cause)}`, { cause });
    } finally {
      for (const delta of reply.deltas.splice(0)) await stream.onDelta(delta);
    }
  };
  let linger: Timer | undefined;
  try {
    for (;;) {
      const chunk = await reader.read().then(
        ({ value }) => value,
        (cause: unknown) => {
          stream.signal.throwIfAborted();
          if (!reply.ended) throw reply.broken(`broke off: ${errorCode(cause) ?? messageOf(cause)}`, { cause });
        },
      );
      if (!chunk) return reply.ended ? undefined : await step(undefined);
      stream.onKeepAlive?.();
      for (let at = 0; at < chunk.length && !reply.ended; at += SLICE_BYTES) {
        stream.signal.throwIfAborted();
        await step(chunk.subarray(at, at + SLICE_BYTES));
      }
      if (reply.ended) linger ??= setTimeout(cancel, LINGER_MS);
    }
  } finally {
    clearTimeout(linger);
    cancel();
  }
}

/**
 * Reads server-sent JSON events. `onEvent` returns false for one that shows no progress, such as a ping. The closing
 * `[DONE]` of OpenAI's protocols ends the reply.
 */
export async function readEvents<Event>(reading: Reading, onEvent: (event: Event) => boolean | void): Promise<void> {
  const { response, reply, stream } = reading;
  const decoder = new TextDecoder();
  let events = 0;
  let progressed = false;
  let stray = "";
  const parser = createParser({
    maxBufferSize: MAX_REPLY_CHARS,
    onEvent({ event, data }): void {
      events++;
      if (reply.ended || event === "ping" || !data) return;
      if (event === "error") throw reply.failure(parseOrKeep(data));
      if (data === "[DONE]") reply.ended = true;
      else if (onEvent(JSON.parse(data) as Event) !== false) progressed = true;
    },
    onError({ type, line = "" }): void {
      if (type === "max-buffer-size-exceeded") throw reply.tooLarge();
      if (stray.length < MAX_STRAY_CHARS) stray += line;
    },
  });
  await readBody(reading, (bytes) => {
    parser.feed(bytes ? decoder.decode(bytes, { stream: true }) : "\n\n");
    if (progressed) stream.onActivity();
    progressed = false;
  });
  // Google reports a failure in mid-reply as bare JSON, and some gateways answer 200 with one.
  const body = stray && parseOrKeep(stray);
  if (isObject(body) && body.error) throw reply.failure(body);
  if (events === 0 && stray && /html|json/.test(response.headers.get("content-type") ?? "")) {
    const start = printable(oneLine(stray, 120));
    throw reply.broken(`is not an event stream, so check the base URL. It begins ${start}`, { retryable: false });
  }
}
