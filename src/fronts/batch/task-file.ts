import { resolve } from "node:path";
import { readAnswerSchema } from "../../features/schema/answer-schema.ts";
import { decodesExactly } from "../../util/encoding.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { userText } from "../../util/files.ts";
import { formatBytes } from "../../util/text.ts";
import { type Awaitable, isObject, type JsonSchema } from "../../util/types.ts";
import type { NamedTaskReader } from "./named-tasks.ts";
import { csvEntries, csvLayout } from "./task-csv.ts";
import { MAX_TASK_BYTES, parseTask, type Task, type TaskEntry } from "./task.ts";

export const MAX_FILE_BYTES = 256 * 1024 * 1024;
const MAX_RUNS = 1_000_000;
const MAX_PROBLEMS = 10;

export interface TaskFile {
  /** For messages. */
  name: string;
  bytes: Uint8Array;
  /** What a schema's path is relative to. */
  cwd: string;
  /** How often each task is to run. */
  runsEach: number;
  readNamed: NamedTaskReader;
  /** Throws for a task that is well formed but cannot be run. */
  check(task: Task): Awaitable<void>;
}

/** All the tasks of a JSON Lines or CSV file, or a `UsageError` that lists the bad lines. */
export async function readTasks(file: TaskFile): Promise<Task[]> {
  const schemas = new Map<string, Promise<JsonSchema>>();
  const schemaIn = (path: string): Promise<JsonSchema> =>
    schemas.getOrInsertComputed(resolve(file.cwd, path), readAnswerSchema);
  const lineOfId = new Map<string, number>();
  const tasks: Task[] = [];

  const parse = (value: unknown): Awaitable<Task> =>
    isObject(value) && value.task != null ? file.readNamed(value) : parseTask(value);

  async function taskOf(value: unknown, number: number): Promise<Task> {
    const task =
      isObject(value) && typeof value.schema === "string"
        ? { ...(await parse({ ...value, schema: null })), schema: await schemaIn(value.schema) }
        : await parse(value);
    // Patches are named by id, and many file systems tell neither case nor the forms of an accent apart.
    const first = lineOfId.getOrInsert(task.id.normalize().toLowerCase(), number);
    if (first !== number) throw new UsageError(`The id ${task.id} is taken by line ${first}.`);
    await file.check(task);
    return task;
  }

  const problems: string[] = [];
  for (const entry of entriesOf(file)) {
    try {
      tasks.push(await taskOf(entry.read(), entry.number));
    } catch (error) {
      if (problems.push(`${file.name}:${entry.number}: ${messageOf(error)}`) === MAX_PROBLEMS) break;
    }
  }
  if (problems.length > 0) throw new UsageError(problems.join("\n"));
  if (tasks.length > 0) return tasks;
  throw new UsageError(`${file.name} has no tasks. Give one a line, such as {"id": "a", "prompt": "…"}.`);
}

function entriesOf(file: TaskFile): Iterable<TaskEntry> {
  const { name, bytes } = file;
  const text = userText(bytes, name);
  // Excel's plain "CSV" is in the system's code page, and its accents would reach the model as other characters.
  if (!decodesExactly(bytes)) {
    throw new UsageError(`${name} is not UTF-8 text. Save it as UTF-8, in Excel as "CSV UTF-8".`);
  }
  const layout = csvLayout(text);
  if (layout) {
    // A cell in quotes may span lines, and a row of nothing but delimiters is no task.
    refuseTooMany(
      text
        .replace(/"[^"]*"/g, "x")
        .matchAll(/[^\s,;][^\r\n]*/g)
        .drop(layout.headerLine),
      file,
    );
    return csvEntries(text, layout, name);
  }
  if (text.trim() && !/^[^\S\n]*[[{]/m.test(text)) {
    throw new UsageError(
      `${name} is neither JSON Lines nor CSV with a header row that names the columns id and prompt.`,
    );
  }
  refuseTooMany(text.matchAll(/\S[^\n]*/g), file);
  return jsonEntries(text);
}

/** Counting takes a moment, where checking a million tasks takes half a minute. */
function refuseTooMany(lines: IteratorObject<unknown, undefined>, { name, runsEach }: TaskFile): void {
  const most = Math.floor(MAX_RUNS / runsEach);
  if (lines.drop(most).next().done) return;
  const each = runsEach > 1 ? `, which at ${runsEach} runs each is the limit` : "";
  throw new UsageError(`${name} has more than ${most} tasks${each}. Split it.`);
}

function* jsonEntries(text: string): Generator<TaskEntry> {
  let number = 0;
  for (const [written] of text.matchAll(/[^\n]*\n?/g)) {
    number++;
    // Trimming also drops a CR, and the BOM of a file that was appended to another.
    const line = written.trim();
    if (line) yield { number, read: () => parseLine(line) };
    // In a file that is one JSON value, every further line would be wrong too.
    if (/^[[{]$/.test(line)) return;
  }
}

function parseLine(line: string): unknown {
  if (Buffer.byteLength(line) > MAX_TASK_BYTES) {
    throw new UsageError(`The line is longer than ${formatBytes(MAX_TASK_BYTES)}.`);
  }
  if (line.startsWith("[") || line === "{") {
    throw new UsageError("Expected JSON Lines: one whole task on each line. jq -c writes that.");
  }
  return JSON.parse(line);
}
