/** The sub-agents of one run. */
export class Children {
  #started = 0;
  readonly #running = new Map<Promise<unknown>, AbortSignal>();

  /** The number of the next one. */
  next(): number {
    return ++this.#started;
  }

  async track<Summary>(running: Promise<Summary>, signal: AbortSignal): Promise<Summary> {
    this.#running.set(running, signal);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }

  /** Waits for those that were started with this signal. Once it has fired, they soon end. */
  async ended(signal: AbortSignal): Promise<void> {
    await Promise.allSettled([...this.#running].flatMap(([running, own]) => (own === signal ? [running] : [])));
  }
}
