import type { Message } from "../../core/messages.ts";
import { displayDetails } from "../../core/tool.ts";
import { html, type Markup } from "./html.ts";

const LINE_CLASSES: Partial<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

export interface Change {
  path: string;
  /** The hunks, without the file header. */
  lines: string[];
}

/** The diff that a tool result carries, if any. */
export function changeOf(message: Message): Change | undefined {
  const diff = message.role === "toolResult" && displayDetails(message).diff;
  if (!diff) return undefined;
  const lines = diff.trimEnd().split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const header = lines.splice(0, Math.max(firstHunk, 0));
  return { path: header.find((line) => line.startsWith("+++ "))?.slice(4) ?? "(unnamed)", lines };
}

/** One change for each file of a patch that git made. */
export function changesIn(patch: string): Change[] {
  return patch
    .split(/^diff --git /m)
    .slice(1)
    .map((part) => {
      const [names = "", ...lines] = part.trimEnd().split("\n");
      const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
      // With no hunk, the header says what happened, such as a rename.
      const summary = lines.includes("GIT binary patch")
        ? ["Binary file"]
        : lines.filter((line) => !line.startsWith("index "));
      return {
        path: /.* "?b\/(.*?)"?$/.exec(names)?.[1] ?? names,
        lines: firstHunk < 0 ? summary : lines.slice(firstHunk),
      };
    });
}

export function diffStat(changes: readonly Change[]): Markup {
  const lines = changes.flatMap((change) => change.lines);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  return html`<span class="stat"
    ><span class="good">+${count("+")}</span> <span class="bad">−${count("-")}</span></span
  >`;
}

export function diffBlock({ lines }: Change): Markup {
  const rows = lines.map((line) => html`<span class="${LINE_CLASSES[line.charAt(0)]}">${line} </span>`);
  return html`<pre class="diff">${rows}</pre>`;
}
