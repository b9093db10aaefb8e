import { resolve } from "node:path";
import type { Cli } from "../../command/cli.ts";
import { command, JSON_FLAG } from "../../command/command.ts";
import { limitOf, LIST_FLAGS, NO_SESSIONS, take } from "../../command/listing.ts";
import { checkOutputFile } from "../../command/output-file.ts";
import { inertJson } from "../../render/escape.ts";
import { choice, text } from "../../settings/schemas.ts";
import { option } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { didYouMean } from "../../util/validation.ts";
import { addCosts, type SessionMetrics, type SessionTotals, totalsOf } from "./record.ts";
import { MetricsStore } from "./store.ts";
import { GROUPING_NAMES, summarize, summarizeBy } from "./summary.ts";
import { COMPARED, compareText, listText, showText, summaryText } from "./text.ts";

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
  return new MetricsStore(cli.env, cli.log.warn);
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
  meta: { description: "List sessions with their turns, tokens and cost" },
  example: "phi metrics list --sort cost --limit 5",
  flags: {
    sort: option(() => choice(["date", "turns", "chars", "cost", "outcome"]), {
      value: "ORDER",
      help: "date, turns, chars, cost or outcome",
      default: "date",
    }),
    ...LIST_FLAGS,
  },
  async run({ data: { cli, flags } }) {
    const { sort = "date", json } = flags;
    const candidates = await take(storeOf(cli).totals(), sort === "date" ? limitOf(flags) : Infinity);
    const sessions = candidates.sort((a, b) => RANKS[sort](b) - RANKS[sort](a)).slice(0, limitOf(flags));
    await (json ? cli.printJson(sessions) : cli.print(listText(sessions)));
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
  meta: { description: "Write every session's whole record as a JSON array, the oldest first" },
  example: "phi metrics export metrics.json",
  args: { file: { type: "positional", description: "Standard output by default", required: false } },
  flags: JSON_FLAG,
  async run({ args: { file = "-" }, data: { cli } }) {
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
  meta: { description: "Add sessions up by day, model, node, outcome or a --meta key" },
  example: "phi metrics summary --by model",
  flags: {
    by: option(text, { value: "KEY", help: `${GROUPING_NAMES.join(", ")} or a --meta key`, default: "day" }),
    ...JSON_FLAG,
  },
  async run({
    data: {
      cli,
      flags: { by = "day", json },
    },
  }) {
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
  subCommands: { list, show, last, export: exportAll, summary, compare },
});
