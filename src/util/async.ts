/** A timer that is set for longer fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Calls the listener when the signal fires, or now if it has, until this is disposed of. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): Disposable {
  if (signal?.aborted) listener();
  signal?.addEventListener("abort", listener);
  return { [Symbol.dispose]: () => signal?.removeEventListener("abort", listener) };
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it fires, without waiting for the work. */
export async function untilAborted<T>(work: T | PromiseLike<T>, signal: AbortSignal): Promise<T> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  using _listener = onAbort(signal, () => reject(signal.reason));
  return await Promise.race([work, aborted]);
}

/** Makes a function that does its work on the first call and gives the same value on later ones. */
export function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => (made ??= { value: make() }).value;
}

/** Rejects with the signal's reason if it fires first, and leaves no timer behind. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  using _timer = setTimeout(resolve, ms);
  await untilAborted(promise, signal);
}

/** Resolves as `work` does, or with nothing after `ms`. Leaves no timer behind. */
export async function waitAtMost<T>(work: Promise<T>, ms: number): Promise<T | void> {
  const { promise: timedOut, resolve } = Promise.withResolvers<void>();
  using _timer = setTimeout(resolve, ms);
  return await Promise.race([work, timedOut]);
}

/** Fires when the first of those that are present does. */
export function anySignal(...signals: (AbortSignal | undefined)[]): AbortSignal {
  return AbortSignal.any(signals.filter((signal) => signal !== undefined));
}
