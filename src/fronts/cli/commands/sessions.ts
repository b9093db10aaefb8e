import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { Cli } from "../../../command/cli.ts";
import { command, JSON_FLAG } from "../../../command/command.ts";
import { labelled, limitOf, LIST_FLAGS, localTime, pastTime, sessionTable, take } from "../../../command/listing.ts";
import { checkOutputFile } from "../../../command/output-file.ts";
import { OUTCOMES } from "../../../core/events.ts";
import { type Message, textOf } from "../../../core/messages.ts";
import { SETTINGS } from "../../../features/index.ts";
import { figureStore } from "../../../job/figures.ts";
import { FileSessionStore, sessionsFolder } from "../../../session/file-store.ts";
import { newestFirst } from "../../../session/folder-index.ts";
import { describeSession, endingOf, messagesOf, type SessionInfo } from "../../../session/records.ts";
import { SessionError } from "../../../session/store.ts";
import { option, toggle } from "../../../settings/setting.ts";
import { fileProblem, PhiError, UsageError } from "../../../util/errors.ts";
import { oneLine, plural, printable } from "../../../util/text.ts";

const RESULT_LINES = 5;

function storeOf(cli: Cli, lockWaitMs?: number): FileSessionStore {
  return new FileSessionStore(sessionsFolder(cli.env), { lockWaitMs, onWarning: cli.log.warn });
}

function messageLines(message: Message): string[] {
  switch (message.role) {
    case "user":
      return [
        "",
        ...textOf(message, "\n")
          .split("\n")
          .map((line) => `> ${line}`),
        "",
      ];
    case "assistant": {
      const lines = message.content.flatMap((block) => {
        if (block.type === "toolCall") return `→ ${block.name} ${oneLine(JSON.stringify(block.arguments), 200)}`;
        return block.type === "text" && block.text.trim() ? block.text.trim() : [];
      });
      return message.errorMessage ? [...lines, `Error: ${message.errorMessage}`] : lines;
    }
    case "toolResult": {
      const lines = textOf(message, "\n").trimEnd().split("\n");
      const more = lines.length > RESULT_LINES ? [`(${plural(lines.length - RESULT_LINES, "more line")})`] : [];
      const shown = [...lines.slice(0, RESULT_LINES).map((line) => oneLine(line, 200)), ...more];
      return shown.map((line, index) => `  ${index > 0 ? " " : message.isError ? "✗" : "←"} ${line}`);
    }
    case "extension":
      return [`[${message.kind}]`];
  }
}

const list = command({
  meta: { description: "List sessions, the most recently active first" },
  example: "phi sessions list --here",
  flags: { here: toggle({ help: "Only those of this directory" }), ...LIST_FLAGS },
  async run({ data: { cli, flags } }) {
    const here = flags.here && realpathSync(cli.cwd);
    const sessions = newestFirst(await take(storeOf(cli).list(), limitOf(flags), ({ cwd }) => !here || cwd === here));
    if (flags.json) return cli.printJson(sessions);
    const row = ({ id, activeAt, cwd, title }: SessionInfo): string[] => [
      id,
      localTime(activeAt),
      cwd ?? "-",
      oneLine(title ?? "", 50),
    ];
    await cli.print(sessionTable(["Session", "Active", "Directory", "Prompt"], sessions.map(row)));
  },
});

const show = command({
  meta: { description: "Print a session's conversation, or write it as a page" },
  example: "phi sessions show 20270102_1a2b3c4d --report report.html",
  args: { id: { type: "positional", description: "A session's id", required: true } },
  flags: { report: SETTINGS.report, ...JSON_FLAG },
  async run({ args: { id }, data: { cli, flags } }) {
    const { records, warning } = await storeOf(cli).load(id);
    if (warning) cli.log.warn(warning);
    const info = describeSession(id, records);
    const messages = messagesOf(records);
    const { stopReason, error } = endingOf(records) ?? {};
    const outcome = stopReason ? OUTCOMES[stopReason] : "unfinished";

    if (flags.report) {
      const { writeReport } = await import("../../../features/report/write.ts");
      const figures = await (await figureStore(cli.environment()))?.load(id);
      const source = { sessionId: id, cwd: info.cwd, outcome, reason: error?.message, messages, figures, facts: [] };
      const path = resolve(cli.cwd, flags.report);
      checkOutputFile(path);
      await writeReport(path, source);
    }
    if (flags.json) return cli.printJson({ ...info, outcome, stopReason, error, messages });
    if (flags.report) return;
    const head = labelled([
      ["Session", id],
      ["Forked from", info.parentId],
      ["Directory", info.cwd],
      ["Started", localTime(info.createdAt)],
      ["Active", localTime(info.activeAt)],
      ["Outcome", error ? `${outcome}: ${oneLine(error.message, 200)}` : outcome],
    ]);
    await cli.print(printable([head, ...messages.flatMap(messageLines)].join("\n")));
  },
});

const rm = command({
  meta: { description: "Remove sessions and their metrics" },
  example: "phi sessions rm 20270102_1a2b3c4d",
  args: { id: { type: "positional", description: "One or more sessions' ids", required: true, variadic: true } },
  async run({ args: { _: args }, data: { cli } }) {
    const store = storeOf(cli);
    // A mistyped id is found before anything is removed.
    const unknown = args.find((id) => !existsSync(store.folder(id)));
    if (unknown) throw new SessionError("not_found", unknown);
    for (const id of new Set(args)) {
      await store.delete(id).catch((error: unknown) => {
        throw error instanceof SessionError
          ? error
          : new PhiError("file", `Cannot remove ${id}: ${fileProblem(error)}.`);
      });
    }
  },
});

const prune = command({
  meta: { description: "Remove the sessions that have not been active for a while, and their metrics" },
  example: "phi sessions prune --older-than 30d",
  flags: {
    olderThan: option(pastTime, { value: "TIME", help: "An age such as 30d, or a date such as 2027-01-31" }),
    dryRun: toggle({ help: "List them, and remove none" }),
    ...JSON_FLAG,
  },
  async run({ data: { cli, flags } }) {
    if (flags.olderThan === undefined) throw new UsageError("phi sessions prune needs an age, as in --older-than 30d.");
    const store = storeOf(cli, 0);
    const old = store.inactiveSince(flags.olderThan);
    const ids = flags.dryRun ? old : await store.deleteMany(old, cli.signal);
    const count = plural(ids.length, "session");
    if (flags.json) await cli.printJson(ids);
    else await cli.print(flags.dryRun ? [...ids, `Would remove ${count}.`].join("\n") : `Removed ${count}.`);
    cli.signal.throwIfAborted();
  },
});

export const sessionsCommand = command({
  meta: { description: "List, show and remove stored sessions" },
  example: "phi sessions list",
  subCommands: { list, show, rm, prune },
});
