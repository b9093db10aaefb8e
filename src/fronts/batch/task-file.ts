import { resolve } from "node:path";
import { readAnswerSchema } from "../../features/schema/answer-schema.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { userText } from "../../util/files.ts";
import { formatBytes } from "../../util/text.ts";
import { type Awaitable, isObject, type JsonSchema } from "../../util/types.ts";
import { parseTask, type Task } from "./task.ts";

export const MAX_FILE_BYTES = 256 * 1024 * 1024;
const MAX_LINE_BYTES = 4 * 1024 * 1024;
const MAX_TASKS = 1_000_000;
const MAX_PROBLEMS = 10;

export interface TaskFile {
  /** For messages. */
  name: string;
  bytes: Uint8Array;
  /** What a schema's path is relative to. */
  cwd: string;
  /** Throws for a task that is well formed but cannot be run. */
  check(task: Task): Awaitable<void>;
}

/** All the tasks of a JSON Lines file, or a `UsageError` that lists the bad lines. */
export async function readTasks(file: TaskFile): Promise<Task[]> {
  const schemas = new Map<string, Promise<JsonSchema>>();
  const schemaIn = (path: string): Promise<JsonSchema> =>
    schemas.getOrInsertComputed(resolve(file.cwd, path), readAnswerSchema);
  const lineOfId = new Map<string, number>();
  const tasks: Task[] = [];

  async function taskOf(line: string, number: number): Promise<Task> {
    const value = parseLine(line);
    const task =
      isObject(value) && typeof value.schema === "string"
        ? { ...parseTask({ ...value, schema: null }), schema: await schemaIn(value.schema) }
        : parseTask(value);
    // Patches are named by id, and many file systems tell neither case nor the forms of an accent apart.
    const first = lineOfId.getOrInsert(task.id.normalize().toLowerCase(), number);
    if (first !== number) throw new UsageError(`The id ${task.id} is taken by line ${first}.`);
    await file.check(task);
    return task;
  }

  const problems: string[] = [];
  let number = 0;
  for (const line of linesOf(userText(file.bytes, file.name))) {
    number++;
    if (!line) continue;
    if (tasks.length === MAX_TASKS) throw new UsageError(`${file.name} has more than ${MAX_TASKS} tasks. Split it.`);
    try {
      tasks.push(await taskOf(line, number));
    } catch (error) {
      problems.push(`${file.name}:${number}: ${messageOf(error)}`);
      // In a file that is one JSON value, every further line would be wrong too.
      if (problems.length === MAX_PROBLEMS || /^[[{]$/.test(line)) break;
    }
  }
  if (problems.length > 0) throw new UsageError(problems.join("\n"));
  if (tasks.length > 0) return tasks;
  throw new UsageError(`${file.name} has no tasks. Give one a line, such as {"id": "a", "prompt": "…"}.`);
}

/** Trimming also drops a CR, and the BOM of a file that was appended to another. */
function* linesOf(text: string): Generator<string> {
  for (const [line] of text.matchAll(/[^\n]*\n?/g)) yield line.trim();
}

function parseLine(line: string): unknown {
  if (Buffer.byteLength(line) > MAX_LINE_BYTES) {
    throw new UsageError(`The line is longer than ${formatBytes(MAX_LINE_BYTES)}.`);
  }
  if (line.startsWith("[") || line === "{") {
    throw new UsageError("Expected JSON Lines: one whole task on each line. jq -c writes that.");
  }
  return JSON.parse(line);
}
