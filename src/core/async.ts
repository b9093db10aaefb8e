import type { Awaitable } from "./types.ts";

/** A timer that is set for longer fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** For what outside code returns: another library's thenable, such as a query builder, becomes a real promise. */
export function awaitable<Value>(value: Value | PromiseLike<Value>): Awaitable<Value> {
  const thenable = typeof (value as PromiseLike<Value> | undefined)?.then === "function";
  return thenable ? Promise.resolve(value) : (value as Value);
}

/** As `then`, but goes on at once with a value that is already there. `context` saves a hot caller a closure. */
export function andThen<Value, Next, Context = undefined>(
  value: Awaitable<Value>,
  next: (value: Value, context: Context) => Awaitable<Next>,
  context?: Context,
): Awaitable<Next> {
  return value instanceof Promise ? later(value, next, context as Context) : next(value, context as Context);
}

async function later<Value, Next, Context>(
  value: Promise<Value>,
  next: (value: Value, context: Context) => Awaitable<Next>,
  context: Context,
): Promise<Next> {
  return next(await value, context);
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it fires, without waiting for the work. */
export async function untilAborted<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const onAbort = (): void => reject(signal.reason);
  if (signal.aborted) onAbort();
  signal.addEventListener("abort", onAbort);
  try {
    return await Promise.race([work, aborted]);
  } finally {
    signal.removeEventListener("abort", onAbort);
  }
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
