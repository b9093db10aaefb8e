import MiniSearch from "minisearch";
import type { Tool } from "../src/core/tool.ts";
import { clip, oneLine } from "../src/util/text.ts";

const MATCHES = 15;
const MAX_QUERY_LENGTH = 500;
/** So many of the best matches come with their schemas, while those fit the budget. */
const FULL_MATCHES = 5;
const SCHEMA_BUDGET_BYTES = 16 * 1024;

const FILLER = new Set(
  "a all an and are as at be by can did do does for from how i in is it its me my of on or that the this to what which with".split(
    " ",
  ),
);

/** Words that count as the first of their row: the verbs of any API, and common abbreviations. */
const SYNONYMS = [
  ["create", "add", "make", "new"],
  ["get", "fetch", "read", "retrieve", "see", "show", "view"],
  ["update", "change", "edit", "modify"],
  ["delete", "remove", "erase"],
  ["search", "find"],
  ["latest", "newest"],
  ["repository", "repo"],
  ["organization", "organisation", "org"],
  ["configuration", "config"],
];

/** Also splits `camelCase`. */
function words(text: string): string[] {
  return text.split(/[^\p{L}\p{N}]+|(?<=\p{Ll})(?=\p{Lu})/u);
}

/** Just enough to make the forms of an English word meet: `merge`, `merges`, `merged`, `merging`. */
function stem(word: string): string {
  return word
    .replace(/ies$/, "y")
    .replace(/(?<=..[^su])s$/, "")
    .replace(/(?<=...)(ing|ed|e)$/, "");
}

const MEANINGS = new Map(SYNONYMS.flatMap((row) => row.map((word) => [stem(word), stem(row[0] ?? word)])));

function terms(text: string): string[] {
  return words(text)
    .map((word) => word.toLowerCase())
    .filter((word) => word !== "" && !FILLER.has(word))
    .map(stem)
    .map((term) => MEANINGS.get(term) ?? term);
}

/** Full-text search over tools' names and descriptions. The first line of a description is its title. */
export class ToolIndex {
  readonly #entries: { tool: Tool; labels: string[][] }[];
  readonly #index = new MiniSearch({ fields: ["name", "title", "text"], tokenize: terms });

  constructor(tools: readonly Tool[]) {
    this.#entries = tools.map((tool, id) => {
      const [title = "", ...rest] = tool.description.split("\n");
      this.#index.add({ id, name: tool.name, title, text: rest.join("\n") });
      return { tool, labels: [terms(tool.name), terms(title)] };
    });
  }

  /** Best first. A tool's exact name gives that tool alone. */
  search(query: string): Tool[] {
    const named = this.#entries.find(({ tool }) => tool.name === query.trim());
    if (named) return [named.tool];
    const asked = new Set(terms(query));
    // Large APIs have many narrower variants of each operation, which match the same words and add their own.
    const shareAsked = (label: string[]): number =>
      label.filter((term) => asked.has(term)).length / (label.length || 1);
    return this.#index
      .search(clip(query, MAX_QUERY_LENGTH), {
        boost: { name: 2, title: 2 },
        prefix: (term) => term.length > 4,
        boostDocument: (id: number) => 0.25 + Math.max(...(this.#entries[id]?.labels ?? []).map(shareAsked)),
      })
      .slice(0, MATCHES)
      .flatMap(({ id }) => this.#entries[Number(id)]?.tool ?? []);
  }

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
