import {
  type Component,
  fuzzyFilter,
  Input,
  matchesKey,
  parseKey,
  SelectList,
  truncateToWidth,
} from "@earendil-works/pi-tui";
import { fit, label, type Lines, wrap } from "./layout.ts";
import { bold, cyan, dim, LIST_THEME, red } from "./style.ts";

const VISIBLE_CHOICES = 14;
/** Left free for the footer, and for the row that the dialog is about. */
const MARGIN_LINES = 4;
const MIN_BODY_LINES = 3;
const LIST_KEYS = ["up", "down", "pageUp", "pageDown"];

export interface Choice<Value> {
  label: string;
  description?: string;
  value: Value;
}

export interface Menu<Value> {
  title: string;
  /** Scrolls if it is longer than the window. */
  body?: (width: number) => Lines;
  choices: readonly Choice<Value>[];
  /** The choice that is selected at first. */
  initial?: Value;
  danger?: boolean;
  /** Adds a field with this placeholder, whose text filters the choices. Without one, they are numbered. */
  field?: string;
  /** A last choice, made from the field's text. */
  typed?: (text: string) => Choice<Value> | undefined;
  /** What Esc does, in a word. */
  escape?: string;
}

/** A question in place of the editor. `answer` gets nothing if it is dismissed. */
export class Dialog<Value> implements Component {
  readonly #menu: Menu<Value>;
  readonly #answer: (value?: Value) => void;
  readonly #height: () => number;
  readonly #field?: Input;
  #choices: readonly Choice<Value>[] = [];
  #list: SelectList;
  #body?: { width: number; lines: Lines };
  #scroll = { top: 0, page: 0 };

  constructor(menu: Menu<Value>, height: () => number, answer: (value?: Value) => void) {
    this.#menu = menu;
    this.#answer = answer;
    this.#height = height;
    if (menu.field !== undefined) {
      this.#field = new Input({ prompt: cyan("› "), placeholder: menu.field, placeholderStyle: dim });
      this.#field.focused = true;
    }
    this.#list = this.#filteredList();
    this.#list.setSelectedIndex(this.#choices.findIndex(({ value }) => value === menu.initial));
  }

  handleInput(data: string): void {
    const key = parseKey(data) ?? "";
    if (key === "escape" || key === "ctrl+c") return this.#answer();
    if (matchesKey(data, "enter")) return this.#choose(Number(this.#list.getSelectedItem()?.value));
    if (this.#body && key.startsWith("page")) this.#scroll.top += (key === "pageUp" ? -1 : 1) * this.#scroll.page;
    else if (LIST_KEYS.includes(key)) this.#list.handleInput(data);
    else if (!this.#field) this.#choose(Number(key) - 1);
    else {
      const before = this.#field.getValue();
      this.#field.handleInput(data);
      if (this.#field.getValue() !== before) this.#list = this.#filteredList();
    }
  }

  render(width: number): Lines {
    const { title, danger, escape = "close" } = this.#menu;
    const edge = danger ? red : cyan;
    const inner = Math.max(width - 4, 2);
    const head = wrap(bold(danger ? red(label(title)) : label(title)), inner);
    const controls = [...(this.#field?.render(inner) ?? []), ...this.#list.render(inner)];
    const frame = head.length + controls.length + 4;
    const body = this.#bodyLines(inner, this.#height() - MARGIN_LINES - frame);
    const content = [...head, ...body, ...(this.#field ? [] : [""]), ...controls];
    return [
      edge(`╭${"─".repeat(inner + 2)}╮`),
      ...content.map((line) => edge("│ ") + truncateToWidth(line, inner, "…", true) + edge(" │")),
      edge(`╰${"─".repeat(inner + 2)}╯`),
      fit(dim(`  ↑↓ select · enter choose · esc ${escape}`), width),
    ];
  }

  invalidate(): void {}

  #choose(index: number): void {
    const choice = this.#choices[index];
    if (choice) this.#answer(choice.value);
  }

  #filteredList(): SelectList {
    const { choices, typed } = this.#menu;
    const text = this.#field?.getValue().trim() ?? "";
    const own = typed?.(text);
    const described = choices.filter(({ description }) => description?.toLowerCase().includes(text.toLowerCase()));
    const matching = [...new Set([...fuzzyFilter([...choices], text, (choice) => choice.label), ...described])];
    this.#choices = own && !matching.some(({ value }) => value === own.value) ? [...matching, own] : matching;
    const items = this.#choices.map((choice, index) => ({
      value: String(index),
      label: (this.#field ? "" : `${index + 1}. `) + label(choice.label),
      description: label(choice.description ?? ""),
    }));
    const visible = Math.max(Math.min(VISIBLE_CHOICES, this.#height() - 2 * MARGIN_LINES - 2), 4);
    return new SelectList(items, visible, LIST_THEME, { minPrimaryColumnWidth: 16, maxPrimaryColumnWidth: 56 });
  }

  #bodyLines(width: number, room: number): Lines {
    if (!this.#menu.body) return [];
    if (this.#body?.width !== width) this.#body = { width, lines: this.#menu.body(width) };
    const { lines } = this.#body;
    const page = Math.max(room - 1, MIN_BODY_LINES);
    if (lines.length <= page + 1) return lines;
    const top = Math.max(Math.min(this.#scroll.top, lines.length - page), 0);
    this.#scroll = { top, page };
    return [...lines.slice(top, top + page), bold(`${top + 1}-${top + page} of ${lines.length} lines · pgup pgdn`)];
  }
}
