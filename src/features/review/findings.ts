import * as z from "zod";
import { type DiffLine, type FileDiff, hashOfLines, linesAt } from "../../git/diff.ts";
import { listPaths } from "../../util/paths.ts";
import type { Skipped } from "./change.ts";

/** The worst comes first. */
export const SEVERITIES = ["error", "warning", "note"] as const;
/** How often the model is asked to put its findings right. After that they are kept as well as they can be. */
const CORRECTIONS = 2;

export type Severity = (typeof SEVERITIES)[number];

/** The scales that models know from other tools. */
const SYNONYMS: Record<string, Severity> = {
  ...{ blocker: "error", critical: "error", high: "error", major: "warning", medium: "warning" },
  ...{ minor: "note", low: "note", info: "note", nit: "note", suggestion: "note" },
};

const lineSchema = z.preprocess((given) => (typeof given === "string" ? Number(given) : given), z.int().min(1));
const severitySchema = z.preprocess((given) => {
  const word = typeof given === "string" ? given.toLowerCase() : "";
  return SYNONYMS[word] ?? word;
}, z.enum(SEVERITIES));

const answerSchema = z.object({
  summary: z.string().describe("What the change does and whether it is sound, in a few sentences"),
  findings: z.array(
    z.object({
      path: z.string(),
      line: lineSchema.describe("As numbered in the diff"),
      endLine: lineSchema.nullish(),
      severity: severitySchema,
      title: z.string().trim().min(1),
      body: z.string().describe("What triggers it, what then happens, and the fix"),
      suggestion: z.string().nullish().describe("Code to replace exactly line to endLine, with its indentation"),
    }),
  ),
});

export type Answer = z.output<typeof answerSchema>;

export interface Finding {
  path: string;
  line: number;
  endLine?: number;
  severity: Severity;
  title: string;
  body: string;
  /** Replaces the lines. The empty string deletes them. */
  suggestion?: string;
}

export interface PlacedFinding extends Finding {
  /** The same in a later review for a finding on the same code, wherever that has moved and however it is worded. */
  fingerprint: string;
  /** Of the text from `line` to `endLine`. */
  linesHash: string;
}

export interface Review {
  summary: string;
  findings: PlacedFinding[];
  /** Those that the model would not put on a line of the diff. */
  outside: Finding[];
  /** Changed files that the model was not shown. */
  skipped: Skipped[];
  /** The commit that the files were compared with. */
  base: string;
}

function hunksOf(path: string, files: readonly FileDiff[]): DiffLine[][] {
  return files.filter((file) => file.path === path).flatMap(({ hunks }) => hunks);
}

/** Mends what models often get slightly wrong: a prefix on the path, a fence around the code, a final newline. */
function tidy({ endLine, suggestion, ...given }: Answer["findings"][number], files: readonly FileDiff[]): Finding {
  const paths = files.map(({ path }) => path);
  const inRoot = given.path.startsWith("/") ? paths.filter((path) => given.path.endsWith(`/${path}`)) : [];
  const readings = [given.path, given.path.replace(/^[.ab]\//, ""), ...inRoot.sort((a, b) => b.length - a.length)];
  const code = suggestion?.replaceAll("\r\n", "\n").replace(/^```\w*\n((?:(?!```)[^])*)```\s*$/, "$1");
  return {
    ...given,
    path: readings.find((path) => paths.includes(path)) ?? given.path,
    endLine: endLine && endLine !== given.line ? endLine : undefined,
    suggestion: code?.replace(/\n$/, ""),
  };
}

function placeProblem(finding: Finding, files: readonly FileDiff[]): string | undefined {
  const hunks = hunksOf(finding.path, files);
  if (linesAt(hunks, finding)) return undefined;
  const numbers = hunks.map((hunk) => hunk.flatMap(({ number }) => number ?? [])).filter(({ length }) => length > 0);
  const ranges = numbers.map((each) => `${each[0]}-${each.at(-1)}`);
  const shown =
    ranges.length > 0 ? `It must lie within one of ${listPaths(ranges, 30)}` : "The diff has no lines of that file";
  return `${locationOf(finding)} is outside the diff. ${shown}. Put it on the changed line that causes it, or drop it`;
}

function suggestionProblem(finding: Finding, files: readonly FileDiff[]): string | undefined {
  const { path, line, endLine = line, suggestion } = finding;
  const hunks = hunksOf(path, files);
  const [old, proposed] = [linesAt(hunks, finding), suggestion?.split("\n")];
  if (!old || !proposed) return undefined;
  if (old.join("\n") === suggestion) return "the suggestion changes nothing";
  if (suggestion?.includes("[masked:")) {
    return "the suggestion holds a masked secret, and would put the mask into the file";
  }
  const isNumbered = (proposed[0] ?? "").trimStart().match(/^(\d+) (?:\+|\| )/)?.[1] === String(line);
  const isDiff = proposed.some((text) => old.some((was) => text === `-${was}` && /\w/.test(was)));
  if (isDiff || isNumbered) {
    return "the suggestion has a diff's signs or line numbers. Give the new code alone";
  }
  if (/^\S/.test(proposed[0] ?? "") && /^\s+\S/.test(old[0] ?? "") && !old.some((text) => /^\S/.test(text))) {
    return "the suggestion lacks the indentation of the line that it replaces";
  }
  const doubles = (neighbour: number, edge: number): boolean => {
    const [text = ""] = linesAt(hunks, { line: neighbour }) ?? [];
    return /\w/.test(text) && proposed.at(edge) === text && !old.includes(text);
  };
  if (!doubles(line - 1, 0) && !doubles(endLine + 1, -1)) return undefined;
  return `the suggestion repeats a line next to ${locationOf(finding)}, which would then be there twice`;
}

export function locationOf({ path, line, endLine }: Finding): string {
  return `${path}:${line}${endLine ? `-${endLine}` : ""}`;
}

/** The form of one run's answer. Its refusals go back to the model. */
export function checkedAnswer(files: readonly FileDiff[]): z.ZodType<Answer> {
  let corrections = 0;
  return answerSchema.superRefine(({ findings }, context) => {
    if (corrections++ >= CORRECTIONS) return;
    for (const [index, given] of findings.entries()) {
      const finding = tidy(given, files);
      const message = placeProblem(finding, files) ?? suggestionProblem(finding, files);
      if (message) context.addIssue({ code: "custom", path: ["findings", index], message });
    }
  });
}

/** Worst first, and each once. A suggestion that would not apply is left out. */
export function placeFindings(
  given: Answer["findings"],
  files: readonly FileDiff[],
): Pick<Review, "findings" | "outside"> {
  const unique = new Map(
    given.map((each) => tidy(each, files)).map((each) => [`${locationOf(each)} ${each.title}`, each]),
  );
  const inOrder = [...unique.values()].sort((a, b) => a.path.localeCompare(b.path, "en") || a.line - b.line);
  const findings: PlacedFinding[] = [];
  const outside: Finding[] = [];
  const seen = new Map<string, number>();
  for (const finding of inOrder) {
    const lines = linesAt(hunksOf(finding.path, files), finding);
    if (!lines) {
      outside.push({ ...finding, suggestion: undefined });
      continue;
    }
    const code = `${finding.path}\n${lines[0]?.trim()}`;
    seen.set(code, (seen.get(code) ?? 0) + 1);
    const suggestion = suggestionProblem(finding, files) ? undefined : finding.suggestion;
    const fingerprint = hashOfLines([code, String(seen.get(code))]);
    findings.push({ ...finding, suggestion, fingerprint, linesHash: hashOfLines(lines) });
  }
  return { findings: findings.sort((a, b) => rankOf(a.severity) - rankOf(b.severity)), outside };
}

export function rankOf(severity: Severity): number {
  return SEVERITIES.indexOf(severity);
}
