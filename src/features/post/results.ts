import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { UsageError } from "../../util/errors.ts";
import { readUserFile, readUserInput, userText } from "../../util/files.ts";
import { isWithin, realPath } from "../../util/paths.ts";
import { oneLine } from "../../util/text.ts";
import { parseObject } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";

const MAX_RESULTS_BYTES = 256 * 1024 * 1024;
const MAX_PATCH_BYTES = 100 * 1024 * 1024;

const hash = z.string().regex(/^[\da-f]{16}$/);
const line = z.int().min(1);
const findingSchema = z.object({
  path: z.string(),
  line,
  endLine: line.optional(),
  severity: z.enum(["error", "warning", "note"]),
  title: z.string(),
  body: z.string(),
  suggestion: z.string().optional(),
});

/** The `output` of `phi review`. */
export const reviewSchema = z.object({
  summary: z.string(),
  findings: z.array(findingSchema.extend({ fingerprint: hash, linesHash: hash })).max(1000),
  outside: z.array(findingSchema),
  skipped: z.array(z.object({ path: z.string(), reason: z.string() })),
});

/** What is used of a result. The job that wrote it ran a model's commands, so nothing in it is believed. */
const resultSchema = z.object({
  type: z.literal("result"),
  exitCode: z.int(),
  text: z.string(),
  cost: z.number().nullable(),
  model: z.string().optional(),
  output: z.unknown().optional(),
  error: z.object({ kind: z.string(), message: z.string() }).optional(),
  verify: z
    .object({ command: z.string(), passed: z.boolean(), before: z.string().optional(), final: z.string().optional() })
    .optional(),
  changed: z.array(z.string()).optional(),
  leftOut: z.array(z.string()).optional(),
  tries: z.array(z.unknown()).optional(),
  patch: z.string().optional(),
  commits: z.array(z.string()).optional(),
  repository: z.string().optional(),
  commit: z
    .string()
    .regex(/^[\da-f]{40,64}$/)
    .optional(),
  branch: z.string().optional(),
  // Those of a batch.
  id: z.string().optional(),
  taskHash: hash.optional(),
});

export type Result = z.output<typeof resultSchema>;
export type Review = z.output<typeof reviewSchema>;
export type Finding = z.output<typeof findingSchema>;

/** One result, or a batch's lines. Of a task that ran again, the last counts. */
export async function readResults(path: string, signal: AbortSignal): Promise<Result[]> {
  const text = userText(await readUserInput(path, signal, MAX_RESULTS_BYTES), path);
  const results = new Map<string | undefined, Result>();
  for (const [index, written] of (parseObject(text) ? [text] : text.split("\n")).entries()) {
    if (!written.trim()) continue;
    const object = parseObject(written);
    const { data, error } = resultSchema.safeParse(object);
    if (error) {
      const problem = object ? describeIssues(error) : "it is not a JSON object";
      throw new UsageError(`${path}, line ${index + 1}, is no result of --result or phi batch: ${problem}.`);
    }
    if (data.id === undefined && results.size > 0) {
      throw new UsageError(`${path} holds several results that are no batch's.`);
    }
    results.set(data.id, data);
  }
  if (results.size === 0) throw new UsageError(`${path} is empty.`);
  return [...results.values()];
}

/** The result could name any file of this machine, so its patch is looked for in the result's own folder alone. */
export function readPatch(named: string, { resultFile, given }: { resultFile: string; given?: string }): Buffer {
  const folder = realPath(dirname(resultFile));
  const candidates = [resolve(folder, named), join(folder, basename(named)), join(folder, "patches", basename(named))];
  const path = given ?? candidates.find((each) => existsSync(each) && isWithin(realPath(each), folder));
  if (!path) {
    throw new UsageError(
      `There is no ${oneLine(basename(named), 100)} in ${folder}. Put it there, or pass --patch FILE.`,
    );
  }
  return readUserFile(path, MAX_PATCH_BYTES);
}
