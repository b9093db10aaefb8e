import type { Agent } from "../agent/agent.ts";
import { codingAgent } from "../agent/coding-agent.ts";
import type { Skill } from "../agent/skill-file.ts";
import { allSkills, discoverSkills } from "../agent/skills.ts";
import type { Denial } from "../core/approval.ts";
import { type Prompt, promptMessages } from "../core/messages.ts";
import { newSessionId } from "../core/session-id.ts";
import { createSafety, type Safety, type SafetyOptions } from "../safety/index.ts";
import type { Settings } from "../settings/index.ts";
import { withinPolicies } from "../settings/policy.ts";
import { anySignal } from "../util/async.ts";
import { errorInfo } from "../util/errors.ts";
import { answerPlugin, completionPlugin } from "./completion.ts";
import type { JobContext, JobEnvironment, JobPlugin, TryRole } from "./feature.ts";
import type { SessionFigures } from "./figures.ts";
import { chooseModel } from "./model.ts";
import { provenancePlugin } from "./provenance.ts";
import { type JobResult, jobResult, withLateFailure } from "./result.ts";
import { openJobSession, sessionPlugin } from "./session.ts";
import { jobTerms, projectFiles } from "./terms.ts";
import { jobTools } from "./tools.ts";
import { type CopyOrigin, openWorkingCopy } from "./working-copy.ts";

/** A configured agent, with all that was started for it. */
export interface Job extends AsyncDisposable, Pick<JobContext, "copy" | "figures"> {
  context: JobContext;
  agent: Agent;
  readonly skills: readonly Skill[];
  /** Whether a run would have nothing to do, as when `--if-failing` finds that the check passes. */
  isDone(): boolean;
  /** With no prompt it goes on from the history. */
  run(prompt: Prompt | undefined, options?: RunOptions): Promise<JobResult>;
}

interface RunOptions {
  signal?: AbortSignal;
  /** How much of `settings.timeout` is gone. */
  elapsedMs?: number;
}

export interface JobOptions {
  /** Cancels the setting up alone. */
  signal?: AbortSignal;
  origin?: CopyOrigin;
  role?: TryRole;
  /** Other jobs will work in copies of this one's copy. */
  isBase?: boolean;
}

/** Builds the agent that the settings describe. If that fails, nothing is left running. */
export async function openJob(asked: Settings, environment: JobEnvironment, options: JobOptions = {}): Promise<Job> {
  // A task may have changed the settings since they were loaded.
  const settings = withinPolicies(asked, asked.policies);
  await using resources = new AsyncDisposableStack();
  const { env, person } = environment;
  const { origin, role } = options;
  const signal = anySignal(options.signal, environment.signal);
  const attended = person !== undefined;
  const models = await chooseModel(settings, { ...environment, signal });
  const { tools, hasShell } = jobTools(settings, attended, models.agents);
  const session = resources.use(await openJobSession(settings, env, origin ? undefined : settings.cwd));

  function safetyFor(more: Partial<SafetyOptions>): Safety {
    const safety = createSafety({ ...settings, env, approve: person?.approve, ...more });
    models.maskWith(safety);
    resources.defer(() => safety.workspace.dispose());
    return safety;
  }
  const setup = { settings, environment, signal, resources, role, session };
  const sessionId = session?.id ?? newSessionId();
  const { copy, safety } = await openWorkingCopy({ ...options, ...setup, sessionId, safetyFor });
  if (!attended && hasShell) safety.assertShellUsable();

  const plugins: JobPlugin[] = [copy, { agent: session ? {} : { sessionId } }];
  let denied: Denial[] = [];
  const denials = (): Denial[] => (denied = [...denied, ...safety.takeDenials()]);
  const figures = (): SessionFigures | undefined => plugins.find((plugin) => plugin.figures)?.figures?.();
  const context: JobContext = { ...setup, copy, safety, denials, figures };
  plugins.push(answerPlugin(context), provenancePlugin(context));
  if (role) plugins.push({ finish: (result) => ({ tries: role.summaries(result) }) });
  for (const feature of environment.features) plugins.push((await feature.open?.(context)) ?? {});
  plugins.push(completionPlugin(context, plugins), session ? sessionPlugin(session) : {});

  const warn = (message: string): void => environment.notice({ level: "warning", message: safety.mask(message) });
  const skills = tools.some(({ name }) => name === "read")
    ? discoverSkills({ cwd: copy.cwd, env, dirs: settings.skills, isolated: settings.isolated, warn })
    : [];
  const { thinking, revert, maxTurns, maxCost, retries } = settings;
  const told = { terms: jobTerms(context, plugins, hasShell), projectFiles: projectFiles(context) };
  const base = codingAgent({ ...settings, tools, skills, attended, ...told }).options({
    ...{ model: models.model, safety, thinking, revert, renderer: environment.renderer },
    ...(environment.scriptedModel && { compaction: {} }),
    limits: { maxTurns, maxCost, maxTotalTokens: settings.maxTokens, maxDurationMs: settings.timeout },
    retry: { retries, idleTimeoutMs: settings.idleTimeout },
  });
  const builder = plugins.reduce((sum, plugin) => sum.options(plugin.agent ?? {}), base);
  const agent = resources.use(builder.hooks(...models.hooks, ...(environment.hooks ?? [])).build());
  for (const plugin of plugins) await plugin.ready?.(agent);
  signal.throwIfAborted();
  if (settings.allow.length + settings.deny.length > 0 && !environment.scriptedModel) {
    const { assertRulesFit } = await import("../safety/permissions/rule-fit.ts");
    assertRulesFit(settings, [...agent.tools.map(({ name }) => name), ...Object.keys(settings.agents)]);
  }

  async function runAgent(
    prompt: Prompt | undefined,
    { signal: cancelled, elapsedMs }: RunOptions,
  ): Promise<JobResult> {
    const limited = { signal: anySignal(cancelled, environment.signal), limits: { elapsedMs } };
    const running = prompt === undefined ? agent.continue(limited) : agent.prompt(prompt, limited);
    const { text, output, usage, cost, turns, ...ending } = await running.result;
    const facts = { sessionId: agent.sessionId, text, output, usage, cost, turns, denied: denials() };
    return jobResult(ending, facts, environment.signal);
  }

  const isDone = (): boolean => plugins.some((plugin) => plugin.isDone?.());
  const run: Job["run"] = async (given, limits = {}) => {
    const prompt = plugins.reduce((sum, plugin) => (plugin.prompt ? plugin.prompt(sum) : sum), given);
    denied = [];
    const started = performance.now();
    const isNeedless = isDone() || (prompt && promptMessages(prompt).length === 0);
    let result = isNeedless ? jobResult({ stopReason: "stop" }) : await runAgent(prompt, limits);
    for (const plugin of plugins) {
      try {
        result = { ...result, ...(await plugin.finish?.(result, agent)) };
        // Saving the work is a part of the job. The plugins after that only tell of it, and so need the final figure.
        if (plugin === copy) result.durationMs = (limits.elapsedMs ?? 0) + elapsedSince(started);
      } catch (error) {
        result = withLateFailure(result, safety.maskData(errorInfo(error)));
      }
    }
    return result;
  };
  const owned = resources.move();
  return {
    ...{ context, agent, copy, figures, isDone, run },
    get skills(): readonly Skill[] {
      return allSkills(skills);
    },
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}

export function elapsedSince(started: number): number {
  return Math.round(performance.now() - started);
}
