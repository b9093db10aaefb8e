import type { MaskedStream } from "../../core/masking.ts";
import type { JsonObject } from "../../util/types.ts";
import type { Secret } from "./environment.ts";

const MIN_LENGTH = 8;
/** Deeper data would overflow the stack, here or when it is saved. */
const MAX_DEPTH = 500;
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

/** The shortest fragment of a secret that is masked. A shorter one gives little away, and is more likely chance. */
function minFragment(form: string): number {
  return Math.min(MIN_LENGTH, Math.ceil(form.length / 2));
}

/** The known secret values, and the masks that stand for them. */
export class Secrets {
  /** Longest first, since one secret may hold another. */
  readonly #known: { form: string; mask: string }[] = [];

  get isEmpty(): boolean {
    return this.#known.length === 0;
  }

  add({ name, value, labels = [] }: Secret): void {
    const [trimmed, mask] = [value.trim(), `[masked:${name}]`];
    const forms =
      trimmed.length < MIN_LENGTH || ORDINARY.test(trimmed)
        ? labels.map((label) => ({ form: label + trimmed, mask: label + mask }))
        : formsOf(trimmed).map((form) => ({ form, mask }));
    for (const one of forms) if (!this.#known.some(({ form }) => form === one.form)) this.#known.push(one);
    this.#known.sort((a, b) => b.form.length - a.form.length);
  }

  /** Masks whole secrets, and what a marked cut left of one. So code that shortens text need not know the secrets. */
  mask(text: string): string {
    if (text.length <= MIN_LENGTH / 2) return text;
    for (const { form, mask } of this.#known) if (text.includes(form)) text = text.split(form).join(mask);
    // Far faster on a long text than a search for the marks themselves.
    return text.includes("...") || text.includes("…") ? this.#maskAtCuts(text) : text;
  }

  /** Returns the same object if it holds no secret. */
  maskData<Data>(data: Data): Data {
    return this.#maskValue(data, []) as Data;
  }

  maskStream(): MaskedStream {
    let held = "";
    return {
      push: (piece) => {
        const text = this.mask(held + piece);
        const safe = this.#unfinishedAt(text);
        held = text.slice(safe);
        return text.slice(0, safe);
      },
      flush() {
        const rest = held;
        held = "";
        return rest;
      },
    };
  }

  /** The masks in `text` that stand for a known secret. */
  masksIn(text: string): string[] {
    if (!text.includes("[masked:")) return [];
    return [...new Set(this.#known.map(({ mask }) => mask))].filter((mask) => text.includes(mask));
  }

  /** Where the end of `text` could be the start of a secret; its length if nowhere. */
  #unfinishedAt(text: string): number {
    const longest = this.#known[0]?.form.length ?? 0;
    for (let start = Math.max(0, text.length - longest + 1); start < text.length; start++) {
      if (this.#known.some(({ form }) => form[0] === text[start] && form.startsWith(text.slice(start)))) return start;
    }
    return text.length;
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
    const start = this.#unfinishedAt(text);
    const piece = text.slice(start);
    const secret = this.#known.find(({ form }) => piece.length >= minFragment(form) && form.startsWith(piece));
    return secret && !PUBLIC_START.test(piece) ? text.slice(0, start) + secret.mask : text;
  }

  #maskStart(text: string): string {
    for (const { form, mask } of this.#known) {
      for (let length = Math.min(form.length - 1, text.length); length >= minFragment(form); length--) {
        if (text[0] === form.at(-length) && text.startsWith(form.slice(-length))) return mask + text.slice(length);
      }
    }
    return text;
  }

  #maskValue(value: unknown, ancestors: object[]): unknown {
    if (typeof value === "string") return this.mask(value);
    if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
    if (ancestors.includes(value)) return "[withheld: circular]";
    if (ancestors.length >= MAX_DEPTH) return "[withheld: nested too deep]";
    ancestors.push(value);
    try {
      // What is saved and printed is the JSON form, which for a URL or a class may hold more than its fields.
      const { toJSON } = value as { toJSON?: unknown };
      const json: unknown = typeof toJSON === "function" ? toJSON.call(value) : value;
      const masked =
        json === value ? this.#maskFields(value as JsonObject, ancestors) : this.#maskValue(json, ancestors);
      return masked === json ? value : masked;
    } catch {
      return "[withheld: unreadable]";
    } finally {
      ancestors.pop();
    }
  }

  #maskFields(holder: JsonObject, ancestors: object[]): object {
    let copy: JsonObject | undefined;
    for (const key in holder) {
      // A match in an image's bytes would be chance, and a mask there would break it.
      if (key === "data" && holder.type === "image" && "mimeType" in holder) continue;
      const value = holder[key];
      const maskedKey = this.mask(key);
      const maskedValue = this.#maskValue(value, ancestors);
      if (maskedKey === key && Object.is(maskedValue, value)) continue;
      copy ??= Object.assign(Array.isArray(holder) ? [] : {}, holder);
      if (maskedKey !== key) delete copy[key];
      copy[maskedKey] = maskedValue;
    }
    // A provider's signature would no longer fit the changed block.
    delete copy?.opaque;
    return copy ?? holder;
  }
}
