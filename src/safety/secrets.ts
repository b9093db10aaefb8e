import type { JsonObject } from "../core/types.ts";
import type { Secret } from "./environment.ts";

const MIN_LENGTH = 8;
const [DOT, ELLIPSIS] = [0x2e, 0x2026];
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
function tellingLength(form: string): number {
  return Math.min(MIN_LENGTH, Math.ceil(form.length / 2));
}

/** The known secret values, and the masks that stand for them. */
export class Secrets {
  /** Longest first, since one secret may hold another. */
  readonly #known: { form: string; mask: string }[] = [];
  /** 1 at the low byte of each form's first character. */
  readonly #initials = new Uint8Array(256);
  /** No shorter text can hold a secret, or a telling piece of one and a mark. */
  #shortestTelling = Infinity;

  get isEmpty(): boolean {
    return this.#known.length === 0;
  }

  add({ name, value }: Secret): void {
    const trimmed = value.trim();
    if (trimmed.length < MIN_LENGTH || ORDINARY.test(trimmed)) return;
    for (const form of formsOf(trimmed)) {
      if (this.#known.some((known) => known.form === form)) continue;
      this.#known.push({ form, mask: `[masked:${name}]` });
      this.#initials[form.charCodeAt(0) & 0xff] = 1;
      this.#shortestTelling = Math.min(this.#shortestTelling, form.length, tellingLength(form) + 1);
    }
    this.#known.sort((a, b) => b.form.length - a.form.length);
  }

  /** Masks whole secrets, and what a marked cut left of one. So code that shortens text need not know the secrets. */
  mask(text: string): string {
    if (text.length < this.#shortestTelling) return text;
    for (const { form, mask } of this.#known) {
      if (form.length <= text.length && text.includes(form)) text = text.split(form).join(mask);
    }
    // Far faster on a long text than a search for the marks themselves.
    return text.includes("...") || text.includes("…") ? this.#maskAtCuts(text) : text;
  }

  /** Masks every string in JSON data. What holds no secret is returned as the same object. */
  maskData<Data>(data: Data): Data {
    return this.isEmpty ? data : (this.#maskValue(data) as Data);
  }

  /** True if nothing in the text could be or begin a secret, or mark a cut. One pass, which is faster for a delta. */
  isPlain(text: string): boolean {
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === ELLIPSIS || (code === DOT && text.charCodeAt(at + 1) === DOT)) return false;
      if (this.#initials[code & 0xff] && this.#matchesAt(text, at)) return false;
    }
    return true;
  }

  /** Where the end of `text` could be the start of a secret; its length if nowhere. */
  unfinishedAt(text: string): number {
    const longest = this.#known[0]?.form.length ?? 0;
    for (let start = Math.max(0, text.length - longest + 1); start < text.length; start++) {
      if (this.#initials[text.charCodeAt(start) & 0xff] && this.#matchesAt(text, start)) return start;
    }
    return text.length;
  }

  /** The masks in `text` that stand for a known secret. */
  masksIn(text: string): string[] {
    if (!text.includes("[masked:")) return [];
    return [...new Set(this.#known.map(({ mask }) => mask))].filter((mask) => text.includes(mask));
  }

  /** Whether a secret is at `start`, as far as the text goes. */
  #matchesAt(text: string, start: number): boolean {
    for (const { form } of this.#known) {
      let at = start;
      while (at < text.length && at - start < form.length && text.charCodeAt(at) === form.charCodeAt(at - start)) at++;
      if (at === text.length || at - start === form.length) return true;
    }
    return false;
  }

  #maskAtCuts(text: string): string {
    // The marks are at the odd places.
    const parts = text.split(CUT);
    for (let at = 1; at < parts.length; at += 2) {
      parts[at - 1] = this.#maskEnd(parts[at - 1]!);
      parts[at + 1] = this.#maskStart(parts[at + 1]!);
    }
    return parts.join("");
  }

  #maskEnd(text: string): string {
    const start = this.unfinishedAt(text);
    const piece = text.slice(start);
    const secret = this.#known.find(({ form }) => piece.length >= tellingLength(form) && form.startsWith(piece));
    return secret && !PUBLIC_START.test(piece) ? text.slice(0, start) + secret.mask : text;
  }

  #maskStart(text: string): string {
    for (const { form, mask } of this.#known) {
      for (let length = Math.min(form.length - 1, text.length); length >= tellingLength(form); length--) {
        if (text[0] === form.at(-length) && text.startsWith(form.slice(-length))) return mask + text.slice(length);
      }
    }
    return text;
  }

  #maskValue(value: unknown): unknown {
    if (typeof value === "string") return this.mask(value);
    if (typeof value !== "object" || value === null) return value;
    return Array.isArray(value) ? this.#maskItems(value) : this.#maskFields(value as JsonObject);
  }

  #maskItems(items: readonly unknown[]): readonly unknown[] {
    let copy: unknown[] | undefined;
    for (let index = 0; index < items.length; index++) {
      const masked = this.#maskValue(items[index]);
      if (!Object.is(masked, items[index])) (copy ??= [...items])[index] = masked;
    }
    return copy ?? items;
  }

  #maskFields(fields: JsonObject): JsonObject {
    if (ArrayBuffer.isView(fields)) return fields;
    let copy: JsonObject | undefined;
    for (const key in fields) {
      const value = fields[key];
      if (typeof value !== "string" && typeof value !== "object") continue;
      // A match in an image's bytes would be chance, and a mask there would break it.
      if (key === "data" && fields.type === "image" && "mimeType" in fields) continue;
      const masked = this.#maskValue(value);
      if (masked !== value) (copy ??= { ...fields })[key] = masked;
    }
    // A provider's signature would no longer fit the changed block.
    if (copy) delete copy.opaque;
    return copy ?? fields;
  }
}
