import MiniSearch from "minisearch";
import type { Tool } from "../src/core/tool.ts";

const MATCHES = 5;

export class ToolIndex {
  readonly #tools: readonly Tool[];
  readonly #index = new MiniSearch({ fields: ["name", "description"] });

  constructor(tools: readonly Tool[]) {
    this.#tools = tools;
    this.#index.addAll(tools.map(({ name, description }, id) => ({ id, name, description })));
  }

  /** Best first. */
  search(query: string): Tool[] {
    return this.#index
      .search(query)
      .slice(0, MATCHES)
      .flatMap(({ id }) => this.#tools[id] ?? []);
  }

  answer(query: string): string {
    const lines = this.search(query).map(({ name, description, parameters }) =>
      JSON.stringify({ name, description, parameters }),
    );
    return lines.join("\n") || "No tool matches. Try other words.";
  }
}
