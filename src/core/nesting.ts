/** How deep the lists and mappings may go in a file that people write. */
export const MAX_NESTING = 200;
export const TOO_DEEP = `it is nested more than ${MAX_NESTING} deep`;

export function nestsWithin(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((child) => nestsWithin(child, depth - 1));
}

/** The same for JSON that is not parsed yet: the parser takes some fifty bytes for each bracket, and has no limit. */
export function jsonNestsWithin(json: string, depth: number): boolean {
  let open = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === "\\" ? 1 : 0;
    else if (character === "]" || character === "}") open--;
    else if ((character === "[" || character === "{") && ++open > depth) return false;
  }
  return true;
}
