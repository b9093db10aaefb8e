import type { RunContext } from "../core/hooks.ts";

export interface SystemPromptParts {
  role?: string;
  /** Soft: how the agent should work. */
  guidelines?: readonly string[];
  /** Hard: what it must or must not do. */
  constraints?: readonly string[];
  /** Raw Markdown. */
  additional?: string;
}

export type SystemPromptTemplate = (parts: SystemPromptParts) => string;

export const DEFAULT_SYSTEM_PROMPT =
  "You are a capable assistant. Use your tools where they help, and answer concisely.";

/** Joins the parts that are not empty, as paragraphs. */
export function paragraphs(...parts: (string | undefined | false)[]): string {
  return parts.filter((part) => part && part.trim()).join("\n\n");
}

function headedSections({ role, guidelines = [], constraints = [], additional }: SystemPromptParts): string {
  const section = (heading: string, body?: string): string => (body?.trim() ? `# ${heading}\n${body}` : "");
  const list = (items: readonly string[]): string => items.map((item) => `- ${item}`).join("\n");
  return paragraphs(
    section("Role", role),
    section("Guidelines", list(guidelines)),
    section("Constraints", list(constraints)),
    additional,
  );
}

/** Text is taken as it is. */
export function systemPrompt(
  parts: string | SystemPromptParts,
  template: SystemPromptTemplate = headedSections,
): string {
  return typeof parts === "string" ? parts : template(parts);
}

export function workingDirectoryLine({ workspace }: RunContext): string {
  return `Working directory: ${workspace.cwd} (${process.platform})`;
}
