import { orUndefined } from "./errors.ts";

/** The encodings that a file can announce with a byte order mark. */
export type MarkedEncoding = "utf-8" | "utf-16le" | "utf-16be";

export const BOM = "\ufeff";

/** Tells a model why text that it is shown is garbled. */
export const NOT_UTF8_NOTE =
  "[This is not UTF-8, so some characters show as \ufffd. It may be Shift-JIS, GBK or Latin-1, which iconv converts.]";

export function encodingByBom([first, second, third]: Uint8Array): MarkedEncoding | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  return first === 0xef && second === 0xbb && third === 0xbf ? "utf-8" : undefined;
}

/** Decodes as the BOM says, else as UTF-8, and leaves the BOM out. With `fatal`, a byte that does not fit throws. */
export function decodeFile(bytes: Uint8Array, options?: { fatal: boolean }): string {
  return new TextDecoder(encodingByBom(bytes), options).decode(bytes);
}

/** With the encoding's BOM. Without an encoding it is plain UTF-8. */
export function encodeFile(text: string, encoding?: MarkedEncoding): Buffer {
  if (encoding === undefined) return Buffer.from(text);
  const bytes = Buffer.from(BOM + text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}

/** False for a file in a legacy encoding, such as Shift-JIS or Latin-1, of which decoding loses characters. */
export function decodesExactly(bytes: Uint8Array): boolean {
  return orUndefined(() => decodeFile(bytes, { fatal: true })) !== undefined;
}
