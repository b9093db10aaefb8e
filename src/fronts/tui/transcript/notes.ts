import type { Notice, PlanStep } from "../../../core/events.ts";
import type { InputBlock, UserMessage } from "../../../core/messages.ts";
import { clip, plural } from "../../../util/text.ts";
import { clean, label, wrap } from "../layout.ts";
import { bold, cyan, dim, green, plain, red, type Style, yellow } from "../style.ts";
import { type Block, Fixed } from "./block.ts";

const MAX_PROMPT_LINES = 20;
const MAX_PROMPT_LENGTH = 2000;

const NOTICE_LOOKS: Record<Notice["level"], [mark: string, Style]> = {
  info: [dim("· "), dim],
  warning: [bold(yellow("! ")), plain],
  error: [red("✗ "), red],
};

const STEP_LOOKS: Record<PlanStep["status"], [mark: string, Style]> = {
  pending: [dim("○"), plain],
  in_progress: [cyan("▸"), bold],
  completed: [green("✓"), dim],
};

export function noticeBlock({ level, message }: Notice): Block {
  const [first, style] = NOTICE_LOOKS[level];
  return new Fixed((width) => wrap(style(clean(message)), width, { first }));
}

/** Text that has been laid out already, such as a table. */
export function plainBlock(text: string): Block {
  return new Fixed((width) => text.split("\n").flatMap((line) => wrap(line, width, { first: "  " })));
}

export function planBlock(objective: string, plan: readonly PlanStep[]): Block {
  const done = plan.filter(({ status }) => status === "completed").length;
  return new Fixed((width) => [
    ...wrap(`${bold("Plan")} ${label(objective)} ${dim(`${done}/${plan.length}`)}`, width, { first: cyan("≡ ") }),
    ...plan.flatMap(({ status, step }) => {
      const [mark, style] = STEP_LOOKS[status];
      return wrap(style(label(step)), width, { first: `  ${mark} ` });
    }),
  ]);
}

/** What the person wrote, without attachments and the notes that extensions add for the model. */
export function typedText({ content }: UserMessage): string {
  const texts = content.flatMap((block) => (block.type === "text" && !attachmentName(block) ? [block.text] : []));
  return texts.join("\n").split("\n\n<ext_context>\n", 1)[0] ?? "";
}

function attachmentName(block: InputBlock): string | undefined {
  return block.type === "image" ? "an image" : /^<input name="(.*)">\n/.exec(block.text)?.[1];
}

export function promptBlock(message: UserMessage): Block {
  const text = typedText(message);
  const shown = clip(text, MAX_PROMPT_LENGTH).split("\n", MAX_PROMPT_LINES).join("\n");
  const notes = [
    ...(shown === text ? [] : [`… and ${plural(text.length - shown.length, "more character")}`]),
    ...message.content.flatMap((block) => attachmentName(block) ?? []).map((name) => `with ${label(name)}`),
  ];
  const bar = cyan("┃ ");
  return new Fixed((width) =>
    [bold(clean(shown)), ...notes.map(dim)].flatMap((part) => wrap(part, width, { first: bar, hanging: bar })),
  );
}
