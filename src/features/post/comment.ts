import { paragraphs } from "../../agent/system-prompt.ts";
import { commentSchema, type Forge, ownComments } from "./forge.ts";
import { codeBlock, footer, quoted, shortened, verdictLines } from "./markdown.ts";
import type { Result } from "./results.ts";

/** A pull request or issue. Comments with different keys are kept up to date apart. */
export interface Target {
  number: number;
  key: string;
}

/** Writes the one comment that has this key, or brings it up to date. Returns its URL. */
export async function keepComment(forge: Forge, target: Target, sections: string[]): Promise<string> {
  const { api, repo, pageSize } = forge;
  const marker = `<!-- phi:comment ${target.key} -->`;
  const body = shortened(paragraphs(marker, ...sections));
  const comments = `/repos/${repo}/issues/${target.number}/comments`;
  const [own] = await ownComments(forge, await api.list(`GET ${comments}?${pageSize}`, commentSchema), marker);
  if (!own) return (await api.json(`POST ${comments}`, commentSchema, { body })).html_url;
  if (own.body !== body) await api.request(`PATCH /repos/${repo}/issues/comments/${own.id}`, { body });
  return own.html_url;
}

export function answerSections(result: Result): string[] {
  const { output, text } = result;
  const answer = output === undefined ? text : codeBlock(JSON.stringify(output, undefined, 2), "json");
  return [quoted(answer), ...verdictLines(result), footer(result)];
}
