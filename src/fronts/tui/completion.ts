import {
  type AutocompleteProvider,
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  fuzzyFilter,
  type SlashCommand,
} from "@earendil-works/pi-tui";
import type { Workspace } from "../../core/workspace.ts";
import { label } from "./layout.ts";

const MAX_LISTING_LENGTH = 4_000_000;
const LISTING_LIFE_MS = 10_000;
/** Ranking is the slow part, so only so many of the shortest matches get that far. */
const MAX_RANKED = 1000;
const MAX_SUGGESTIONS = 50;

/** The files that git would not ignore, the shortest path first. */
async function listFiles(workspace: Workspace): Promise<string[]> {
  const decoder = new TextDecoder();
  let listing = "";
  await workspace.search({
    path: ".",
    args: ["--files", "--null", "--hidden", "--glob=!.git", "--glob=!node_modules"],
    onOutput: (chunk) => (listing += decoder.decode(chunk, { stream: true })).length < MAX_LISTING_LENGTH,
  });
  const paths = listing.split("\0").slice(0, -1);
  return paths.map((path) => path.replace(/^\.\//, "")).sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
}

function bestMatches(paths: readonly string[], query: string): string[] {
  const wanted = query.toLowerCase();
  const hasLetters = (path: string): boolean => {
    let next = 0;
    return wanted.split("").every((letter) => (next = path.indexOf(letter, next) + 1) > 0);
  };
  const exact = paths.filter((path) => path.toLowerCase().includes(wanted));
  const matches = exact.length > 0 ? exact : paths.filter((path) => hasLetters(path.toLowerCase()));
  return fuzzyFilter(matches.slice(0, MAX_RANKED), query, (path) => path).slice(0, MAX_SUGGESTIONS);
}

/** Completes `/command` and paths as the library does, and `@file` with ripgrep, as the library would need `fd`. */
export function completion(commands: () => SlashCommand[], workspace: Workspace): AutocompleteProvider {
  // Made anew each time, since a reload may have changed the commands.
  const base = (): CombinedAutocompleteProvider => new CombinedAutocompleteProvider(commands(), workspace.cwd);
  let listing: { at: number; paths: Promise<string[]> } | undefined;

  async function fileSuggestions(prefix: string): Promise<AutocompleteSuggestions> {
    if (!listing || Date.now() - listing.at > LISTING_LIFE_MS) {
      listing = { at: Date.now(), paths: listFiles(workspace).catch(() => []) };
    }
    const items = bestMatches(await listing.paths, prefix.slice(1)).map((path) => ({
      value: `@${path.includes(" ") ? `"${path}"` : path}`,
      label: path,
      trigger: "@",
    }));
    return { items, prefix };
  }

  return {
    async getSuggestions(lines, line, column, options) {
      const [prefix] = /(?<!\S)@\S*$/.exec(lines[line]?.slice(0, column) ?? "") ?? [];
      const found = await (prefix ? fileSuggestions(prefix) : base().getSuggestions(lines, line, column, options));
      // A file's name can hold anything, escape sequences too.
      return found && { ...found, items: found.items.filter(({ value }) => label(value) === value) };
    },
    applyCompletion: (...args) => base().applyCompletion(...args),
    shouldTriggerFileCompletion: (...args) => base().shouldTriggerFileCompletion(...args),
  };
}
