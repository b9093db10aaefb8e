import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { asOnTerminal } from "../util/terminal-text.ts";
import { joinEnds, MAX_SPILL_BYTES } from "../util/text.ts";

/** Every later turn pays for it again, and the rest is in a file. */
export const MAX_OUTPUT_BYTES = 24_000 - 1024;
/** A failure's summary is at the end, so that gets the rest. */
const SHOWN_HEAD_BYTES = 4096;
/** Of each end. It is more than is shown, since colours and progress bars shrink. */
const KEPT_BYTES = 128 * 1024;
const MAX_UPDATE_BYTES = 4096;

/** Undecodable bytes, and the control characters that a terminal program has no use for. */
const NOT_TEXT = /[^\P{Cc}\t\n\r\b\f]|\ufffd/gu;
const ESCAPE = "\u001b";
const BINARY_SHARE = 0.25;
const MIN_BINARY_CHARACTERS = 32;

/** A command's output in bounded memory: both ends are kept, and the start of a long one is saved to a file. */
export class OutputCapture implements Disposable {
  readonly #tempDir: () => string;
  readonly #head = Buffer.allocUnsafeSlow(KEPT_BYTES);
  /** What came after the head. Twice the size that is kept, so that a flood seldom has to move it. */
  #tail?: Buffer;
  readonly #updates = new TextDecoder();
  #tailLength = 0;
  #totalBytes = 0;
  #updatedBytes = 0;
  #spill?: { path: string; bytes: number; fd: number };
  #spillFailed = false;

  constructor(tempDir: () => string) {
    this.#tempDir = tempDir;
  }

  add(chunk: Uint8Array): void {
    if (this.#totalBytes + chunk.length > MAX_OUTPUT_BYTES) this.#save(chunk);
    const room = Math.max(KEPT_BYTES - this.#totalBytes, 0);
    if (room > 0) this.#head.set(chunk.subarray(0, room), this.#totalBytes);
    this.#totalBytes += chunk.length;
    if (chunk.length <= room) return;

    const tail = (this.#tail ??= Buffer.allocUnsafeSlow(2 * KEPT_BYTES));
    const fresh = chunk.subarray(room).subarray(-tail.length);
    if (this.#tailLength + fresh.length > tail.length) {
      const kept = Math.max(KEPT_BYTES - fresh.length, 0);
      tail.copyWithin(0, this.#tailLength - kept, this.#tailLength);
      this.#tailLength = kept;
    }
    tail.set(fresh, this.#tailLength);
    this.#tailLength += fresh.length;
  }

  /** What came since the last update, or the end of that after a mark, by which masking knows of the cut. */
  takeUpdate(): string {
    const fresh = this.#totalBytes - this.#updatedBytes;
    const length = Math.min(fresh, MAX_UPDATE_BYTES);
    const text = this.#updates.decode(this.#last(length), { stream: true });
    if (isBinary(text)) return "";
    this.#updatedBytes = this.#totalBytes;
    return (length < fresh ? `\n[... ${fresh - length} bytes skipped ...]\n` : "") + showNuls(text);
  }

  /** Well-formed text of at most `MAX_OUTPUT_BYTES`, as a terminal would show it. */
  text(): string {
    const skipped = Math.max(this.#totalBytes - KEPT_BYTES - this.#tailLength, 0);
    const parts = skipped > 0 ? [this.#first(), this.#last(this.#tailLength)] : [this.#last(this.#totalBytes)];
    const texts = parts.map((part) => part.toString());
    if (isBinary(texts.join(""))) {
      return `[${this.#totalBytes} bytes of binary output. To see them, pipe through od or strings.]`;
    }
    const [start = "", end = start] = texts.map((text) => showNuls(asOnTerminal(text)));
    if (skipped === 0 && Buffer.byteLength(start) <= MAX_OUTPUT_BYTES) return start;

    const head = Buffer.from(start).subarray(0, SHOWN_HEAD_BYTES);
    // The marker takes room too.
    const tail = Buffer.from(end).subarray(SHOWN_HEAD_BYTES + 512 - MAX_OUTPUT_BYTES);
    return joinEnds({
      head,
      tail,
      totalBytes: Math.max(this.#totalBytes, head.length + tail.length),
      spill: this.#spill,
    });
  }

  [Symbol.dispose](): void {
    if (this.#spill) closeSync(this.#spill.fd);
  }

  #first(): Buffer {
    return this.#head.subarray(0, this.#totalBytes);
  }

  /** At most what has been kept with no gap. */
  #last(length: number): Buffer {
    const tail = this.#tail?.subarray(Math.max(this.#tailLength - length, 0), this.#tailLength);
    if (tail?.length === length) return tail;
    const head = this.#first();
    const rest = head.subarray(head.length - (length - (tail?.length ?? 0)));
    return tail ? Buffer.concat([rest, tail]) : rest;
  }

  #save(chunk: Uint8Array): void {
    if (this.#spillFailed || this.#totalBytes >= MAX_SPILL_BYTES) return;
    try {
      if (!this.#spill) {
        const path = join(this.#tempDir(), `output-${Math.random().toString(36).slice(2, 10)}.txt`);
        const fd = openSync(path, "wx", 0o600);
        this.#spill = { path, fd, bytes: writeSync(fd, this.#first()) };
      }
      this.#spill.bytes += writeSync(this.#spill.fd, chunk.subarray(0, MAX_SPILL_BYTES - this.#totalBytes));
    } catch {
      // A full disk must not cost the command its result. The marker tells how much was saved.
      this.#spillFailed = true;
    }
  }
}

/** A log with a stray byte, or the output of `find -print0`, is still text. */
function isBinary(text: string): boolean {
  const count = text.match(NOT_TEXT)?.filter((character) => character !== ESCAPE).length ?? 0;
  return count >= MIN_BINARY_CHARACTERS && count > text.length * BINARY_SHARE;
}

function showNuls(text: string): string {
  return text.replaceAll("\0", "␀");
}
