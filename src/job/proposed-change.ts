import type { ToolCall } from "../core/messages.ts";

export const MAX_COMPARED_BYTES = 1024 * 1024;

export interface FileChange {
  path: string;
  /** Absent for a new file. */
  before?: string;
  after: string;
}

/** What a call to `write` or `edit` would do, for whoever must approve it. If that cannot be told, the call's own texts. */
export async function proposedChange(
  { name, arguments: args }: ToolCall,
  read: (path: string) => Promise<Blob>,
): Promise<FileChange | undefined> {
  if (name !== "write" && name !== "edit") return undefined;
  const text = (value: unknown): string => (typeof value === "string" ? value : "");
  const [path, oldText, newText] = [text(args.path), text(args.old_text), text(args.new_text ?? args.content)];

  async function againstFile(): Promise<FileChange | undefined> {
    const file = await read(path);
    if (file.size > MAX_COMPARED_BYTES) return undefined;
    const before = Buffer.from(await file.arrayBuffer());
    if (before.includes(0)) return undefined;
    const { replaceText } = await import("../../tools/replace.ts");
    const edit = { path, oldText, newText, all: args.replace_all === true };
    return {
      path,
      before: before.toString(),
      after: name === "write" ? newText : replaceText(before, edit).after.toString(),
    };
  }
  return (await againstFile().catch(() => undefined)) ?? { path, before: oldText || undefined, after: newText };
}
