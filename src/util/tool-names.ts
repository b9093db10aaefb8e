const MAX_LENGTH = 64;

export function shortHash(text: string): string {
  return Bun.hash.crc32(text).toString(16).padStart(8, "0");
}

/**
 * Turns foreign names into unique ones that every protocol accepts, in the same order. A name that is too long or
 * clashes takes a suffix made from its own text, so the result does not depend on the order.
 */
export function safeToolNames(names: readonly string[]): string[] {
  const cleaned = names.map((name) => name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_"));
  const namesakes = Map.groupBy(cleaned, (name) => name);
  const taken = new Set<string>();
  return cleaned.map((clean, index) => {
    const original = names[index] ?? clean;
    const suffixed = (seed: string): string => `${clean.slice(0, MAX_LENGTH - 9)}_${shortHash(seed)}`;
    const fits = clean.length <= MAX_LENGTH && (clean === original || namesakes.get(clean)?.length === 1);
    let name = fits ? clean : suffixed(original);
    while (taken.has(name)) name = suffixed(name);
    taken.add(name);
    return name;
  });
}
