import { dlopen } from "bun:ffi";
import { closeSync, readSync } from "node:fs";
import { once } from "../util/async.ts";

const DEFAULT_CAPACITY = 64 * 1024;
/** The most that Linux grants an ordinary user. */
const FLOOD_CAPACITY = 1024 * 1024;
const MAX_PAUSE_MS = 32;
const F_SETPIPE_SZ = 1031;
const POLLIN = 1;

// The loader of musl answers to glibc's name too.
const libc = once(
  () =>
    dlopen(process.platform === "darwin" ? "libSystem.B.dylib" : "libc.so.6", {
      pipe: { args: ["ptr"], returns: "i32" },
      poll: { args: ["ptr", "u32", "i32"], returns: "i32" },
      fcntl: { args: ["i32", "i32", "i32"], returns: "i32" },
    }).symbols,
);

const sharedBuffer = once(() => Buffer.allocUnsafeSlow(FLOOD_CAPACITY));

/**
 * A real pipe for a child's output. What `Bun.spawn` calls a pipe is a socket, on which `echo x > /dev/stderr` fails.
 * It is read on a timer: a flood then costs one large read a millisecond and no allocation.
 */
export class OutputPipe {
  /** Gets bytes that are valid only during the call. Without it, output is discarded. */
  onData?: (chunk: Uint8Array) => void;
  readonly #readEnd: number;
  readonly #writeEnd: number;
  #open = true;
  #widened = false;
  #timer?: Timer;

  constructor() {
    const ends = new Int32Array(2);
    if (libc().pipe(ends) !== 0) throw new Error("too many files are open");
    this.#readEnd = ends[0]!;
    this.#writeEnd = ends[1]!;
  }

  start(): void {
    this.#readAfter(1);
  }

  /** Hands the writing end to the child that `spawn` starts. */
  connect<Child>(spawn: (fd: number) => Child): Child {
    try {
      return spawn(this.#writeEnd);
    } finally {
      closeSync(this.#writeEnd);
    }
  }

  /** Delivers all that was written so far, and waits at most `graceMs` for the remaining writers to finish. */
  async drain(graceMs: number): Promise<void> {
    const deadline = performance.now() + graceMs;
    this.#read();
    while (this.#open && performance.now() < deadline) {
      if (this.#read() === 0 && this.#open) await Bun.sleep(1);
    }
  }

  #readAfter(pauseMs: number): void {
    this.#timer = setTimeout(() => {
      const idle = this.#read() === 0;
      if (this.#open) this.#readAfter(idle ? Math.min(pauseMs * 2, MAX_PAUSE_MS) : 1);
    }, pauseMs).unref();
  }

  #read(): number {
    // A `struct pollfd`: the descriptor, then the events to ask for.
    if (!this.#open || libc().poll(Int32Array.of(this.#readEnd, POLLIN), 1, 0) <= 0) return 0;
    const length = readSync(this.#readEnd, sharedBuffer());
    if (length === 0) this.close();
    else this.onData?.(sharedBuffer().subarray(0, length));
    if (length > DEFAULT_CAPACITY / 2) this.#widen();
    return length;
  }

  /** Only for floods: a user's pipes share one quota of memory. */
  #widen(): void {
    if (process.platform === "linux" && !this.#widened) libc().fcntl(this.#readEnd, F_SETPIPE_SZ, FLOOD_CAPACITY);
    this.#widened = true;
  }

  close(): void {
    this.#open = false;
    clearTimeout(this.#timer);
    closeSync(this.#readEnd);
  }
}
