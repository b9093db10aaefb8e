import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Cli } from "../../../command/cli.ts";
import { command } from "../../../command/command.ts";
import { deliverResult, jobRenderer } from "../../../command/job-output.ts";
import type { StopReason } from "../../../core/events.ts";
import { isSessionId } from "../../../core/session-id.ts";
import { SETTINGS } from "../../../features/index.ts";
import { openJob } from "../../../job/job.ts";
import { type JobResult, verdictOf } from "../../../job/result.ts";
import { FileSessionStore, LOG_NAME, sessionsFolder } from "../../../session/file-store.ts";
import { readLog } from "../../../session/read-log.ts";
import { describeSession, messagesOf } from "../../../session/records.ts";
import { compareResults, type Comparison, playbackModel, replayScript } from "../../../session/replay.ts";
import type { StoredSession } from "../../../session/store.ts";
import { inScope, toggle } from "../../../settings/setting.ts";
import { UsageError } from "../../../util/errors.ts";
import { oneLine, plural, printable } from "../../../util/text.ts";
import { runCommand } from "./run.ts";

/** Endings that the stored calls bring about themselves. The session may have gone on after them in another run. */
const SCRIPTED_ENDINGS: readonly StopReason[] = ["gaveUp", "toolRetryLimit", "requestedByTool", "handoff"];

const FLAGS = {
  strict: toggle({ help: "Stop with exit 1 at the first result that differs" }),
  ...inScope(SETTINGS, "replay"),
};

async function storedSession(cli: Cli, name: string): Promise<StoredSession> {
  const store = new FileSessionStore(sessionsFolder(cli.env));
  const path = resolve(cli.cwd, name);
  if (isSessionId(name) && (store.has(name) || !existsSync(path))) return store.load(name);
  const stored = readLog(existsSync(path) && statSync(path).isDirectory() ? join(path, LOG_NAME) : path);
  if (stored.records.length > 0) return stored;
  throw new UsageError(`${name} is no session log. Give a session's id, or its ${LOG_NAME}.`);
}

function comparisonText({ calls, differing, first }: Comparison): string {
  const replayed = `Replayed ${plural(calls, "tool call")}`;
  if (!first) return `${replayed}; no result differs.`;
  const quoted = (line: string | null): string => (line === null ? "(the end)" : JSON.stringify(line));
  const [stored, now] = [quoted(first.stored), quoted(first.replayed)];
  // A long line is shown from shortly before the place where it differs.
  const from = Math.max(stored.split("").findIndex((unit, index) => unit !== now[index]) - 80, 0);
  const excerpt = (line: string): string => (from > 0 ? "…" : "") + line.slice(from, from + 200).toWellFormed();
  return printable(`${replayed}; ${differing === 1 ? "1 result differs" : `${differing} results differ`}.
The first is in turn ${first.turn}, at line ${first.line} of ${first.tool} ${oneLine(JSON.stringify(first.arguments), 120)}
  stored:   ${excerpt(stored)}
  replayed: ${excerpt(now)}`);
}

/** A replay has done well if it did what the session did, even where that was to give up or be denied. */
function judged(ended: JobResult, { first }: Comparison, strict: boolean): JobResult {
  if (first && strict && ended.stopReason !== "aborted") {
    const error = { kind: "replay", message: `The replay differs from the session in turn ${first.turn}.` };
    return { ...ended, ...verdictOf({ stopReason: "error", error }) };
  }
  const faithful = SCRIPTED_ENDINGS.includes(ended.stopReason) || (ended.stopReason === "blocked" && !first);
  return faithful ? { ...ended, ...verdictOf({ stopReason: "stop" }) } : ended;
}

export const replayCommand = command({
  meta: { description: "Run a stored session's tool calls again, with no model, and compare their results" },
  example: "phi replay 20270102_1a2b3c4d --strict\nphi replay artifacts/session.jsonl",
  args: { session: { type: "positional", description: "A session's id, or the path of its log", required: true } },
  flags: FLAGS,
  async run({
    args: { session: name },
    data: {
      cli,
      flags: { strict = false, ...flags },
    },
  }) {
    const { records, warning } = await storedSession(cli, name);
    if (warning) cli.log.warn(warning);
    const { replies, steps } = replayScript(messagesOf(records));
    const comparison = compareResults(steps, { storedCwd: describeSession(name, records).cwd, stopAtFirst: strict });

    const settings = await cli.enterSettings({ ...flags, noSession: true, maxTurns: Infinity });
    const model = playbackModel({ provider: "replay", id: "stored" }, replies);
    const environment = cli.environment({
      scriptedModel: model,
      hooks: [comparison.hooks],
      renderer: jobRenderer(cli, settings),
    });
    await using job = await openJob({ ...settings, schema: undefined }, environment);
    let ended: JobResult;
    do ended = await job.run(`Replay of ${name}`);
    while (
      SCRIPTED_ENDINGS.includes(ended.stopReason) &&
      comparison.calls < steps.length &&
      !(strict && comparison.first)
    );

    const { calls, differing, first } = comparison;
    if (!settings.json) await cli.print(comparisonText(comparison));
    const outcome = { ...judged(ended, comparison, strict), text: "", replay: { calls, differing, first } };
    return deliverResult(cli, settings, outcome);
  },
  fail: (error, invocation) => runCommand.fail?.(error, invocation) ?? 1,
});
