import type { Agent } from "../agent/agent.ts";
import { codingAgent } from "../agent/coding-agent.ts";
import type { Skill } from "../agent/skill-file.ts";
import { loadSkills } from "../agent/skills.ts";
import type { Ending } from "../core/events.ts";
import { type Prompt, promptMessages } from "../core/messages.ts";
import { timeUp } from "../loop/budget.ts";
import { playbackModel } from "../session/replay.ts";
import type { JobPart, JobSetup, Site } from "./feature.ts";
import { FEATURES } from "./features/index.ts";
import type { JobHost } from "./host.ts";
import { chooseModel, type ChosenModel } from "./model.ts";
import { failure, type JobResult, jobResult, verdictOf } from "./result.ts";
import { safetyIn } from "./safety.ts";
import type { Settings } from "./settings/index.ts";
import { jobTools } from "./tools.ts";

/** A configured agent, with all that was started for it. */
export interface Job extends AsyncDisposable {
  agent: Agent;
  skills: readonly Skill[];
  /** With no prompt it goes on from the history. `elapsedMs` is how much of `settings.timeout` is gone. */
  run(prompt: Prompt | undefined, elapsedMs?: number): Promise<JobResult>;
}

/** Builds the agent that the settings describe. If that fails, nothing is left running. */
export async function openJob(
  settings: Settings,
  host: JobHost,
  signal: AbortSignal = host.signal ?? new AbortController().signal,
): Promise<Job> {
  await using resources = new AsyncDisposableStack();
  const { person } = host;
  const chosen: ChosenModel = host.model
    ? { model: host.model, hooks: [], secrets: [] }
    : await chooseModel(settings, host, signal);
  const attended = person !== undefined;
  // The host's model follows a script, of which a sub-agent must take no steps.
  const { tools, hasShell } = jobTools(settings, {
    attended,
    modelOf: (agent) => (host.model ? playbackModel(host.model, []) : chosen.agents?.get(agent)),
  });

  const guarded = { settings, host, secrets: chosen.secrets };
  const tracked = settings.worktree || settings.setup || settings.patch || settings.verify;
  const site: Site = tracked
    ? await (await import("./site.ts")).prepareSite({ ...guarded, signal, resources })
    : { cwd: settings.cwd };
  const safety = safetyIn(site, guarded);
  chosen.onSecret = (secret) => safety.addSecret(secret);
  resources.defer(() => safety.workspace.dispose());
  if (!attended && hasShell) safety.assertShellUsable();

  const setup: JobSetup = { settings, host, site, safety, signal, resources };
  const parts: JobPart[] = [site.part ?? {}];
  for (const feature of FEATURES) parts.push((await feature(setup)) ?? {});

  const { system, appendSystem, isolated, maxTurns, maxCost, retries, thinking } = settings;
  const warn = (message: string): void => host.notice({ level: "warning", message: safety.mask(message) });
  const skills = tools.some(({ name }) => name === "read")
    ? loadSkills({ cwd: site.cwd, env: host.env, dirs: settings.skills, isolated, warn })
    : [];
  const base = codingAgent({ tools, skills, system, appendSystem, isolated, attended }).options({
    model: chosen.model,
    safety,
    thinking,
    renderer: host.renderer,
    limits: { maxTurns, maxCost, maxTotalTokens: settings.maxTokens, maxDurationMs: settings.timeout },
    retry: { retries, idleTimeoutMs: settings.idleTimeout },
  });
  const builder = parts.reduce((sum, part) => sum.options(part.agent ?? {}), base);
  const agent = resources.use(builder.hooks(...chosen.hooks, ...(host.hooks ?? [])).build());
  for (const part of parts) await part.ready?.(agent);
  signal.throwIfAborted();

  const owned = resources.move();
  return {
    agent,
    skills,
    async run(given: Prompt | undefined, elapsedMs?: number): Promise<JobResult> {
      const prompt = parts.reduce((sum, part) => (part.prompt ? part.prompt(sum) : sum), given);
      if (prompt && promptMessages(prompt).length === 0) return jobResult(verdictOf({ stopReason: "stop" }));
      const started = performance.now();
      const options = { signal: host.signal, limits: { elapsedMs } };
      const run = prompt === undefined ? agent.continue(options) : agent.prompt(prompt, options);
      const { text, output, usage, cost, turns, ...ending } = await run.result;
      const facts = { sessionId: agent.sessionId, text, output, usage, cost, turns, durationMs: elapsedSince(started) };
      return finish(jobResult(verdictOf(ending, host.signal), facts), parts, (text) => safety.mask(text));
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

/** A part that fails here fails a job that had succeeded, since something that was asked for is missing. */
async function finish(first: JobResult, parts: readonly JobPart[], mask: (text: string) => string): Promise<JobResult> {
  let result = first;
  for (const part of parts) {
    try {
      result = { ...result, ...(await part.finish?.(result)) };
    } catch (thrown) {
      const { error, ...verdict } = verdictOf(failure(thrown));
      const message = mask([result.error?.message, error?.message].filter(Boolean).join(" "));
      const kept = result.exitCode === 0 ? { ...verdict, exitCode: 1 } : {};
      result = { ...result, ...kept, error: { kind: (result.error ?? error)?.kind ?? "internal", message } };
    }
  }
  return result;
}

function elapsedSince(started: number): number {
  return Math.round(performance.now() - started);
}

/** For input that has to be waited for, which counts toward the time limit. */
export type PromptSource = (signal: AbortSignal) => Promise<Prompt | undefined>;

/** One whole job, within `settings.timeout`. It never throws: every failure is a result. */
export async function runJob(
  settings: Settings,
  prompt: Prompt | PromptSource | undefined,
  host: JobHost,
): Promise<JobResult> {
  const started = performance.now();
  const deadline = new AbortController();
  using _timer = setTimeout(() => deadline.abort(), settings.timeout);
  const signal = host.signal ? AbortSignal.any([host.signal, deadline.signal]) : deadline.signal;
  let result: JobResult | undefined;
  try {
    const given = typeof prompt === "function" ? await prompt(signal) : prompt;
    await using job = await openJob(settings, host, signal);
    result = await job.run(given, elapsedSince(started));
  } catch (error) {
    if (result) host.notice({ level: "warning", message: `Could not clean up: ${failure(error).error?.message}` });
    const interruption: Ending = host.signal?.aborted ? { stopReason: "aborted" } : timeUp(settings.timeout);
    result ??= jobResult(verdictOf(signal.aborted ? interruption : failure(error), host.signal));
  }
  return { ...result, durationMs: elapsedSince(started) };
}
