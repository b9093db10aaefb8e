import { jsonSchemaOf } from "../../../core/tool.ts";
import type { Setting } from "../../../settings/setting.ts";
import type { Flag, Outline } from "../outline.ts";

/** What can be offered for a flag's value or an argument. */
export type Offer = "files" | "folders" | "nothing" | { choices: string[] };

function offerByName(placeholder: string): Offer {
  if (/\bDIR\b/.test(placeholder)) return "folders";
  return /\b(FILE|PATH)\b/.test(placeholder) ? "files" : "nothing";
}

export function valueOffer(setting: Setting): Offer {
  const { enum: choices } = jsonSchemaOf(setting.schema());
  return Array.isArray(choices) ? { choices: choices.map(String) } : offerByName(setting.value ?? "");
}

export function argumentOffer({ command, children }: Outline): Offer {
  if (children.length > 0) return { choices: children.map(({ name }) => name) };
  return offerByName(
    Object.keys(command.args ?? {})
      .join(" ")
      .toUpperCase(),
  );
}

export function takesValue({ setting }: Flag): boolean {
  return setting.kind !== "toggle";
}

export function spellings({ name, setting: { alias } }: Flag): string[] {
  return alias ? [`--${name}`, `-${alias}`] : [`--${name}`];
}
