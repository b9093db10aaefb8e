import type { Tool } from "../src/core/tool.ts";
import { oneLine } from "../src/util/text.ts";
import { SearchIndex } from "./search-index.ts";

/** So many of the best matches come with their schemas, while those fit the budget. */
const FULL_MATCHES = 5;
const SCHEMA_BUDGET_BYTES = 16 * 1024;

export class ToolIndex extends SearchIndex<Tool> {
  /** What the model is told: a line of JSON for each of the best matches, then the titles of the next best. */
  answer(query: string): string {
    const full: string[] = [];
    const brief: string[] = [];
    let bytes = 0;
    for (const [rank, tool] of this.search(query).entries()) {
      const { name, description } = tool;
      const line = rank < FULL_MATCHES && JSON.stringify({ name, description, parameters: tool.parameters });
      if (line && (rank === 0 || bytes + line.length <= SCHEMA_BUDGET_BYTES)) {
        full.push(line);
        bytes += line.length;
      } else brief.push(`${name}: ${oneLine(description.split("\n")[0] ?? "", 100)}`);
    }
    if (brief.length > 0) brief.unshift("", "More matches. Search for a name to get its schema:");
    return [...full, ...brief].join("\n") || "No tool matches. Try other words.";
  }
}
