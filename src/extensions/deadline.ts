/** One timer at a time, which stands still while a person is being asked. */
export class Deadline {
  #pending: { remainingMs: number; onExpiry: () => void } | undefined;
  #running: { timer: Timer; since: number } | undefined;
  #pauses = 0;

  get paused(): boolean {
    return this.#pauses > 0;
  }

  set(ms: number, onExpiry: () => void): void {
    this.clear();
    this.#pending = { remainingMs: ms, onExpiry };
    this.#run();
  }

  clear(): void {
    this.#halt();
    this.#pending = undefined;
  }

  pause(): void {
    this.#pauses++;
    this.#halt();
  }

  resume(): void {
    this.#pauses--;
    this.#run();
  }

  #run(): void {
    if (!this.#pending || this.paused) return;
    const timer = setTimeout(this.#pending.onExpiry, Math.max(this.#pending.remainingMs, 0));
    this.#running = { timer, since: performance.now() };
  }

  #halt(): void {
    if (!this.#running || !this.#pending) return;
    clearTimeout(this.#running.timer);
    this.#pending.remainingMs -= performance.now() - this.#running.since;
    this.#running = undefined;
  }
}
