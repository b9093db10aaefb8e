import { jsonSchemaOf } from "../../../core/tool.ts";
import { didYouMean } from "../../../util/validation.ts";
import { CAPS, EVENTS, INTERCEPTS, PROTOCOL_VERSION } from "../protocol/messages.ts";
import type { HostLink } from "./link.ts";
import type { ExtensionDefinition } from "./types.ts";

/** Scripts run with no type check, and a guard under a misspelt name would never be asked. */
function codesOf(handlers: object = {}, codes: Record<string, number>, noun: string): number[] {
  return Object.keys(handlers).map((name) => {
    const code = codes[name];
    if (code) return code;
    throw new Error(`There is no ${noun} "${name}".${didYouMean(name, Object.keys(codes))}`);
  });
}

export function greet(
  link: HostLink,
  { name, version, tools, commands, on, intercept, models }: ExtensionDefinition,
): void {
  const caps =
    CAPS.largeFrames |
    CAPS.overlappingTools |
    (commands ? CAPS.commands : 0) |
    (tools ? CAPS.tools : 0) |
    (on ? CAPS.events : 0) |
    (intercept ? CAPS.intercepts : 0) |
    (models ? CAPS.models : 0);
  link.send("Hello", { name, version, caps, protocol: PROTOCOL_VERSION });
}

export function register(
  link: HostLink,
  { tools = [], commands = {}, models = {}, on, intercept }: ExtensionDefinition,
): void {
  for (const tool of tools) {
    const schemaJson = JSON.stringify(jsonSchemaOf(tool.input));
    link.send("RegisterTool", { ...tool, schemaJson, hasDetail: "detail" in tool, readable: tool.readOnly });
  }
  for (const [name, command] of Object.entries(commands)) link.send("RegisterCommand", { ...command, name });
  for (const [name, model] of Object.entries(models)) {
    link.send("RegisterModel", { ...model, name, conn: "stream" in model ? "ext" : "" });
  }
  link.send("Subscribe", {
    events: codesOf(on, EVENTS, "event"),
    intercept: codesOf(intercept, INTERCEPTS, "intercept"),
  });
  link.send("Ready", {});
}
