import { visibleWidth } from "@earendil-works/pi-tui";
import { viewOf } from "../../context/view.ts";
import { modelName } from "../../core/provider.ts";
import { windowSize } from "../../job/conversation-choices.ts";
import type { Conversation } from "../../job/conversation.ts";
import type { Mode } from "../../safety/permissions/permission-rules.ts";
import { formatCost, formatTokens } from "../../util/text.ts";
import { label, type Lines, spread } from "./layout.ts";
import { bold, cyan, dim, red, type Style } from "./style.ts";

const SEPARATOR = dim(" · ");
const NEARLY_FULL = 0.8;
const MODE_STYLES: Record<Mode, Style> = { "read-only": cyan, workspace: dim, full: (text) => bold(red(text)) };

function contextUsed({ agent }: Conversation): string {
  const tokens = viewOf(agent.messages).size(0);
  const { contextWindow } = agent.model;
  if (!contextWindow) return dim(`${formatTokens(tokens)} tokens`);
  const text = `${formatTokens(tokens)}/${windowSize(contextWindow)} tokens`;
  return tokens < NEARLY_FULL * contextWindow ? dim(text) : red(text);
}

/** Model and mode, context and cost, on two lines if one is too narrow; then what extensions have to say. */
export function footer(conversation: Conversation, status: string, width: number): Lines {
  const { model, thinking, safety } = conversation.agent;
  const name = dim(label(modelName(model)) + (thinking ? ` (${thinking})` : ""));
  const mode = MODE_STYLES[safety.mode](safety.mode);
  const spent =
    contextUsed(conversation) +
    SEPARATOR +
    dim(conversation.cost === null ? "cost unknown" : formatCost(conversation.cost));
  const left = `  ${name}${SEPARATOR}${mode}`;
  const fits = visibleWidth(left + spent) + 4 <= width;
  return [
    ...(fits ? [spread(left, spent, width - 2)] : [`  ${name}`, `  ${mode}${SEPARATOR}${spent}`]),
    ...(status ? [`  ${dim(label(status))}`] : []),
  ];
}
