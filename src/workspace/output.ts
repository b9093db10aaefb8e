import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { joinEnds, MAX_RESULT_BYTES, MAX_SPILL_BYTES } from "../util/text.ts";

/** Leaves room in a tool result for the exit code and notes. */
export const MAX_OUTPUT_BYTES = MAX_RESULT_BYTES - 2048;
const MAX_UPDATE_BYTES = 4096;

/** Undecodable bytes, and the control characters that a terminal program has no use for. */
const NOT_TEXT = /[^\P{Cc}\t\n\r\b\f]|\ufffd/gu;
const ESCAPE = "\u001b";
const BINARY_SHARE = 0.25;
const MIN_BINARY_CHARACTERS = 32;

/** A command's output in bounded memory: both ends are kept, and the start of a long one is saved to a file. */
export class OutputCapture implements Disposable {
  readonly #tempDir: () => string;
  readonly #head = Buffer.allocUnsafeSlow(MAX_OUTPUT_BYTES);
  readonly #tail = Buffer.allocUnsafeSlow(MAX_OUTPUT_BYTES / 2);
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
    const room = MAX_OUTPUT_BYTES - this.#totalBytes;
    if (room > 0) this.#head.set(chunk.subarray(0, room), this.#totalBytes);

    const fresh = chunk.subarray(-this.#tail.length);
    const kept = Math.min(this.#tailLength, this.#tail.length - fresh.length);
    this.#tail.copyWithin(0, this.#tailLength - kept, this.#tailLength).set(fresh, kept);
    this.#tailLength = kept + fresh.length;
    this.#totalBytes += chunk.length;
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

  /** Well-formed text of at most `MAX_OUTPUT_BYTES`. */
  text(): string {
    let text = this.#totalBytes > MAX_OUTPUT_BYTES ? this.#ends(this.#tail.length) : this.#first().toString();
    if (isBinary(text)) return `[${this.#totalBytes} bytes of binary output. To see them, pipe through od or strings.]`;
    // The marker takes room too, and a byte that is not text grows to three.
    for (let keep = this.#tailLength - 512; ; keep = Math.floor(keep * 0.8)) {
      text = showNuls(text);
      if (Buffer.byteLength(text) <= MAX_OUTPUT_BYTES) return text;
      text = this.#ends(Math.min(keep, Math.floor(this.#totalBytes / 2)));
    }
  }

  [Symbol.dispose](): void {
    if (this.#spill) closeSync(this.#spill.fd);
  }

  #first(length: number = this.#totalBytes): Buffer {
    return this.#head.subarray(0, length);
  }

  #last(length: number): Buffer {
    return this.#tail.subarray(this.#tailLength - length, this.#tailLength);
  }

  #ends(length: number): string {
    const ends = { head: this.#first(length), tail: this.#last(length) };
    return joinEnds({ ...ends, totalBytes: this.#totalBytes, spill: this.#spill });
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
