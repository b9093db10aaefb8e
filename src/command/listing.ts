import type * as z from "zod";
import { formatTable } from "../render/table.ts";
import { count, scalar } from "../settings/schemas.ts";
import { option, toggle, type Values } from "../settings/setting.ts";
import { plural } from "../util/text.ts";
import { JSON_FLAG } from "./command.ts";

// What `phi sessions` and `phi metrics` share.

const DEFAULT_LIMIT = 20;

export const LIST_FLAGS = {
  limit: option(count, { alias: "n", value: "N", help: "How many to list", default: DEFAULT_LIMIT }),
  all: toggle({ help: "List all" }),
  ...JSON_FLAG,
};

export const NO_SESSIONS = "No sessions found.";

const AGE_UNIT_MS: Record<string, number> = { h: 3_600_000, d: 86_400_000, w: 7 * 86_400_000 };

/** In epoch milliseconds, from an age or from a date, which is in UTC unless it names its zone. */
export function pastTime(): z.ZodType<number> {
  return scalar("an age such as 12h, 30d or 4w, or a date such as 2027-01-31", (written) => {
    const given = written.trim();
    const [, amount, unit = ""] = /^(\d+) ?([hdw])$/.exec(given.toLowerCase()) ?? [];
    if (amount) return Date.now() - Number(amount) * (AGE_UNIT_MS[unit] ?? 0);
    const [, day, time = "00:00", zone = "Z"] =
      /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[+-]\d\d:\d\d)?)?$/.exec(given) ?? [];
    const moment = Date.parse(`${day}T${time}${zone}`);
    // The parser would take 30 February for a day in March.
    return day && !Number.isNaN(moment) && new Date(day).toISOString().startsWith(day) ? moment : undefined;
  });
}

export function limitOf({ all, limit = DEFAULT_LIMIT }: Partial<Values<typeof LIST_FLAGS>>): number {
  return all ? Infinity : limit;
}

export async function take<Item>(
  items: AsyncIterable<Item>,
  limit: number,
  wanted: (item: Item) => boolean = () => true,
): Promise<Item[]> {
  const taken: Item[] = [];
  for await (const item of items) if (wanted(item) && taken.push(item) >= limit) break;
  return taken;
}

export function sessionTable(...[headings, rows]: Parameters<typeof formatTable>): string {
  return rows.length === 0 ? NO_SESSIONS : `${formatTable(headings, rows)}\n\n${plural(rows.length, "session")}`;
}

/** `Label: value` lines with the values aligned. Those with no value are left out. */
export function labelled(lines: readonly (readonly [string, string | number | false | undefined])[]): string {
  const rows = lines.flatMap(([label, value]) =>
    value === false || value === undefined ? [] : [[`${label}:`, value]],
  );
  return formatTable(["", ""], rows).slice(1);
}

/** In the user's time zone, to the minute. */
export function localTime(epochMs: number): string {
  const shifted = new Date(epochMs - new Date(epochMs).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace("T", " ");
}
