import { paragraphs } from "../../agent/system-prompt.ts";
import type { Cli } from "../../command/cli.ts";
import { hashOfLines } from "../../git/diff.ts";
import { asSentence } from "../../util/text.ts";
import type { JsonObject } from "../../util/types.ts";
import { VERSION } from "../../util/version.ts";
import { type Finding, locationOf, type PlacedFinding, type Review, type Severity } from "./findings.ts";

export const FORMATS = ["text", "json", "sarif", "gitlab"] as const;

const RULE = "phi-review";
const GITLAB_SEVERITIES: Record<Severity, string> = { error: "critical", warning: "major", note: "info" };

function indented(text: string, prefix: string): string {
  return text.replace(/^(?=.)/gm, prefix);
}

/** `path:line: severity:` is what editors and CI logs link to. */
function findingText(finding: Finding): string {
  const { severity, title, body, suggestion } = finding;
  const replacement = suggestion ? `Replace with:\n${indented(suggestion, "  ")}` : "Delete these lines.";
  const details = suggestion === undefined ? body : `${body}\n${replacement}`;
  return `${locationOf(finding)}: ${severity}: ${title}\n${indented(details, "  ")}`;
}

function asText({ summary, findings, outside }: Review): string {
  const strays = outside.length > 0 ? ["Outside the diff:", ...outside.map(findingText)] : [];
  return paragraphs(...findings.map(findingText), ...strays, summary);
}

function sarifResult(finding: PlacedFinding): JsonObject {
  const { path, line: startLine, endLine = startLine, severity, title, body, suggestion, fingerprint } = finding;
  const artifactLocation = { uri: path.split("/").map(encodeURIComponent).join("/") };
  // A region with no columns leaves out its last line ending, which a deletion has to take too.
  const deletedRegion = suggestion
    ? { startLine, endLine }
    : { startLine, startColumn: 1, endLine: endLine + 1, endColumn: 1 };
  const replacement = { deletedRegion, insertedContent: { text: suggestion } };
  return {
    ruleId: RULE,
    level: severity,
    message: { text: paragraphs(title, body) },
    locations: [{ physicalLocation: { artifactLocation, region: { startLine, endLine } } }],
    partialFingerprints: { "phi/v1": fingerprint },
    ...(suggestion !== undefined && {
      fixes: [{ artifactChanges: [{ artifactLocation, replacements: [replacement] }] }],
    }),
  };
}

function asSarif({ findings, outside, skipped }: Review, finished: boolean): JsonObject {
  const notes = [
    ...skipped.map(({ path, reason }) => `Not reviewed: ${path} (${reason}).`),
    ...outside.map((finding) => `Outside the diff: ${findingText(finding)}`),
  ];
  const rules = [{ id: RULE, shortDescription: { text: "A finding of a model's review" } }];
  const toolExecutionNotifications = notes.map((text) => ({ level: "warning", message: { text } }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "phi", version: VERSION, rules } },
        invocations: [{ executionSuccessful: finished, toolExecutionNotifications }],
        results: findings.map(sarifResult),
      },
    ],
  };
}

/** The format has no place for notes, and takes any line of any file. */
function asCodeQuality({ findings, outside }: Review): JsonObject[] {
  const strays = outside.map((finding) => ({
    ...finding,
    fingerprint: hashOfLines([finding.path, finding.title, String(finding.line)]),
  }));
  return [...findings, ...strays].map(({ path, line, endLine = line, severity, title, body, fingerprint }) => ({
    description: `${asSentence(title)} ${body}`,
    check_name: RULE,
    fingerprint,
    severity: GITLAB_SEVERITIES[severity],
    location: { path, lines: { begin: line, end: endLine } },
  }));
}

export function printReview(
  cli: Cli,
  review: Review,
  format: (typeof FORMATS)[number],
  finished: boolean,
): Promise<void> | undefined {
  if (format === "text") return cli.print(asText(review));
  if (format === "sarif") return cli.printJson(asSarif(review, finished));
  return cli.printJson(format === "gitlab" ? asCodeQuality(review) : review);
}
