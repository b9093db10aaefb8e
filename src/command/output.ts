import { fstatSync, write, writeSync } from "node:fs";
import { isatty } from "node:tty";
import type { TextSink } from "../render/sink.ts";
import { errorCode } from "../util/errors.ts";

const BATCH_LENGTH = 64 * 1024;

/**
 * Standard output or error. Text written in one burst leaves in one system call, a slow reader holds the writer back
 * without blocking signals, and a reader that has gone is reported once.
 */
export class Output implements TextSink {
  readonly isTTY: boolean;
  readonly isFile: boolean;
  readonly #fd: 1 | 2;
  readonly #onBroken: (error: unknown) => void;
  #batch = "";
  #draining?: Promise<void>;
  #broken = false;

  constructor(fd: 1 | 2, onBroken: (error: unknown) => void) {
    const stats = fstatSync(fd);
    this.isTTY = stats.isCharacterDevice() && isatty(fd);
    this.isFile = stats.isFile();
    this.#fd = fd;
    this.#onBroken = onBroken;
  }

  get broken(): boolean {
    return this.#broken;
  }

  get columns(): number | undefined {
    return this.isTTY ? (this.#fd === 1 ? process.stdout : process.stderr).columns : undefined;
  }

  /** Returns a promise while the reader is behind. */
  write(text: string): Promise<void> | undefined {
    if (!this.#batch) setImmediate(() => void this.flush());
    this.#batch += text;
    return this.#batch.length >= BATCH_LENGTH ? this.flush() : undefined;
  }

  /** Resolves when all that was written has been handed to the system. */
  async flush(): Promise<void> {
    while (this.#batch || this.#draining) {
      await (this.#draining ??= this.#drain().finally(() => (this.#draining = undefined)));
    }
  }

  async #drain(): Promise<void> {
    const batch = this.#batch;
    this.#batch = "";
    if (this.#broken) return;
    try {
      for (let rest = Buffer.from(batch); rest.length > 0;) rest = rest.subarray(await this.#writeSome(rest));
    } catch (error) {
      this.#broken = true;
      this.#onBroken(error);
    }
  }

  /** Not Bun's own writer: it leaves a pipe non-blocking, which breaks the next program that writes to it. */
  async #writeSome(bytes: Buffer): Promise<number> {
    try {
      if (this.isFile) return writeSync(this.#fd, bytes);
      return await new Promise((resolve, reject) =>
        write(this.#fd, bytes, (error, count) => (error ? reject(error) : resolve(count))),
      );
    } catch (error) {
      // Another program has made it non-blocking.
      if (errorCode(error) !== "EAGAIN") throw error;
      await Bun.sleep(1);
      return 0;
    }
  }
}
