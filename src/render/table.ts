import { printable } from "../util/text.ts";

/** Plain aligned columns. Those that hold figures are aligned to the right. */
export function formatTable(headings: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const body = rows.map((row) => row.map((cell) => printable(String(cell)).replace(/[\t\n]/g, " ")));
  const columns = headings.map((heading, index) => ({
    width: body.reduce((widest, row) => Math.max(widest, Bun.stringWidth(row[index] ?? "")), Bun.stringWidth(heading)),
    numeric:
      body.length > 0 && body.every((row) => /^(\$?\d[\d.,]* ?[%A-Za-z]{0,3}|-|unknown)$/.test(row[index] ?? "")),
  }));
  const line = (cells: readonly string[]): string =>
    columns
      .map(({ width, numeric }, index) => {
        const cell = cells[index] ?? "";
        const padding = " ".repeat(width - Bun.stringWidth(cell));
        return numeric ? padding + cell : cell + padding;
      })
      .join("  ")
      .trimEnd();
  return [headings, ...body].map(line).join("\n");
}
