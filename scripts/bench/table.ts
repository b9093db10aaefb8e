export type Cell = string | number;

/** Whole numbers from 100 up, three significant digits below that, and nothing for a figure that is missing. */
export function formatFigure(value: number): string {
  if (Number.isNaN(value)) return "";
  return value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}

/** Prints a Markdown table. */
export function printTable(header: readonly string[], rows: readonly (readonly Cell[])[]): void {
  for (const row of [header, header.map(() => "---"), ...rows]) {
    console.log(`| ${row.map((cell) => (typeof cell === "number" ? formatFigure(cell) : cell)).join(" | ")} |`);
  }
}
