import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import type { Operation } from "./catalog.ts";
import type { OpenApiFilter } from "./options.ts";

export interface Named {
  name: string;
  operation: Operation;
}

interface Criterion {
  noun: string;
  /** What an entry of the filter is compared with. */
  values: (named: Named) => string[];
  matches: (value: string, entry: string) => boolean;
}

const CRITERIA: [keyof OpenApiFilter, Criterion][] = [
  ["operations", { noun: "id", values: ({ name, operation }) => [operation.id, name], matches: Object.is }],
  ["tags", { noun: "tag", values: ({ operation }) => operation.tags, matches: Object.is }],
  [
    "pathPrefixes",
    {
      noun: "path prefix",
      values: ({ operation }) => [operation.path],
      matches: (path, prefix) => path.startsWith(prefix),
    },
  ],
];

/** An entry that matches nothing is a mistake, and would leave the model short of tools with no word of why. */
export function applyFilter(all: Named[], filter: OpenApiFilter | undefined): Named[] {
  if (!filter) return all;
  const kept = new Set<Named>();
  for (const [key, { noun, values, matches }] of CRITERIA) {
    for (const entry of filter[key] ?? []) {
      const found = all.filter((named) => values(named).some((value) => matches(value, entry)));
      if (found.length === 0) {
        throw new UsageError(`No operation has the ${noun} ${entry}.${didYouMean(entry, all.flatMap(values))}`);
      }
      for (const named of found) kept.add(named);
    }
  }
  return all.filter((named) => kept.has(named));
}
