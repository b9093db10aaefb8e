import type { Agent } from "../../agent/agent.ts";
import type { Notice } from "../../core/events.ts";
import type { Hooks } from "../../core/hooks.ts";
import {
  type Message,
  type Prompt,
  promptMessages,
  textOf,
  type UserMessage,
  userMessage,
} from "../../core/messages.ts";
import type { Person } from "../../core/person.ts";
import type { JobContext, JobEnvironment, JobPlugin } from "../../job/feature.ts";
import { findProject, type Project } from "../../settings/project.ts";
import { givenWith } from "../../settings/setting.ts";
import { untilAborted } from "../../util/async.ts";
import { PhiError, UsageError } from "../../util/errors.ts";
import { oneLine } from "../../util/text.ts";
import { extensionRoots, MODEL_BACKEND } from "./discovery.ts";
import { lostGuardError, lostGuardHooks } from "./lost-guard.ts";
import { ExtensionManager } from "./manager.ts";
import type { ExtensionSources } from "./manifest.ts";
import type { ExtensionModel } from "./models.ts";
import type { ExtensionUi } from "./ui.ts";

type Requests = Omit<ExtensionUi, "notice">;

function askingPerson(person: Person): Requests {
  const statuses = new Map<string, string>();
  return {
    status(extension: string, text: string): void {
      statuses.set(extension, text);
      person.status([...statuses.values()].filter(Boolean).join(" · "));
    },
    // Under its own name, so that an extension's question cannot pass for phi's.
    confirm: ({ extension, title, ...rest }, signal) =>
      person.confirm({ ...rest, title: title ? `${extension}: ${title}` : extension }, signal),
    submit: (prompt) => person.submit(prompt),
  };
}

/** With nobody there, questions get a no, and submitted prompts wait for the job's run to take them. */
function unattended(submitted: UserMessage[]): Requests {
  return { status(): void {}, confirm: () => false, submit: (prompt) => void submitted.push(userMessage(prompt)) };
}

/** A program that answers for the person reads no warnings. */
function isUnwatched({ person }: JobEnvironment): boolean {
  return !person || person.remote === true;
}

/** What else a prompt holds, such as piped input. */
function withoutText(prompt: Prompt, text: string): Prompt | undefined {
  const blocks = promptMessages(prompt).flatMap((message) => (message.role === "user" ? message.content : []));
  const rest = blocks.filter((block) => block.type !== "text" || block.text !== text);
  return rest.length > 0 ? userMessage(rest) : undefined;
}

interface ExtensionsSetup extends Pick<JobContext, "settings" | "environment"> {
  cwd: string;
  mask(text: string): string;
  /** Where prompts go if the environment has no person. */
  submitted?: UserMessage[];
}

/** The extensions that the settings allow. Nothing runs until the first `reload`. */
export function configuredExtensions(setup: ExtensionsSetup): ExtensionManager {
  const { settings, environment, cwd, submitted = [] } = setup;
  let firstProject: Project | undefined = settings.project;

  function notice({ level, message }: Notice): void {
    const { run } = extensions.hooks;
    if (run) run.notice(level, message);
    else environment.notice({ level, message: setup.mask(message) });
  }

  /** The project may have changed since it was trusted, so a reload asks again. */
  async function sources(): Promise<ExtensionSources> {
    const { phiDir } = firstProject ?? (await findProject(settings, environment));
    firstProject = undefined;
    return { roots: settings.isolated ? [] : extensionRoots(environment.env, phiDir), paths: settings.extensions };
  }

  const ui = { notice, ...(environment.person ? askingPerson(environment.person) : unattended(submitted)) };
  const failClosed = isUnwatched(environment);
  const extensions: ExtensionManager = new ExtensionManager({ sources, failClosed, cwd, env: environment.env, ui });
  return extensions;
}

/** Uses the `running` extensions of a conversation, or else starts the job's own, in parallel with the rest of the job. */
export function jobPlugin(job: JobContext, running?: ExtensionManager): JobPlugin {
  const { settings, environment, safety, signal, resources } = job;
  const submitted: UserMessage[] = [];
  // A job with no run cannot meet these, so it must not claim to.
  const [demand] = givenWith("judgesRun", environment.table, settings).map(({ key }) => `--${key}`);
  const mask = (text: string): string => safety.mask(text);
  const extensions =
    running ?? configuredExtensions({ settings, environment, cwd: safety.workspace.cwd, mask, submitted });

  async function modelNamed(id: string): Promise<ExtensionModel> {
    const found = (await import("./models.ts")).extensionModel(extensions, id);
    if (found.config.apiKey) safety.addSecret(found.config.apiKey);
    return found;
  }

  resources.defer(() => {
    for (const late of submitted) {
      const message = `The job ended before this prompt could run: ${oneLine(textOf(late), 80)}`;
      environment.notice({ level: "warning", message: mask(message) });
    }
  });
  const started = running ? undefined : resources.use(extensions).reload();
  // `ready` reports a failure, if the job gets that far.
  started?.catch(() => {});

  let promptCommand: string | undefined;
  const hooks: Hooks = {
    subAgents: true,
    // A fallback, or a model chosen later on, is only a name so far.
    async beforeCompletion(request) {
      const { provider, id } = request.model;
      return provider === MODEL_BACKEND ? { ...request, model: (await modelNamed(id)).config } : request;
    },
    async onStopping({ stopReason }, run) {
      if (stopReason !== "stop" || run.parentLoopId) return undefined;
      const next = await extensions.hooks.onInput(submitted.splice(0), run);
      return next.length > 0 ? { continueWith: next } : undefined;
    },
  };

  return {
    agent: { hooks: [extensions.hooks, hooks, isUnwatched(environment) ? lostGuardHooks(extensions) : {}] },
    async ready(agent: Agent): Promise<void> {
      await untilAborted(started, signal);
      if (started) extensions.switchSession("startup", agent.sessionId);
      extensions.hooks.offerTools(agent);
      if (agent.model.provider === MODEL_BACKEND) {
        const { config, thinking } = await modelNamed(agent.model.id);
        agent.model = { ...config, contextWindow: settings.contextWindow ?? config.contextWindow };
        agent.thinking ??= thinking;
      }
      const typed = settings.slashCommand?.slice(1).split(/\s/, 1)[0];
      if (extensions.commands.some(({ name }) => name === typed)) promptCommand = settings.slashCommand;
      for (const line of settings.commands.concat(promptCommand ?? [])) {
        const [, name = "", args = ""] = /^\s*\/?(\S*)\s*(.*)$/s.exec(line) ?? [];
        await extensions.runCommand(name, args, signal);
      }
    },
    prompt(whole: Prompt | undefined): Prompt | undefined {
      const given = whole && promptCommand ? withoutText(whole, promptCommand) : whole;
      const first: Message[] = submitted.splice(0);
      if (first.length > 0) return first.concat(given === undefined ? [] : promptMessages(given));
      if (given !== undefined || (settings.commands.length === 0 && !promptCommand)) return given;
      if (demand) throw new UsageError(`The command submitted no prompt, and ${demand} needs one.`);
      return [];
    },
    finish({ exitCode, turns }): void {
      const lost = isUnwatched(environment) && lostGuardError(extensions);
      if (lost) throw lost;
      if (environment.person || exitCode !== 0 || turns > 0) return;
      const message = "An extension handled the prompt, so no model was called";
      if (demand) throw new PhiError("extension", `${message} and ${demand} was not checked.`);
      environment.notice({ level: "info", message: `${message}.` });
    },
  };
}
