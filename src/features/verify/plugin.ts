import type { Hooks } from "../../core/hooks.ts";
import type { JobContext, JobPlugin } from "../../job/feature.ts";
import { UsageError } from "../../util/errors.ts";
import { listPaths } from "../../util/paths.ts";
import { lastLines } from "../../util/text.ts";
import { ANSWER_VARIABLE, type CheckOutcome } from "./check.ts";
import { Protection } from "./protection.ts";
import { Verification } from "./verification.ts";

const MAX_FIRST_LINES = 60;
const MAX_FIRST_CHARACTERS = 6000;

/** By the job that ran it, so that the tries which start from that job need not. */
const firstChecks = new WeakMap<JobContext, CheckOutcome | undefined>();

function protectionTerms(patterns: readonly string[]): string {
  const { kept = [], lifted } = Object.groupBy(patterns, (pattern) => (pattern.startsWith("!") ? "lifted" : "kept"));
  const except = lifted ? `, except for ${lifted.map((pattern) => pattern.slice(1)).join(", ")}` : "";
  return `Leave ${[kept.join(", "), "the test runner's settings"].filter(Boolean).join(" and ")} as they are${except}.`;
}

function termsOf({ settings, safety }: JobContext, first: CheckOutcome | undefined): string[] {
  const { verify, protect, expectChanges } = settings;
  const output = first && lastLines(first.output, MAX_FIRST_LINES).slice(-MAX_FIRST_CHARACTERS);
  const lines = [
    verify && `The job is done only if \`${verify}\` passes. It is run for you when you stop.`,
    first?.passed && "It passes now, and must go on passing.",
    first &&
      !first.passed &&
      [`It now fails with exit ${first.exitCode}:\n<output>\n${output}\n</output>`, ...first.remarks].join("\n"),
    protect.length > 0 && protectionTerms(protect),
    expectChanges && "The job must change files.",
  ];
  return lines.flatMap((line) => (line ? safety.mask(line) : []));
}

/** Models remove `node_modules` to install afresh. With no network, no check could pass after that. */
async function spareInstalledPackages(job: JobContext, command: string): Promise<{ block: string } | undefined> {
  const { verify, finalCheck, network, allow, allowHosts, allowPorts } = job.settings;
  const mayFetch = network || job.safety.mode === "full" || allow.length + allowHosts.length + allowPorts.length > 0;
  if (!(verify || finalCheck) || mayFetch || job.environment.person) return undefined;
  const tracker = await job.copy.work?.tracker();
  const lost = tracker?.removalsOf(command).packageFolders() ?? [];
  if (lost.length === 0) return undefined;
  return {
    block: `Not run: it would remove ${listPaths(lost)}, and with no network those packages cannot be installed again.`,
  };
}

export async function verifyPlugin(job: JobContext): Promise<JobPlugin> {
  const {
    settings,
    safety,
    environment,
    signal,
    copy: { work },
  } = job;
  const { verify, finalCheck, protect, cwd } = settings;
  // With a person there, the check is not run first.
  const ifFailing = settings.ifFailing && !environment.person;
  if (ifFailing && !verify) {
    throw new UsageError('A job with --if-failing, such as /fix, needs a check. Give one, as in --verify "npm test".');
  }
  const isFirst = verify && !settings.noVerifyFirst && !verify.includes(ANSWER_VARIABLE) && !environment.person;
  if (ifFailing && !isFirst) {
    throw new UsageError(
      `--if-failing needs a --verify command that runs first, and so one without ${ANSWER_VARIABLE} or --no-verify-first.`,
    );
  }
  if ((verify || finalCheck) && !environment.person) {
    safety.assertShellUsable();
    safety.warmUp();
  }
  const protection =
    protect.length > 0
      ? new Protection(protect, { cwd, prefix: work?.prefix ?? "" }, `${verify} ${finalCheck}`)
      : undefined;
  if (work && protection) work.keeps = (path) => protection.watches(path);
  const verification = new Verification(job, protection);
  let isDone = false;

  // Only spares the model a wasted attempt: what counts is the comparison before the command runs.
  const gateTool: Hooks["gateTool"] = async ({ tool, input }) => {
    const access = tool.access?.(input);
    if (access?.kind === "command") return spareInstalledPackages(job, access.command);
    const path = access?.kind === "write" && protection && (await work?.tracker())?.inTree(access.path);
    if (path && protection.covers(path)) {
      return { block: `${access.path} is protected. Make the change in another file.` };
    }
  };
  return {
    agent: { hooks: [{ gateTool }, verification.hooks] },
    async ready() {
      const tracker = await work?.tracker(signal);
      if (tracker) await protection?.start(tracker);
      if (isFirst) await verification.checkFirst(verify, job.role && firstChecks.get(job.role.base));
      firstChecks.set(job, verification.first);
      isDone = ifFailing && (await verification.acceptAsItIs());
      if (isDone) {
        environment.notice({ level: "info", message: "The check passes already, so there is nothing to do." });
      }
    },
    isDone: () => isDone,
    terms: () => termsOf(job, verification.first),
    provesWork: verify ? () => verification.provesWork : undefined,
    finish: () => ({ verify: verification.report }),
  };
}
