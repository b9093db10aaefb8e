import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { PhiError } from "../../core/errors.ts";
import { OUTCOMES } from "../../core/events.ts";
import { fileProblem } from "../../core/files.ts";
import { type Message, textOf } from "../../core/messages.ts";
import { oneLine, plural, printable } from "../../core/text.ts";
import { SESSION_SETTINGS } from "../../job/settings/session.ts";
import { toggle } from "../../job/settings/setting.ts";
import { MetricsStore } from "../../job/stored-metrics.ts";
import { FileSessionStore, sessionsFolder } from "../../session/file-store.ts";
import { newestFirst } from "../../session/folder-index.ts";
import { describeSession, endingOf, messagesOf, type SessionInfo } from "../../session/records.ts";
import { SessionError } from "../../session/store.ts";
import type { Cli } from "../cli.ts";
import { command, JSON_FLAG } from "../command.ts";
import { labelled, limitOf, LIST_FLAGS, localTime, sessionTable, take, warner } from "../listing.ts";
import { checkOutputFile } from "../output-file.ts";

const RESULT_LINES = 5;

function storeOf(cli: Cli): FileSessionStore {
  return new FileSessionStore(sessionsFolder(cli.env), { onWarning: warner(cli) });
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
  description: "List sessions, the most recently active first",
  example: "phi sessions list --here",
  flags: { here: toggle({ help: "Only those of this directory" }), ...LIST_FLAGS },
  async run({ cli, flags }) {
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
  description: "Print a session's conversation, or write it as a page",
  example: "phi sessions show 20270102_1a2b3c4d --report report.html",
  arguments: [{ name: "ID", help: "A session's id" }],
  flags: { report: SESSION_SETTINGS.report, ...JSON_FLAG },
  async run({ cli, flags, args: [id = ""] }) {
    const warn = warner(cli);
    const { records, warning } = await storeOf(cli).load(id);
    if (warning) warn(warning);
    const info = describeSession(id, records);
    const messages = messagesOf(records);
    const { stopReason, error } = endingOf(records) ?? {};
    const outcome = stopReason ? OUTCOMES[stopReason] : "unfinished";

    if (flags.report) {
      const { writeReport } = await import("../../job/report.ts");
      const metrics = await new MetricsStore(cli.env, warn).loadOrWarn(id);
      const source = { sessionId: id, cwd: info.cwd, outcome, reason: error?.message, messages, metrics, facts: [] };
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
  description: "Remove sessions and their metrics",
  example: "phi sessions rm 20270102_1a2b3c4d",
  arguments: [{ name: "ID", help: "One or more sessions' ids", variadic: true }],
  async run({ cli, args }) {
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

export const sessionsCommand = command({
  description: "List, show and remove stored sessions",
  example: "phi sessions list",
  subCommands: { list: () => list, show: () => show, rm: () => rm },
});
