import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { modelName, THINKING_LEVELS } from "../../core/provider.ts";
import { MODE_DESCRIPTIONS, modelChoices } from "../../job/conversation-choices.ts";
import type { Conversation } from "../../job/conversation.ts";
import { MODES } from "../../safety/permissions/permission-rules.ts";
import { UsageError } from "../../util/errors.ts";

/** The thinking level that leaves it to the model's vendor. */
const DEFAULT = "default";

export function modesOf({ agent }: Conversation): SessionModeState {
  const availableModes = MODES.map((id) => ({ id, name: id, description: MODE_DESCRIPTIONS[id] }));
  return { currentModeId: agent.safety.mode, availableModes };
}

export async function configOptionsOf(conversation: Conversation): Promise<SessionConfigOption[]> {
  const { model, thinking = DEFAULT, safety } = conversation.agent;
  const select = (
    id: string,
    category: string,
    currentValue: string,
    choices: readonly { name: string; description?: string }[],
  ): SessionConfigOption => ({
    ...{ id, category, currentValue, type: "select", name: id.replace(/^./, (letter) => letter.toUpperCase()) },
    options: choices.map((choice) => ({ ...choice, value: choice.name })),
  });
  const levels = model.thinkingLevels ?? THINKING_LEVELS;
  return [
    select(
      "mode",
      "mode",
      safety.mode,
      MODES.map((name) => ({ name, description: MODE_DESCRIPTIONS[name] })),
    ),
    select("model", "model", modelName(model), await modelChoices(conversation)),
    ...(levels.length > 0
      ? [
          select(
            "thinking",
            "thought_level",
            thinking,
            [...new Set([DEFAULT, ...levels, thinking])].map((name) => ({ name })),
          ),
        ]
      : []),
  ];
}

function oneOf<Value extends string>(id: string, values: readonly Value[], given: string): Value {
  const value = values.find((each) => each === given);
  if (!value) throw new UsageError(`${id} is one of ${values.join(", ")}.`);
  return value;
}

/** A model need not be one of those offered. */
export async function setConfigOption(
  conversation: Conversation,
  id: string,
  value: string,
  signal: AbortSignal,
): Promise<void> {
  const { agent } = conversation;
  const option = oneOf("An option's id", ["mode", "model", "thinking"], id);
  if (option === "model") await conversation.useModel(value, signal);
  else if (option === "mode") agent.safety.setMode(oneOf(id, MODES, value));
  else agent.thinking = value === DEFAULT ? undefined : oneOf(id, agent.model.thinkingLevels ?? THINKING_LEVELS, value);
}
