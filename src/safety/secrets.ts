import { isObject } from "../core/types.ts";
import type { Secret } from "./environment.ts";

const MIN_LENGTH = 8;
/** A value such as `postgres` or `12345678` is ordinary text too, which masking would garble. */
const ORDINARY = /^(?:[A-Za-z][a-z]{0,11}|\d{0,11})$/;
/** How phi and ripgrep mark a cut: `…` ends a label, and `[... note ...]` stands for missing text. */
const CUT = /(…|\s?\[\.\.\. | \.\.\.\]\n)/;
/** What all keys of a kind begin with, as manuals show it: `sk-ant-api03-…`. */
const PUBLIC_START = /^(?:[a-z\d_-]{0,15}[-_]|[a-z]+:\/\/)$/;

/** The forms in which a value shows up: as it is, inside JSON or a URL, and line by line for a key file. */
function formsOf(value: string): string[] {
  const lines = value.includes("\n") ? value.split(/\r?\n/).filter((line) => /^[\w+/=]{32,}$/.test(line)) : [];
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value.toWellFormed()), ...lines];
}

/** A shorter piece gives little away, and is more likely chance. */
function isTelling(pieceLength: number, form: string): boolean {
  return pieceLength >= Math.min(MIN_LENGTH, form.length / 2);
}

/** The known secret values, and the masks that stand for them. */
export class Secrets {
  /** Longest first, since one secret may hold another. */
  readonly #known: { form: string; mask: string }[] = [];
  readonly #initials = new Set<number>();

  get isEmpty(): boolean {
    return this.#known.length === 0;
  }

  add({ name, value }: Secret): void {
    const trimmed = value.trim();
    if (trimmed.length < MIN_LENGTH || ORDINARY.test(trimmed)) return;
    for (const form of formsOf(trimmed)) {
      if (this.#known.some((known) => known.form === form)) continue;
      this.#known.push({ form, mask: `[masked:${name}]` });
      this.#initials.add(form.charCodeAt(0));
    }
    this.#known.sort((a, b) => b.form.length - a.form.length);
  }

  /** Masks whole secrets, and what a marked cut left of one. So code that shortens text need not know the secrets. */
  mask(text: string): string {
    if (text.length < MIN_LENGTH / 2) return text;
    for (const { form, mask } of this.#known) if (text.includes(form)) text = text.replaceAll(form, () => mask);
    if (!CUT.test(text)) return text;
    // The marks are at the odd places.
    const parts = text.split(CUT);
    for (let at = 1; at < parts.length; at += 2) {
      parts[at - 1] = this.#maskEnd(parts[at - 1]!);
      parts[at + 1] = this.#maskStart(parts[at + 1]!);
    }
    return parts.join("");
  }

  /** Masks every string in JSON data. What holds no secret is returned as the same object. */
  maskData<Data>(data: Data): Data {
    return this.isEmpty ? data : (this.#maskValue(data) as Data);
  }

  /** Where the end of `text` could be the start of a secret; its length if nowhere. */
  unfinishedAt(text: string): number {
    const longest = this.#known[0]?.form.length ?? 0;
    for (let start = Math.max(0, text.length - longest + 1); start < text.length; start++) {
      if (!this.#initials.has(text.charCodeAt(start))) continue;
      const end = text.slice(start);
      if (this.#known.some(({ form }) => form.startsWith(end))) return start;
    }
    return text.length;
  }

  /** The masks in `text` that stand for a known secret. */
  masksIn(text: string): string[] {
    if (!text.includes("[masked:")) return [];
    return [...new Set(this.#known.map(({ mask }) => mask))].filter((mask) => text.includes(mask));
  }

  #maskEnd(text: string): string {
    const start = this.unfinishedAt(text);
    const piece = text.slice(start);
    const secret = this.#known.find(({ form }) => isTelling(piece.length, form) && form.startsWith(piece));
    return secret && !PUBLIC_START.test(piece) ? text.slice(0, start) + secret.mask : text;
  }

  #maskStart(text: string): string {
    for (const { form, mask } of this.#known) {
      for (let length = Math.min(form.length - 1, text.length); isTelling(length, form); length--) {
        if (text[0] === form.at(-length) && text.startsWith(form.slice(-length))) return mask + text.slice(length);
      }
    }
    return text;
  }

  #maskValue(value: unknown): unknown {
    if (typeof value === "string") return this.mask(value);
    if (Array.isArray(value)) {
      const items = value.map((item) => this.#maskValue(item));
      return items.some((item, index) => !Object.is(item, value[index])) ? items : value;
    }
    if (!isObject(value) || value.type === "image" || ArrayBuffer.isView(value)) return value;
    let copy: Record<string, unknown> | undefined;
    for (const key of Object.keys(value)) {
      const masked = this.#maskValue(value[key]);
      if (!Object.is(masked, value[key])) (copy ??= { ...value })[key] = masked;
    }
    // A provider's signature would no longer fit the changed block.
    if (copy) delete copy.opaque;
    return copy ?? value;
  }
}
