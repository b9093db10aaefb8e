import { fit, type Lines } from "../layout.ts";

/** A piece of the transcript. It is drawn once for each width and change, so a long session costs a key press little. */
export abstract class Block {
  #drawn?: { width: number; lines: Lines };

  render(width: number): Lines {
    if (this.#drawn?.width !== width) this.#drawn = { width, lines: this.draw(width).map((line) => fit(line, width)) };
    return this.#drawn.lines;
  }

  protected changed(): void {
    this.#drawn = undefined;
  }

  protected abstract draw(width: number): Lines;
}

/** A block that never changes. */
export class Fixed extends Block {
  protected readonly draw: (width: number) => Lines;

  constructor(draw: (width: number) => Lines) {
    super();
    this.draw = draw;
  }
}
