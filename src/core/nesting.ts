/** How deep the lists and mappings may go in a file that people write. */
export const MAX_NESTING = 200;
export const TOO_DEEP = `it is nested more than ${MAX_NESTING} deep`;

export function nestsWithin(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((child) => nestsWithin(child, depth - 1));
}
