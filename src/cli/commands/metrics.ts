import { resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { didYouMean } from "../../core/validation.ts";
import { choice, text } from "../../job/settings/schemas.ts";
import { option } from "../../job/settings/setting.ts";
import { MetricsStore } from "../../job/stored-metrics.ts";
import { addCosts, type SessionMetrics, type SessionTotals, totalsOf } from "../../metrics/record.ts";
import { GROUPING_NAMES, summarize, summarizeBy } from "../../metrics/summary.ts";
import { inertJson } from "../../render/escape.ts";
import type { Cli } from "../cli.ts";
import { command, JSON_FLAG } from "../command.ts";
import { limitOf, LIST_FLAGS, NO_SESSIONS, take, warner } from "../listing.ts";
import { COMPARED, compareText, listText, showText, summaryText } from "../metrics-text.ts";
import { checkOutputFile } from "../output-file.ts";

const WORST_FIRST = ["failed", "unfinished", "max_turns", "cancelled", "completed"];

/** The highest comes first. */
const RANKS = {
  date: (session) => Date.parse(session.updated_at),
  turns: (session) => session.total_turns,
  chars: (session) => session.total_chars,
  cost: (session) => session.estimated_cost ?? -1,
  outcome: (session) => -WORST_FIRST.indexOf(session.outcome),
} satisfies Record<string, (session: SessionTotals) => number>;

function storeOf(cli: Cli): MetricsStore {
  return new MetricsStore(cli.env, warner(cli));
}

async function recordOf(cli: Cli, id: string): Promise<SessionMetrics> {
  const record = await storeOf(cli).load(id);
  if (record) return record;
  throw new UsageError(`There are no metrics of a session ${id}. \`phi metrics list\` shows the stored ones.`);
}

async function printRecord(cli: Cli, id: string, json?: boolean): Promise<void> {
  const record = await recordOf(cli, id);
  await (json ? cli.printJson(record) : cli.print(showText(record)));
}

const list = command({
  description: "List sessions with their turns, tokens and cost",
  example: "phi metrics list --sort cost --limit 5",
  flags: {
    sort: option(() => choice(["date", "turns", "chars", "cost", "outcome"]), {
      value: "ORDER",
      help: "date, turns, chars, cost or outcome",
      default: "date",
    }),
    ...LIST_FLAGS,
  },
  async run({ cli, flags }) {
    const { sort = "date", json } = flags;
    const candidates = await take(storeOf(cli).totals(), sort === "date" ? limitOf(flags) : Infinity);
    const sessions = candidates.sort((a, b) => RANKS[sort](b) - RANKS[sort](a)).slice(0, limitOf(flags));
    await (json ? cli.printJson(sessions) : cli.print(listText(sessions)));
  },
});

const show = command({
  description: "Show a session's figures, turn by turn",
  example: "phi metrics show 20270102_1a2b3c4d",
  arguments: [{ name: "ID", help: "A session's id" }],
  flags: JSON_FLAG,
  run: ({ cli, flags, args: [id = ""] }) => printRecord(cli, id, flags.json),
});

const last = command({
  description: "Show the figures of the most recently active session",
  example: "phi metrics last",
  flags: JSON_FLAG,
  async run({ cli, flags }) {
    const [newest] = await take(storeOf(cli).totals(), 1);
    if (!newest) throw new UsageError(NO_SESSIONS);
    await printRecord(cli, newest.session_id, flags.json);
  },
});

/** In pieces, since all records together may be too long for one string. */
async function* exported(cli: Cli): AsyncGenerator<string> {
  let separator = "[\n";
  for await (const record of storeOf(cli).records()) {
    yield separator + inertJson(record);
    separator = ",\n";
  }
  yield separator === ",\n" ? "\n]\n" : "[]\n";
}

const exportAll = command({
  description: "Write every session's whole record as a JSON array, the oldest first",
  example: "phi metrics export metrics.json",
  arguments: [{ name: "FILE", help: "Standard output by default", optional: true }],
  flags: JSON_FLAG,
  async run({ cli, args: [file = "-"] }) {
    if (file === "-") {
      for await (const piece of exported(cli)) await cli.stdout.write(piece);
      return;
    }
    checkOutputFile(resolve(cli.cwd, file));
    const { writeFile } = await import("../../workspace/files.ts");
    await writeFile(cli.cwd, file, await new Blob(await Array.fromAsync(exported(cli))).bytes());
  },
});

const summary = command({
  description: "Add sessions up by day, model, node, outcome or a --meta key",
  example: "phi metrics summary --by model",
  flags: {
    by: option(text, { value: "KEY", help: `${GROUPING_NAMES.join(", ")} or a --meta key`, default: "day" }),
    ...JSON_FLAG,
  },
  async run({ cli, flags: { by = "day", json } }) {
    const sessions = await Array.fromAsync(storeOf(cli).totals());
    const groups = summarizeBy(by, sessions);
    if (!GROUPING_NAMES.includes(by) && groups.length === 1 && groups[0]?.group === null) {
      const known = [...new Set([...GROUPING_NAMES, ...sessions.flatMap(({ custom }) => Object.keys(custom))])];
      throw new UsageError(
        `No session has the key ${by}.${didYouMean(by, known) || ` Use one of: ${known.join(", ")}.`}`,
      );
    }
    if (json) await cli.printJson(groups);
    else await cli.print(groups.length > 0 ? summaryText(by, groups, summarize(null, sessions)) : NO_SESSIONS);
  },
});

const compare = command({
  description: "Set two sessions side by side",
  example: "phi metrics compare before after",
  arguments: [
    { name: "A", help: "A session's id" },
    { name: "B", help: "The session to compare with it" },
  ],
  flags: JSON_FLAG,
  async run({ cli, flags, args: [first = "", second = ""] }) {
    const [a, b] = [totalsOf(await recordOf(cli, first)), totalsOf(await recordOf(cli, second))];
    const changes = COMPARED.map(
      ([, field]) => [field, addCosts([b[field], a[field] === null ? null : -a[field]])] as const,
    );
    await (flags.json ? cli.printJson({ a, b, change: Object.fromEntries(changes) }) : cli.print(compareText(a, b)));
  },
});

export const metricsCommand = command({
  description: "Show the time, tokens and cost of sessions",
  example: "phi metrics last\nphi metrics summary --by day",
  subCommands: {
    list: () => list,
    show: () => show,
    last: () => last,
    export: () => exportAll,
    summary: () => summary,
    compare: () => compare,
  },
});
