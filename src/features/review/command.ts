import { resolve } from "node:path";
import { paragraphs } from "../../agent/system-prompt.ts";
import { command, type Command } from "../../command/command.ts";
import { deliverResult, jobRenderer } from "../../command/job-output.ts";
import type { Person } from "../../core/person.ts";
import { Checkout } from "../../git/checkout.ts";
import { failure, jobResult, type JobResult, verdictOf } from "../../job/result.ts";
import type { AllSettings, Settings, SettingsLayer } from "../../settings/index.ts";
import { choice, text } from "../../settings/schemas.ts";
import { list, option, type Setting, settingGroup, withDefaults } from "../../settings/setting.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { listPaths } from "../../util/paths.ts";
import { plural } from "../../util/text.ts";
import { findBase } from "./base.ts";
import { readChange, withoutDenied } from "./change.ts";
import { locationOf, rankOf, type Review, SEVERITIES, type Severity } from "./findings.ts";
import { FORMATS, printReview } from "./formats.ts";
import { baseInstructions } from "./instructions.ts";
import { reviewChange } from "./review.ts";

const REVIEW_FLAGS = settingGroup("Input", [], {
  base: option(text, {
    value: "REF",
    help: "The branch or commit that the change is to be merged into",
    shownDefault: "the pull request's in CI, else the remote's default branch",
  }),
  exclude: list(text, { value: "GLOB", help: "Leave these files out, such as lock files" }),
  format: option(() => choice(FORMATS), {
    value: "FORMAT",
    help: `How to print the review: ${FORMATS.join(", ")}`,
    group: "Output",
    default: "text",
  }),
  failOn: option(() => choice(SEVERITIES), {
    value: "SEVERITY",
    help: "Exit 4 for a finding this severe or worse: error, warning or note",
    group: "Done means",
  }),
});

const GROUPS = ["Model", "Limits", "Config"];
const OTHER_KEYS = ["cwd", "appendSystem", "quiet", "result", "report", "meta", "noSession", "trust", "deny"];

/** No shell, so none of the change's code runs. With `isolated`, none of its instructions or skills is loaded. */
const READ_ONLY = { mode: "read-only", tools: ["read", "ls", "grep"], isolated: true } satisfies SettingsLayer;

/** Any change can add a config file, which must not stop its review: it is left out with a warning. */
const DECLINES_TRUST: Person = { approve: () => "deny", confirm: async () => false, status() {}, submit() {} };

/** The settings that a review takes. Whatever a config says of the others, such as MCP servers or a check, is ignored. */
function jobFlags(table: AllSettings): AllSettings {
  const taken = ([key, { group }]: [string, Setting]): boolean =>
    OTHER_KEYS.includes(key) || GROUPS.some((name) => name === group);
  return Object.fromEntries(Object.entries(table).filter(taken)) as AllSettings;
}

export const reviewCommand = (table: AllSettings): Command =>
  command({
    meta: { description: "Review the changes since a base, and print findings that are checked against the diff" },
    example: "phi review\nphi review --base main --format sarif --fail-on error > review.sarif",
    args: { focus: { type: "positional", description: "What to look at most", required: false, variadic: true } },
    flags: { ...REVIEW_FLAGS, ...jobFlags(table) },
    async run({ args: { _: words }, data: { cli, flags } }) {
      const { base: ref, exclude = [], format = "text", failOn, ...given } = flags;
      const loaded = await cli.enterSettings(given, cli.environment({ person: DECLINES_TRUST }));
      const checkout = await Checkout.find({ cwd: loaded.cwd, env: cli.env, signal: cli.signal }).catch(
        (error: unknown) => {
          throw new UsageError(`A review needs a git repository. ${messageOf(error)}`, { cause: error });
        },
      );
      const environment = cli.environment({ renderer: jobRenderer(cli, loaded) });
      using base = await findBase(checkout, ref, environment);
      const change = await readChange(checkout, base, exclude);
      const instructions = loaded.isolated ? "" : await baseInstructions(change, checkout, base, cli.notice);
      const untracked = await checkout.records(["ls-files", "-z", "--others", "--exclude-standard", "--directory"]);
      if (untracked.length > 0) cli.log.info(`Left out, as git does not track them: ${listPaths(untracked)}.`);

      const ignored = Object.entries(table).filter(([key]) => !Object.hasOwn(jobFlags(table), key));
      const settings: Settings = {
        ...loaded,
        ...withDefaults(Object.fromEntries(ignored), {}),
        ...READ_ONLY,
        cwd: checkout.root,
        project: { dir: checkout.root },
        appendSystem: paragraphs(instructions, loaded.appendSystem),
      };
      const request = { change: withoutDenied(change, settings, cli.env), base: base.commit, focus: words.join(" ") };
      const result = await reviewChange(request, settings, environment);
      const review = result.output;
      for (const [reason, files] of Map.groupBy(review.skipped, (file) => file.reason)) {
        cli.log.warn(`Not reviewed (${reason}): ${listPaths(files.map(({ path }) => path))}.`);
      }
      if (review.outside.length > 0) cli.log.warn(`Outside the diff: ${listPaths(review.outside.map(locationOf))}.`);
      await cli.stderr.flush();
      if (review.summary || result.exitCode === 0) await printReview(cli, review, format, result.exitCode === 0);
      return deliverResult(cli, { result: loaded.result }, judged(result, review, failOn));
    },
    fail(error, { cli, flags }) {
      const result = flags.result && resolve(cli.cwd, flags.cwd ?? ".", flags.result);
      return deliverResult(cli, { result }, jobResult(failure(error)));
    },
  });

function judged(result: JobResult, { findings, outside }: Review, failOn: Severity | undefined): JobResult {
  const failing = [...findings, ...outside].filter(({ severity }) => failOn && rankOf(severity) <= rankOf(failOn));
  if (result.exitCode !== 0 || failing.length === 0) return result;
  const message = `The review has ${plural(failing.length, "finding")} of severity ${failOn} or worse.`;
  return { ...result, ...verdictOf({ stopReason: "verifyFailed", error: { kind: "findings", message } }) };
}
