import { paragraphs } from "../../agent/system-prompt.ts";
import { type DiffLine, hashOfLines, type LineRange, linesAt } from "../../git/diff.ts";
import { listPaths } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import type { JsonObject } from "../../util/types.ts";
import { keepComment, type Target } from "./comment.ts";
import { type Forge, ownComments, pullSchema } from "./forge.ts";
import { codeBlock, codeSpan, footer, inline, isHarmlessCode, quoted, verdictLines } from "./markdown.ts";
import type { Finding, Result, Review } from "./results.ts";

/** After the key come the fingerprint and the hash of the lines. */
const MARKED = /^<!-- phi:finding \S+ (\w+) (\w+) -->\n/;
const GONE = "**No longer reported by the latest review.**";
const LABELS = { error: "Error", warning: "Warning", note: "Note" };

type PlacedFinding = Review["findings"][number];

/**
 * Where the finding's lines are in the pull request. They may have moved: CI often reviews a merge commit, and the author
 * may have pushed since.
 */
function locate(finding: PlacedFinding, hunks: readonly DiffLine[][]): Required<LineRange> | undefined {
  const { line, endLine = line, linesHash } = finding;
  const starts = hunks.flat().flatMap(({ number }) => number ?? []);
  return starts
    .sort((a, b) => Math.abs(a - line) - Math.abs(b - line))
    .map((start) => ({ line: start, endLine: start + endLine - line }))
    .find((range) => hashOfLines(linesAt(hunks, range) ?? []) === linesHash);
}

/** `linesHash` is of the lines that the comment sits on, which an edit cannot change. */
function inlineBody(finding: PlacedFinding, linesHash: string, forge: Forge): string {
  const { severity, title, body, suggestion, line, endLine = line } = finding;
  const sections = [`**${LABELS[severity]}:** ${inline(title)}`, quoted(body)];
  if (suggestion === undefined) return paragraphs(...sections);
  if (forge.appliesSuggestions && linesHash === finding.linesHash && isHarmlessCode(suggestion)) {
    return paragraphs(...sections, codeBlock(suggestion, "suggestion"));
  }
  const lines = endLine > line ? `lines ${line} to ${endLine}` : `line ${line}`;
  if (!suggestion) return paragraphs(...sections, `Delete ${lines}.`);
  const code = isHarmlessCode(suggestion) ? codeBlock(suggestion) : quoted(codeBlock(suggestion), 15_000);
  return paragraphs(...sections, `Replace ${lines} with:`, code);
}

function listed({ severity, path, line, title }: Finding): string {
  return `- **${LABELS[severity]}** ${codeSpan(`${path}:${line}`)} ${inline(title)}`;
}

/** Brings the inline comments up to date. Returns the findings that have no place in the pull request's diff. */
async function postFindings(
  forge: Forge,
  { number, key }: Target,
  review: Review,
  finished: boolean,
): Promise<PlacedFinding[]> {
  const prefix = `<!-- phi:finding ${key} `;
  const markedBody = (finding: PlacedFinding, linesHash: string): string =>
    paragraphs(`${prefix}${finding.fingerprint} ${linesHash} -->`, inlineBody(finding, linesHash, forge));
  const pull = `/repos/${forge.repo}/pulls/${number}`;
  const { head } = await forge.api.json(`GET ${pull}`, pullSchema);
  const files = await forge.diff(number);
  const own = await ownComments(forge, await forge.inlineComments(number), prefix);
  const earlier = new Map(own.map((comment) => [MARKED.exec(comment.body ?? "")?.[1], comment]));

  const fresh: JsonObject[] = [];
  const unplaced: PlacedFinding[] = [];
  for (const finding of review.findings) {
    const { path, fingerprint, linesHash } = finding;
    const comment = earlier.get(fingerprint);
    earlier.delete(fingerprint);
    if (comment) {
      const body = markedBody(finding, MARKED.exec(comment.body ?? "")?.[2] ?? linesHash);
      if (body !== comment.body) await forge.editInlineComment(comment.id, body);
      continue;
    }
    const range = locate(
      finding,
      files.filter((file) => file.path === path).flatMap(({ hunks }) => hunks),
    );
    if (range) fresh.push(forge.placed({ path, ...range, body: markedBody(finding, linesHash) }));
    else unplaced.push(finding);
  }
  // Gitea adds a review's comments one by one, so a request that broke off leaves some of them waiting.
  if (fresh.length > 0 || own.some(({ pending }) => pending)) {
    const body = "phi has new findings.";
    await forge.api.request(`POST ${pull}/reviews`, { event: "COMMENT", commit_id: head.sha, body, comments: fresh });
  }

  // They are kept, as people may have replied. A review that ended early has not looked for them.
  for (const { id, body } of finished ? earlier.values() : []) {
    const [marker, heading = ""] = body?.split("\n\n") ?? [];
    if (heading !== GONE) await forge.editInlineComment(id, paragraphs(marker ?? "", GONE, `~~${heading}~~`));
  }
  return unplaced;
}

/** Posts inline comments, and one comment that sums them up. Returns the URL of that. */
export async function postReview(forge: Forge, target: Target, result: Result, review: Review): Promise<string> {
  const finished = result.exitCode === 0 || result.error?.kind === "findings";
  const unplaced = await postFindings(forge, target, review, finished);
  const others = [...unplaced, ...review.outside];
  const count = review.findings.length + review.outside.length;
  const skipped = review.skipped.map(({ path, reason }) => `${codeSpan(path)} (${inline(reason)})`);
  return keepComment(forge, target, [
    `### Review: ${finished ? plural(count, "finding") : "not finished"}`,
    ...(finished ? [] : verdictLines(result)),
    skipped.length > 0 ? `**Not reviewed:** ${listPaths(skipped, 30)}` : "",
    quoted(review.summary),
    review.findings
      .filter((finding) => !unplaced.includes(finding))
      .map(listed)
      .join("\n"),
    ...(others.length > 0 ? ["**Outside the diff**"] : []),
    ...others.map((finding) => paragraphs(listed(finding), quoted(finding.body))),
    footer(result),
  ]);
}
