import type { CommandUi, Conversation, ConversationPlugin, SlashCommand } from "../../job/conversation.ts";
import { runJob } from "../../job/run-job.ts";
import { isWider } from "../../safety/permissions/permission-rules.ts";
import { settingsForModel } from "../../settings/endpoint.ts";
import type { Settings } from "../../settings/index.ts";
import { mergeLayers } from "../../settings/load.ts";
import { withinPolicies } from "../../settings/policy.ts";
import { messageOf } from "../../util/errors.ts";
import { splitArguments } from "./arguments.ts";
import { listTasks, type TaskLocation } from "./discovery.ts";
import { loadTask, readTask, type ReadyTask, skillTask } from "./task.ts";

/** Offers each task and skill as `/NAME`. */
export async function conversationPlugin(conversation: Conversation): Promise<ConversationPlugin> {
  const { environment } = conversation;

  async function taskCommand(location: TaskLocation): Promise<SlashCommand> {
    const { description } = await readTask(location, environment).catch((error: unknown) => ({
      description: messageOf(error),
    }));
    return {
      name: location.name,
      description,
      async run(ui, args) {
        const task = await loadTask(location, splitArguments(args), presentSettings(conversation), environment);
        if (Object.keys(task.settings).length === 0) environment.person.submit(task.prompt);
        else await runApart(task, location.name, conversation, ui);
      },
    };
  }

  const tasks = await Promise.all(listTasks(conversation.settings, environment.env).map(taskCommand));
  const skills = (): SlashCommand[] =>
    conversation.skills
      .filter((skill) => !tasks.some(({ name }) => name === skill.name))
      .map((skill) => ({
        name: skill.name,
        description: skill.description,
        run: (_ui, args) => environment.person.submit(skillTask(skill, splitArguments(args)).prompt),
      }));
  return { userCommands: () => [...tasks, ...skills()] };
}

/** With what the person has chosen since the start. */
function presentSettings({ settings, agent, environment }: Conversation): Settings {
  const { model, thinking = "off", safety } = agent;
  return {
    ...settingsForModel(settings, `${model.provider}/${model.id}`, environment.env),
    thinking,
    mode: safety.mode,
  };
}

/** A job's tools, limits and check are fixed when it opens, so a task that has its own gets a job of its own. */
function runApart(task: ReadyTask, name: string, conversation: Conversation, ui: CommandUi): Promise<void> {
  const { environment } = conversation;
  const present = presentSettings(conversation);
  const base = task.settings.model ? settingsForModel(present, task.settings.model, environment.env) : present;
  const merged: Settings = { ...base, ...mergeLayers(environment.table, [{ ...base }, task.settings]) };
  // The person's choice of mode counts as a flag does.
  const mode = isWider(merged.mode, present.mode) ? present.mode : merged.mode;
  const settings = withinPolicies(
    { ...merged, mode, session: undefined, continue: false, fork: false },
    present.policies,
  );
  return ui.whileBusy(`Running /${name}`, async (signal) => {
    const { result } = await runJob(settings, task.prompt, { ...environment, signal });
    if (result.output !== undefined) ui.show(JSON.stringify(result.output, undefined, 2));
    const session =
      result.sessionId && !settings.noSession ? ` It ran in a session of its own: ${result.sessionId}` : "";
    if (result.exitCode === 0) ui.notice("info", `/${name} is done.${session}`);
    else ui.notice("error", `/${name} ended with exit ${result.exitCode}. ${result.error?.message ?? ""}${session}`);
  });
}
