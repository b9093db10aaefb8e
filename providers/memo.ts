/** Caches a function's result for as long as its first argument lives. Only that argument is the cache key. */
export function byIdentity<Key extends object, Rest extends unknown[], Value extends object>(
  compute: (key: Key, ...rest: Rest) => Value,
): (key: Key, ...rest: Rest) => Value {
  const results = new WeakMap<Key, Value>();
  return (key, ...rest) => results.getOrInsertComputed(key, () => compute(key, ...rest));
}
