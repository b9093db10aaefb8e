import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isBuildOutput } from "../../changes/ignored-files.ts";
import type { RunContext } from "../../core/hooks.ts";
import { textOf, toolCallsOf } from "../../core/messages.ts";
import type { JobContext } from "../../job/feature.ts";
import { asReceived, standIn } from "../../job/work/as-received.ts";
import { listPaths } from "../../util/paths.ts";
import { removeTree } from "../../util/remove.ts";
import { lastLines } from "../../util/text.ts";

export const ANSWER_VARIABLE = "PHI_ANSWER";
const MAX_NAMES = 20;
const INSTALLED_PACKAGE = /(?:node_modules|site-packages)\//;

export interface CheckOptions {
  signal: AbortSignal;
  /** Absent before the model has started. */
  answer?: string;
  /** Whether it gets the hidden files. */
  isFinal?: boolean;
  /** Files to take out of the folder meanwhile. A patch lacks them anyway. */
  without?: readonly string[];
}

export interface CheckOutcome {
  passed: boolean;
  exitCode: number;
  /** Epoch milliseconds. */
  startedAt: number;
  output: string;
  /** What may explain a failure, such as what the sandbox stopped. */
  remarks: string[];
}

/** The model's last words, or the JSON that it gave through a tool. */
export function answerOf({ history, tools }: RunContext): string {
  const reply = history.findLast((message) => message.role === "assistant");
  const call = reply && toolCallsOf(reply).find(({ name }) => name === "respond_json");
  const tool = tools.find(({ name }) => name === call?.name);
  return call && tool?.parse ? JSON.stringify(tool.parse(call.arguments)) : reply ? textOf(reply) : "";
}

function leftOutRemarks(leftOut: ReadonlyMap<string, string>): string[] {
  const byReason = Map.groupBy(
    leftOut.keys().filter((path) => !isBuildOutput(`${path}/`) || INSTALLED_PACKAGE.test(path)),
    (path) => leftOut.get(path),
  );
  if (byReason.size === 0) return [];
  const lines = Array.from(byReason, ([reason, paths]) => `- ${listPaths(paths, MAX_NAMES)}: ${reason}`);
  return ["The check ran on what the patch holds, without these changes:", ...lines];
}

/** Tracebacks repeat the working directory in every frame, and tools take paths from there. */
function withRelativePaths(output: string, cwd: string): string {
  return output.replaceAll(new RegExp(`(?<![\\w./:=-])${RegExp.escape(cwd)}/(?=[\\w.])`, "g"), "");
}

/** Runs a command of the user's on what the user will receive: the folder, or the starting state with the patch. */
export async function runCheck(
  job: JobContext,
  command: string,
  { signal, answer, isFinal, without = [] }: CheckOptions,
): Promise<CheckOutcome> {
  const {
    safety,
    copy: { work, hidden, localize },
  } = job;
  const { workspace } = safety;
  await using resources = new AsyncDisposableStack();
  const tracker = await work?.tracker(signal);
  const added = new Map(isFinal && hidden ? hidden.paths.map((path) => [path, hidden.folder]) : []);
  const received =
    tracker && work?.wantsPatch ? resources.use(await asReceived(tracker, workspace.tempDir(), added)) : undefined;
  if (tracker && !received && without.length > 0) {
    resources.use(standIn(tracker, new Map(without.map((path) => [path, undefined]))));
  }

  const file = join(workspace.tempDir(), `answer-${crypto.randomUUID()}`);
  writeFileSync(file, answer ?? "");
  resources.defer(() => removeTree(file));
  resources.defer(() => (job.environment.person ? undefined : workspace.endProcesses()));
  const request = { command: localize?.(command) ?? command, env: { [ANSWER_VARIABLE]: file }, signal };
  const startedAt = Date.now();
  const { exitCode, output, notes = [] } = await workspace.exec(request);
  signal.throwIfAborted();

  const withheld = safety.withheldEnv();
  const onSecrets =
    withheld.length > 0 ? [`Withheld from the command: ${listPaths(withheld, MAX_NAMES)}. --env NAME passes one.`] : [];
  return {
    passed: exitCode === 0,
    exitCode,
    startedAt,
    output: withRelativePaths(output, workspace.cwd),
    remarks: [...notes, ...leftOutRemarks(received?.leftOut ?? new Map()), ...onSecrets],
  };
}

export function shownOutput({ output, remarks }: CheckOutcome): string {
  return [lastLines(output), ...remarks].filter(Boolean).join("\n");
}
