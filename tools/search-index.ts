import MiniSearch from "minisearch";
import { clip } from "../src/util/text.ts";

const MATCHES = 15;
const MAX_QUERY_LENGTH = 500;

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

/** Full-text search over the names and descriptions of tools or skills. The first line of a description is its title. */
export class SearchIndex<Item extends { name: string; description: string }> {
  readonly #entries: { item: Item; labels: string[][] }[];
  readonly #index = new MiniSearch({ fields: ["name", "title", "text"], tokenize: terms });

  constructor(items: readonly Item[]) {
    this.#entries = items.map((item, id) => {
      const [title = "", ...rest] = item.description.split("\n");
      this.#index.add({ id, name: item.name, title, text: rest.join("\n") });
      return { item, labels: [terms(item.name), terms(title)] };
    });
  }

  /** Best first. An exact name gives that item alone. */
  search(query: string): Item[] {
    const named = this.#entries.find(({ item }) => item.name === query.trim());
    if (named) return [named.item];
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
      .flatMap(({ id }) => this.#entries[Number(id)]?.item ?? []);
  }
}
