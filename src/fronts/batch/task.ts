import { isAbsolute } from "node:path";
import * as z from "zod";
import { SETTINGS } from "../../features/index.ts";
import { checkAnswerSchema } from "../../features/schema/answer-schema.ts";
import { parseRule } from "../../safety/permissions/rule-syntax.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import { text } from "../../settings/schemas.ts";
import { checkValue } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { MAX_NESTING, nestsWithin } from "../../util/nesting.ts";
import { oneLine } from "../../util/text.ts";
import { isObject, type JsonObject, type JsonSchema, sortedJson } from "../../util/types.ts";
import { describeIssues, didYouMean } from "../../util/validation.ts";

export const MAX_TASK_BYTES = 4 * 1024 * 1024;
/** With its escapes and `.patch`, an id has to fit in a file name. */
const MAX_ID_BYTES = 240;

/** The settings that a task may give, under their config keys. */
export const TASK_SETTINGS = (Object.keys(SETTINGS) as (keyof SettingsLayer)[]).filter((key) => SETTINGS[key].task);

export type TaskSettings = SettingsLayer;

export interface Task {
  id: string;
  prompt: string;
  /** From the repository's root if there is a `repo`, else from the directory of whoever runs the task. */
  cwd?: string;
  /** A path or URL. */
  repo?: string;
  ref?: string;
  schema?: JsonSchema;
  meta?: Record<string, string | number | boolean | null>;
  settings: TaskSettings;
}

/** One task as it is written, not yet checked. */
export interface TaskEntry {
  /** Of its line or row. */
  number: number;
  read(): unknown;
}

/** A file name that no other id gives. */
export function fileNameOf(id: string): string {
  return id.replace(/[%/\\]|^\./g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
}

export function fitsFileName(id: string): boolean {
  return Buffer.byteLength(fileNameOf(id)) <= MAX_ID_BYTES;
}

/** As git tells them apart: `scheme://…` or `host:path`. */
export function isRemote(repo: string): boolean {
  return /^[^/]+:/.test(repo);
}

function staysInside(path: string): boolean {
  return !isAbsolute(path) && !path.split(/[/\\]/).includes("..");
}

const ownFields = z.object({
  id: z
    .union([z.string().trim().min(1, "it is empty"), z.int().transform(String)], "expected some text or a whole number")
    .refine((id) => staysInside(id) && !/\p{Cc}/u.test(id), 'it may not start with "/" or hold ".." or a control code')
    .refine(fitsFileName, `it is longer than ${MAX_ID_BYTES} bytes`),
  prompt: z.string("expected some text").regex(/\S/, "it is empty"),
  cwd: text().optional(),
  repo: text()
    .refine((repo) => !/^(?:https?:\/\/[^/]*|\w+:\/\/[^/]*:[^/]*)@/i.test(repo), {
      error: "the URL holds a login. Leave that to a git credential helper",
    })
    .optional(),
  ref: text()
    .refine((ref) => /^[^-+][^\s:*]*$/.test(ref), "expected a branch, tag or commit")
    .optional(),
  meta: z
    .record(
      z.string().regex(/^[^\s=][^=]*$/),
      z.union([z.string(), z.number(), z.boolean(), z.null()], "expected text, a number, true or false"),
      'expected labels, such as {"team": "web"}',
    )
    .optional(),
});

export const FIELDS = [...Object.keys(ownFields.shape), "schema", "task", ...TASK_SETTINGS];

/** Checks a task as it is written, with its schema inline. A null field counts as absent. */
export function parseTask(value: unknown): Task {
  if (!isObject(value)) throw new UsageError('Expected a task, such as {"id": "a", "prompt": "…"}.');
  if (!nestsWithin(value, MAX_NESTING)) throw new UsageError(`The task is nested more than ${MAX_NESTING} deep.`);
  const given = Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
  const unknown = Object.keys(given).find((key) => !FIELDS.includes(key));
  if (unknown !== undefined) throw unknownField(oneLine(unknown, 60));

  const own = ownFields.safeParse(given);
  if (!own.success) throw new UsageError(`${describeIssues(own.error)}.`);
  const { cwd, repo } = own.data;
  if (repo && cwd && !staysInside(cwd)) throw new UsageError("cwd: with repo, expected a folder of that repository.");

  const keys = TASK_SETTINGS.filter((key) => key in given);
  const settings: TaskSettings = Object.fromEntries(
    keys.map((key) => [key, checkValue(SETTINGS[key], given[key], key)]),
  );
  settings.deny?.forEach(parseRule);
  const schema = "schema" in given ? checkAnswerSchema(given.schema, "schema") : undefined;
  return { ...own.data, schema, settings };
}

export function unknownField(name: string, advice: string = " Data of your own goes in meta."): UsageError {
  if (Object.hasOwn(SETTINGS, name)) return new UsageError(`${name} is for the whole batch, not for one task.`);
  return new UsageError(`Unknown field ${name}.${didYouMean(name, FIELDS) || advice}`);
}

/** What `parseTask` turns back into the same task. */
export function writtenTask({ settings, ...own }: Task): JsonObject {
  return { ...own, ...settings, timeout: settings.timeout && `${settings.timeout}ms` };
}

/** Changes when a task is edited, but not when its fields are only spaced or ordered differently. */
export function fingerprint(value: unknown): string {
  return Bun.SHA256.hash(sortedJson(value), "hex").slice(0, 16);
}
