import type * as zod from "zod";
import { FrameReader, MAX_LARGE_PAYLOAD_BYTES } from "../protocol/frames.ts";
import { Dispatcher } from "./dispatcher.ts";
import { HostLink, redirectConsole } from "./link.ts";
import { greet } from "./registration.ts";
import type { ExtensionDefinition, ExtensionTool } from "./types.ts";

export type * from "../protocol/chat.ts";
export * as z from "./schema.ts";
export type * from "./types.ts";

/** Gives a tool's handlers the type of its input. */
export function tool<Schema extends zod.core.$ZodType>(definition: ExtensionTool<Schema>): ExtensionTool<Schema> {
  return definition;
}

/** Makes this process a phi extension. It serves on stdin and stdout, and exits when phi is done with it. */
export async function serve(definition: ExtensionDefinition): Promise<never> {
  redirectConsole();
  const link = new HostLink();
  const dispatcher = new Dispatcher(definition, link);
  const reader = new FrameReader(MAX_LARGE_PAYLOAD_BYTES);
  greet(link, definition);
  for await (const chunk of Bun.stdin.stream()) {
    for (const frame of reader.read(chunk)) dispatcher.receive(frame);
  }
  process.exit(0);
}
