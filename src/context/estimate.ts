import type { InputBlock, ModelMessage, ReplyBlock } from "../core/messages.ts";
import type { Tool } from "../core/tool.ts";

const PER_MESSAGE = 4;
const PER_CALL = 8;

const messageTokens = new WeakMap<ModelMessage, number>();
const toolTokens = new WeakMap<readonly Tool[], number>();

export function estimateText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / 4);
}

function estimateBlock(block: InputBlock | ReplyBlock): number {
  switch (block.type) {
    case "text":
      return estimateText(block.text);
    case "thinking":
      return estimateText(block.thinking);
    case "toolCall":
      return PER_CALL + estimateText(block.name + JSON.stringify(block.arguments));
    case "image":
      return Math.min(Math.max(Math.ceil((block.data.length * 0.75) / 750), 85), 16_000);
  }
}

export function estimateMessage(message: ModelMessage): number {
  let tokens = PER_MESSAGE + (message.role === "toolResult" ? PER_CALL : 0);
  for (const block of message.content) tokens += estimateBlock(block);
  return tokens;
}

export function estimateMessages(messages: readonly ModelMessage[]): number {
  return messages.reduce((sum, message) => sum + messageTokens.getOrInsertComputed(message, estimateMessage), 0);
}

export function estimateTools(tools: readonly Tool[]): number {
  return toolTokens.getOrInsertComputed(tools, () => {
    const specs = tools.flatMap((tool) => (tool.hidden ? [] : [[tool.name, tool.description, tool.parameters]]));
    return estimateText(JSON.stringify(specs));
  });
}
