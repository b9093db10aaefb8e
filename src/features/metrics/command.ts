import type { Cli } from "../../command/cli.ts";
import { command, JSON_FLAG } from "../../command/command.ts";
import { limitOf, LIST_FLAGS, NO_SESSIONS, take } from "../../command/listing.ts";
import { choice, text } from "../../settings/schemas.ts";
import { list as listOf, option } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import { sessionsCsv, summaryCsv } from "./csv.ts";
import { formatOf, REPORT_FLAGS, storeOf } from "./flags.ts";
import { addCosts, type SessionMetrics, type SessionTotals, totalsOf } from "./record.ts";
import { GROUPING_NAMES, summarize, summarizeBy } from "./summary.ts";
import { COMPARED, compareText, listText, showText, summaryText, triesText } from "./text.ts";
import { exportCommand, importCommand } from "./transfer.ts";

const WORST_FIRST = ["failed", "unfinished", "max_turns", "cancelled", "completed"];

/** The highest comes first. */
const RANKS = {
  date: (session) => Date.parse(session.updated_at),
  turns: (session) => session.total_turns,
  chars: (session) => session.total_chars,
  cost: (session) => session.estimated_cost ?? -1,
  outcome: (session) => -WORST_FIRST.indexOf(session.outcome),
} satisfies Record<string, (session: SessionTotals) => number>;

async function recordOf(cli: Cli, id: string): Promise<SessionMetrics> {
  const record = await storeOf(cli).load(id);
  if (record) return record;
  throw new UsageError(`There are no metrics of a session ${id}. \`phi metrics list\` shows the stored ones.`);
}

async function printRecord(cli: Cli, id: string, json?: boolean): Promise<void> {
  const record = await recordOf(cli, id);
  if (json) return cli.printJson(record);
  await cli.print(showText(record));
  if (record.job_id === undefined) return;
  const tries = await take(storeOf(cli).totals(), Infinity, ({ job_id }) => job_id === record.job_id);
  await cli.print(`\n${triesText(tries)}`);
}

const list = command({
  meta: { description: "List sessions with their turns, tokens and cost" },
  example: "phi metrics list --sort cost --limit 5",
  flags: {
    sort: option(() => choice(["date", "turns", "chars", "cost", "outcome"]), {
      value: "ORDER",
      help: "date, turns, chars, cost or outcome",
      default: "date",
    }),
    ...LIST_FLAGS,
    ...REPORT_FLAGS,
  },
  async run({ data: { cli, flags } }) {
    const [{ sort = "date", since }, format] = [flags, formatOf(flags)];
    const candidates = await take(storeOf(cli).totals(since), sort === "date" ? limitOf(flags) : Infinity);
    const sessions = candidates.sort((a, b) => RANKS[sort](b) - RANKS[sort](a)).slice(0, limitOf(flags));
    if (format === "json") return cli.printJson(sessions);
    await cli.print(format === "csv" ? [...sessionsCsv(sessions)].join("") : listText(sessions));
  },
});

const show = command({
  meta: { description: "Show a session's figures, turn by turn" },
  example: "phi metrics show 20270102_1a2b3c4d",
  args: { id: { type: "positional", description: "A session's id", required: true } },
  flags: JSON_FLAG,
  run: ({ args: { id }, data: { cli, flags } }) => printRecord(cli, id, flags.json),
});

const last = command({
  meta: { description: "Show the figures of the most recently active session" },
  example: "phi metrics last",
  flags: JSON_FLAG,
  async run({ data: { cli, flags } }) {
    const [newest] = await take(storeOf(cli).totals(), 1);
    if (!newest) throw new UsageError(NO_SESSIONS);
    await printRecord(cli, newest.session_id, flags.json);
  },
});

const summary = command({
  meta: { description: "Add sessions up by day, model, node, outcome, repository, job, try or --meta keys" },
  example: "phi metrics summary --by model\nphi metrics summary --since 30d --by repository,team --csv",
  flags: {
    by: listOf(text, {
      value: "KEYS",
      help: `Any of ${GROUPING_NAMES.join(", ")} and the --meta keys`,
      shownDefault: "day",
    }),
    ...REPORT_FLAGS,
  },
  async run({ data: { cli, flags } }) {
    const [{ by = ["day"], since }, format] = [flags, formatOf(flags)];
    const keys = [...new Set(by.flatMap((given) => given.split(",")).map((key) => key.trim()))];
    const sessions = await Array.fromAsync(storeOf(cli).totals(since));
    const [groups, total] = [summarizeBy(keys, sessions), summarize({}, sessions)];
    const unknown = keys.find(
      (key) => !GROUPING_NAMES.includes(key) && groups.every((group) => group.by[key] === null),
    );
    if (unknown !== undefined && groups.length > 0) {
      const known = [...new Set([...GROUPING_NAMES, ...sessions.flatMap(({ custom }) => Object.keys(custom))])];
      const advice = didYouMean(unknown, known) || ` Use one of: ${known.join(", ")}.`;
      throw new UsageError(`No session has the key ${unknown}.${advice}`);
    }
    if (format === "json") return cli.printJson(groups);
    if (format === "csv") return cli.print(summaryCsv(keys, groups, total));
    await cli.print(groups.length > 0 ? summaryText(keys, groups, total) : NO_SESSIONS);
  },
});

const compare = command({
  meta: { description: "Set two sessions side by side" },
  example: "phi metrics compare before after",
  args: {
    a: { type: "positional", description: "A session's id", required: true },
    b: { type: "positional", description: "The session to compare with it", required: true },
  },
  flags: JSON_FLAG,
  async run({ args: { a: first, b: second }, data: { cli, flags } }) {
    const [a, b] = [totalsOf(await recordOf(cli, first)), totalsOf(await recordOf(cli, second))];
    const changes = COMPARED.map(
      ([, field]) => [field, addCosts([b[field], a[field] === null ? null : -a[field]])] as const,
    );
    await (flags.json ? cli.printJson({ a, b, change: Object.fromEntries(changes) }) : cli.print(compareText(a, b)));
  },
});

export const metricsCommand = command({
  meta: { description: "Show the time, tokens and cost of sessions" },
  example: "phi metrics last\nphi metrics summary --by day",
  subCommands: { list, show, last, summary, compare, export: exportCommand, import: importCommand },
});
