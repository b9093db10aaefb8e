import type { CommandUi, Conversation, ConversationPlugin } from "../../job/conversation.ts";
import { MODEL_BACKEND } from "./discovery.ts";
import { configuredExtensions, jobPlugin } from "./job-plugin.ts";

/** Extensions that run for as long as the conversation does, through all its sessions. */
export async function conversationPlugin(conversation: Conversation): Promise<ConversationPlugin> {
  const { settings, environment, resources } = conversation;
  const mask = (text: string): string => conversation.mask(text);
  const manager = resources.use(configuredExtensions({ settings, environment, cwd: settings.cwd, mask }));
  await manager.reload();

  const reload = (ui: CommandUi, only: string): Promise<void> =>
    ui.whileBusy("Reloading", async () => {
      await manager.reload(only || undefined);
      const names = manager.extensions.flatMap(({ name, state }) => (state === "running" ? [name] : []));
      ui.notice("info", names.length > 0 ? `Extensions running: ${names.join(", ")}` : "No extension is running.");
    });

  async function chooseAndReload(ui: CommandUi): Promise<void> {
    const each = manager.extensions.map(({ name, state, problem }) => ({
      value: name,
      label: `Reload ${name}`,
      description: problem ? `${state}: ${problem}` : state,
    }));
    const only = await ui.choose("Extensions", [
      { value: "", label: "Reload all", description: "Finds new ones too" },
      ...each,
    ]);
    if (only !== undefined) await reload(ui, only);
  }

  return {
    open: (job) => jobPlugin(job, manager),
    commands: [
      { name: "extensions", description: "List the extensions", run: chooseAndReload },
      { name: "reload", description: "Start the extensions afresh", run: reload },
    ],
    userCommands: () =>
      manager.commands.map(({ name, description, needsArgs, extension }) => ({
        name,
        needsArgs,
        description: `${description} (${extension})`,
        run: (ui, args) => ui.whileBusy(`Running /${name}`, (signal) => manager.runCommand(name, args, signal)),
      })),
    models: () => manager.running.flatMap(({ models }) => models.map(({ name }) => `${MODEL_BACKEND}/${name}`)),
    vetoSwitch: (reason, sessionId) => manager.vetoSwitch(reason, sessionId),
    onSwitch: (reason, sessionId) => manager.switchSession(reason, sessionId),
  };
}
