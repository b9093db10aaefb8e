/** Text that arrives in pieces, between which a secret may be split. */
export interface MaskedStream {
  /** Returns what is safe to show now. An ending that could begin a secret is held back until the next piece. */
  push(piece: string): string;
  /** Returns what is still held back. */
  flush(): string;
}

/** Replaces known secrets with `[masked:NAME]`. The loop passes every message and event through it, after all hooks. */
export interface Masker {
  addSecret(value: string): void;
  mask(text: string): string;
  /** Masks every string in JSON data, and never throws: a part that cannot be searched is replaced by a placeholder. */
  maskData<Data>(data: Data): Data;
  maskStream(): MaskedStream;
}
