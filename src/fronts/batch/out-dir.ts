import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inertJson } from "../../render/escape.ts";
import { fileProblem, onUserPath, PhiError, UsageError } from "../../util/errors.ts";
import { readUserFile } from "../../util/files.ts";
import { tryLock } from "../../util/lock.ts";
import { decodeText } from "../../util/text.ts";
import { parseObject } from "../../util/types.ts";
import { writeFile } from "../../workspace/files.ts";
import type { Ledger } from "./budget.ts";
import type { Finished, TaskResult } from "./runner.ts";
import { fileNameOf, fingerprint, type Task } from "./task.ts";

const MAX_LOG_BYTES = 2 * 1024 ** 3 - 1;
const NEWLINE = 0x0a;

interface StoredLine extends Omit<TaskResult, "meta"> {
  id: string;
  taskHash: string;
  /** From `settingHashes`. Absent in a result of phi 0.1. */
  settingHashes?: Record<string, string>;
  finishedAt: string;
}

type KeptField =
  | "taskHash"
  | "settingHashes"
  | "finishedAt"
  | "exitCode"
  | "stopReason"
  | "cost"
  | "durationMs"
  | "commit"
  | "changed"
  | "tries";

/** What is kept in memory of a stored result. */
export interface Stored extends Pick<StoredLine, KeptField> {
  errorKind?: string;
  /** The check's command. */
  verify?: string;
  /** Whether a model replied at all. */
  answered: boolean;
}

function summaryOf(line: StoredLine): Stored {
  const { taskHash, settingHashes, finishedAt, exitCode, stopReason, cost, durationMs, commit, changed, tries } = line;
  const derived = {
    errorKind: line.error?.kind,
    verify: line.verify?.command,
    answered: line.usage?.totalTokens > 0 || line.turns > 1 || Boolean(line.text),
  };
  return {
    taskHash,
    settingHashes,
    finishedAt,
    exitCode,
    stopReason,
    cost,
    durationMs,
    commit,
    changed,
    tries,
    ...derived,
  };
}

/** A batch's folder: its results, patches and spending. One process has it at a time. */
export class OutDir implements Ledger, AsyncDisposable {
  readonly resultsFile: string;
  spent = 0;
  readonly #dir: string;
  readonly #spendFile: string;
  /** Absent if the folder is only looked at. */
  readonly #lock?: Disposable;
  readonly #stored = new Map<string, Stored>();
  readonly #outdated = new Set<string>();
  /** Whether the file holds a line that a later one replaces. */
  #stale = false;
  #failure?: PhiError;

  static async open(dir: string, { readOnly = false } = {}): Promise<OutDir> {
    const out = new OutDir(dir, readOnly ? undefined : claim(dir));
    await using undo = new AsyncDisposableStack();
    undo.use(out);
    await out.#load();
    if (existsSync(out.#spendFile)) {
      const amounts = decodeText(readUserFile(out.#spendFile, MAX_LOG_BYTES)).split("\n");
      out.spent = amounts.reduce((sum, amount) => sum + (Number(amount) || 0), 0);
    }
    undo.move();
    return out;
  }

  /** For a dry run that names no folder. */
  static none(): OutDir {
    return new OutDir("/dev/null");
  }

  private constructor(dir: string, lock?: Disposable) {
    this.#dir = dir;
    this.#lock = lock;
    this.resultsFile = join(dir, "results.jsonl");
    this.#spendFile = join(dir, ".spent");
  }

  /** The same at every start with this folder, and different for any other. */
  async identity(): Promise<string> {
    const file = join(this.#dir, ".id");
    if (!existsSync(file)) await writeFile("/", file, crypto.randomUUID());
    return decodeText(readUserFile(file));
  }

  /** Nothing if the task has no result, or has been edited since, or its result is outdated. */
  resultOf(task: Task): Stored | undefined {
    const stored = this.#outdated.has(task.id) ? undefined : this.#stored.get(task.id);
    return stored && stored.taskHash === fingerprint(task) ? stored : undefined;
  }

  results(): Iterable<Stored> {
    return this.#stored.values();
  }

  /** The task counts as not run from now on. Its line and patch stay until new ones replace them. */
  outdate(task: Task): void {
    this.#outdated.add(task.id);
  }

  patchFile(task: Task): string {
    return join(this.#dir, "patches", `${fileNameOf(task.id)}.patch`);
  }

  /** Returns the file's path. */
  async write(name: string, content: string): Promise<string> {
    await writeFile(this.#dir, name, content);
    return join(this.#dir, name);
  }

  /** Tells one attempt at a task from the next. */
  lastFinished(task: Task): string | undefined {
    return this.#stored.get(task.id)?.finishedAt;
  }

  charge(usd: number): void {
    if (usd === 0) return;
    this.spent += usd;
    // The newline comes first, so that an amount is never glued to one that a crash cut short.
    this.#append(this.#spendFile, `\n${usd.toFixed(9)}`);
  }

  /** The patch is in place before the result that names it. */
  async store(task: Task, { result, patch }: Finished, settingHashes: Stored["settingHashes"]): Promise<void> {
    const { id } = task;
    // The label `task` only repeats the id, and the task's own labels keep their types.
    const labels = Object.entries({ ...result.meta, ...task.meta }).filter(
      ([key, value]) => key !== "task" || value !== id,
    );
    const meta = labels.length > 0 ? Object.fromEntries(labels) : undefined;
    const replaces = this.#stored.has(id);
    const path = this.patchFile(task);
    if (patch) await writeFile("/", path, patch);
    const stamp = { taskHash: fingerprint(task), settingHashes, finishedAt: new Date().toISOString() };
    const line = { id, ...result, patch: patch && path, meta, ...stamp };
    this.#append(this.resultsFile, `${inertJson(line)}\n`);
    if (!patch) rmSync(path, { force: true });
    this.#stored.set(id, summaryOf(line));
    this.#outdated.delete(id);
    this.#stale ||= replaces;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    using _lock = this.#lock;
    if (this.#stale && !this.#failure) await this.#load();
  }

  /** After one failed write nothing more is appended, since it would be glued to the fragment. */
  #append(file: string, text: string): void {
    if (this.#failure) throw this.#failure;
    try {
      appendFileSync(file, text);
    } catch (error) {
      throw (this.#failure = new PhiError("output", `Cannot write ${file}: ${fileProblem(error)}.`, { cause: error }));
    }
  }

  /** Reads the results, and leaves the file with one whole line for each id. */
  async #load(): Promise<void> {
    if (!existsSync(this.resultsFile)) return;
    const bytes = readUserFile(this.resultsFile, MAX_LOG_BYTES);
    const lines = new Map<string, Uint8Array>();
    for (let start = 0, number = 1; start < bytes.length; number++) {
      const line = bytes.subarray(start, bytes.indexOf(NEWLINE, start) + 1 || bytes.length);
      start += line.length;
      const [text, ended] = [decodeText(line), line.at(-1) === NEWLINE];
      const value = parseObject(text);
      // A kill leaves a last line unfinished, and a power cut may leave NULs.
      const damaged = line.includes(0) || (!ended && '{"id":'.startsWith(text.slice(0, 6)));
      if (!value && (damaged || !text.trim())) continue;
      if (typeof value?.id !== "string" || typeof value.taskHash !== "string" || typeof value.exitCode !== "number") {
        throw new UsageError(
          `${this.resultsFile}:${number} is no result of phi batch. Remove it, or use another --out.`,
        );
      }
      lines.delete(value.id);
      lines.set(value.id, ended ? line : Buffer.concat([line, Buffer.of(NEWLINE)]));
      this.#stored.set(value.id, summaryOf(value as unknown as StoredLine));
    }
    const tidy = Buffer.concat([...lines.values()]);
    if (this.#lock && !tidy.equals(bytes)) await writeFile("/", this.resultsFile, tidy);
  }
}

function claim(dir: string): Disposable {
  const lock = onUserPath(`write to ${dir}`, () => {
    if (!existsSync(dir)) mkdirSync(dir, { recursive: true });
    // Inside a repository, the folder would otherwise be copied into every later task's worktree.
    if (readdirSync(dir).length === 0) writeFileSync(join(dir, ".gitignore"), "*\n");
    return tryLock(join(dir, ".lock"));
  });
  if (lock) return lock;
  throw new UsageError(`Another phi batch is using ${dir}. Wait for it, or use another --out.`);
}
