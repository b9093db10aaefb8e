/** How deep the lists and mappings may go in a file that people write. */
export const MAX_NESTING = 200;
export const TOO_DEEP = `it is nested more than ${MAX_NESTING} deep`;

const [QUOTE, OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x22, 0x5b, 0x5c, 0x5d, 0x7b, 0x7d];

export function nestsWithin(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((child) => nestsWithin(child, depth - 1));
}

/** The same for JSON that is not parsed yet: the parser takes some fifty bytes for each bracket, and has no limit. */
export function jsonNestsWithin(json: string, depth: number): boolean {
  let open = 0;
  for (let index = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    if (code === QUOTE) index = closingQuote(json, index);
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) open--;
    else if ((code === OPEN_LIST || code === OPEN_OBJECT) && ++open > depth) return false;
  }
  return true;
}

function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}
