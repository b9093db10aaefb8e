import { modelName, THINKING_LEVELS } from "../../../core/provider.ts";
import { MODE_DESCRIPTIONS, modelChoices } from "../../../job/conversation-choices.ts";
import { MODES } from "../../../safety/permissions/permission-rules.ts";
import { UsageError } from "../../../util/errors.ts";
import type { Choice } from "../dialog.ts";
import type { AppCommand, CommandContext } from "./command.ts";

/** The value that `args` names, or else the one that the person picks. */
async function oneOf<Value extends string>(
  { screen }: CommandContext,
  args: string,
  menu: { title: string; values: readonly Value[]; initial: Value; descriptions?: Record<Value, string> },
): Promise<Value | undefined> {
  const { values, descriptions } = menu;
  const choices = values.map((value) => ({ value, label: value, description: descriptions?.[value] }));
  if (!args) return screen.ask({ ...menu, choices });
  const named = values.find((value) => value === args.toLowerCase());
  if (!named) throw new UsageError(`${menu.title} is one of ${values.join(", ")}.`);
  return named;
}

async function pickModel({ conversation, screen }: CommandContext): Promise<string | undefined> {
  const typed = (text: string): Choice<string> | undefined =>
    /^[^\s/]+\/\S+$/.test(text) ? { value: text, label: text, description: "Not listed" } : undefined;
  const choices = (await modelChoices(conversation)).map(({ name, description }) => ({
    value: name,
    label: name,
    description,
  }));
  return screen.ask({ title: "Model", field: "Filter, or type BACKEND/ID", choices, typed });
}

export const SETTING_COMMANDS: AppCommand[] = [
  {
    name: "model",
    description: "Choose the model",
    async run(context, args) {
      const { conversation, screen, tasks } = context;
      // With a name, nothing is awaited before the task begins, or a prompt typed ahead would go to the old model.
      const name = args || (await pickModel(context));
      if (!name) return;
      await tasks.run("Changing the model", (signal) => conversation.useModel(name, signal));
      screen.notice("info", `Model: ${modelName(conversation.agent.model)}`);
    },
  },
  {
    name: "thinking",
    description: "Choose how hard the model thinks",
    async run(context, args) {
      const { agent } = context.conversation;
      const values = agent.model.thinkingLevels ?? THINKING_LEVELS;
      if (values.length === 0) throw new UsageError(`${modelName(agent.model)} does not think. See /model.`);
      const level = await oneOf(context, args, { title: "Thinking", values, initial: agent.thinking ?? "medium" });
      if (!level) return;
      agent.thinking = level;
      context.screen.notice("info", `Thinking: ${level}, from the next prompt on`);
    },
  },
  {
    name: "mode",
    description: "Choose what tools may do",
    async run(context, args) {
      const { safety } = context.conversation.agent;
      const menu = { title: "Mode", values: MODES, initial: safety.mode, descriptions: MODE_DESCRIPTIONS };
      const mode = await oneOf(context, args, menu);
      if (!mode) return;
      safety.setMode(mode);
      context.screen.notice("info", `Mode: ${mode}. ${MODE_DESCRIPTIONS[mode]}.`);
    },
  },
];
