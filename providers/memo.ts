/** Remembers a function's result for as long as its first argument lives. The others must follow from that one. */
export function byIdentity<Key extends object, Rest extends unknown[], Value extends object>(
  compute: (key: Key, ...rest: Rest) => Value,
): (key: Key, ...rest: Rest) => Value {
  const results = new WeakMap<Key, Value>();
  return (key, ...rest) => {
    let value = results.get(key);
    if (!value) results.set(key, (value = compute(key, ...rest)));
    return value;
  };
}
