import { visibleWidth } from "@earendil-works/pi-tui";
import { viewOf } from "../context/view.ts";
import { modelName } from "../core/provider.ts";
import { formatCost, formatTokens } from "../core/text.ts";
import type { Mode } from "../safety/index.ts";
import type { Chat } from "./chat.ts";
import { label, type Lines, spread, windowSize } from "./layout.ts";
import { bold, cyan, dim, red, type Style } from "./style.ts";

const SEPARATOR = dim(" · ");
const NEARLY_FULL = 0.8;
const MODE_STYLES: Record<Mode, Style> = { "read-only": cyan, workspace: dim, full: (text) => bold(red(text)) };

function contextUsed({ agent }: Chat): string {
  const tokens = viewOf(agent.messages).size(0);
  const { contextWindow } = agent.model;
  if (!contextWindow) return dim(`${formatTokens(tokens)} tokens`);
  const text = `${formatTokens(tokens)}/${windowSize(contextWindow)} tokens`;
  return tokens < NEARLY_FULL * contextWindow ? dim(text) : red(text);
}

/** Model and mode, context and cost, on two lines if one is too narrow; then what extensions have to say. */
export function footer(chat: Chat, status: string, width: number): Lines {
  const { model, thinking = "off", safety } = chat.agent;
  const name = dim(label(modelName(model)) + (thinking === "off" ? "" : ` (${thinking})`));
  const mode = MODE_STYLES[safety.mode](safety.mode);
  const spent = contextUsed(chat) + SEPARATOR + dim(chat.cost === null ? "cost unknown" : formatCost(chat.cost));
  const left = `  ${name}${SEPARATOR}${mode}`;
  const fits = visibleWidth(left + spent) + 4 <= width;
  return [
    ...(fits ? [spread(left, spent, width - 2)] : [`  ${name}`, `  ${mode}${SEPARATOR}${spent}`]),
    ...(status ? [`  ${dim(label(status))}`] : []),
  ];
}
