import { isUtf8 } from "node:buffer";
import { join, relative, resolve } from "node:path";
import { edit } from "../../../tools/edit.ts";
import { read } from "../../../tools/read.ts";
import { write } from "../../../tools/write.ts";
import type { Tool, ToolContext } from "../../core/tool.ts";
import type { Workspace } from "../../core/workspace.ts";
import { type FileChange, MAX_COMPARED_BYTES } from "../../job/proposed-change.ts";
import { BOM } from "../../util/encoding.ts";
import { messageOf } from "../../util/errors.ts";
import { isWithin, realPath } from "../../util/paths.ts";
import type { Editor } from "./editor.ts";

const MAX_BUFFER_BYTES = 8 * 1024 * 1024;
const FILE_TOOLS: readonly Tool[] = [read, edit, write];

/** Editors hand a file over without its BOM, and often with other line ends. */
function plain(text: string): string {
  return text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
}

function savedLike(saved: string, text: string): string {
  const lines = /^[^\n]*\r\n/.test(saved) ? plain(text).replaceAll("\n", "\r\n") : text.replace(/^\ufeff/, "");
  return saved.startsWith(BOM) ? BOM + lines : lines;
}

async function textIn(file: Blob | undefined, maxBytes: number): Promise<string | undefined> {
  const bytes = file && file.size <= maxBytes ? Buffer.from(await file.arrayBuffer()) : undefined;
  return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}

export interface BufferOptions {
  editor: Editor;
  /** The session's folder as the editor names it. Absent if tools work in a copy, of which the editor knows nothing. */
  folder?: string;
  onChange(toolCallId: string, change: FileChange): void;
}

/**
 * Lays the editor's unsaved changes over the files that tools read and write. Every access goes through the workspace
 * first, so the rules and the sandbox decide as they always do.
 */
export class Buffers {
  readonly #options: BufferOptions;

  constructor(options: BufferOptions) {
    this.#options = options;
  }

  /** Gives phi's own file tools the overlay. */
  wrap(tool: Tool): Tool {
    if (!FILE_TOOLS.includes(tool)) return tool;
    return { ...tool, run: (input, context) => tool.run(input, { ...context, workspace: this.#overlay(context) }) };
  }

  /** The file as it would be if the person saved it now. */
  async current(saved: Blob, path: string, cwd: string, signal: AbortSignal): Promise<Blob> {
    const known = this.#editorPath(path, cwd);
    const savedText = known && (await textIn(saved, MAX_BUFFER_BYTES));
    const text = known && savedText !== undefined ? await this.#options.editor.readBuffer(known, signal) : undefined;
    // The editor is outside the sandbox, and a command may have put a link in the file's place meanwhile.
    if (text === undefined || known !== this.#editorPath(path, cwd)) return saved;
    return plain(text) === plain(savedText ?? "") ? saved : new Blob([savedLike(savedText ?? "", text)]);
  }

  #editorPath(path: string, cwd: string): string | undefined {
    const { folder } = this.#options;
    const real = realPath(resolve(cwd, path));
    return folder && isWithin(real, cwd) ? join(folder, relative(cwd, real)) : undefined;
  }

  #overlay({ workspace, toolCallId, signal }: ToolContext): Workspace {
    const { cwd } = workspace;
    /** What this call has read, which is what it replaces. */
    const seen = new Map<string, { before?: string; unsaved: boolean }>();
    return {
      ...workspace,
      read: async (path) => {
        const saved = await workspace.read(path);
        const file = await this.current(saved, path, cwd, signal);
        seen.set(path, { before: await textIn(file, MAX_COMPARED_BYTES), unsaved: file !== saved });
        return file;
      },
      write: async (path, content) => {
        await workspace.write(path, content);
        const [old, after] = [seen.get(path), await textIn(new Blob([content]), MAX_BUFFER_BYTES)];
        if (after === undefined) return;
        const isComparable = after.length <= MAX_COMPARED_BYTES && (!old || old.before !== undefined);
        if (isComparable) this.#options.onChange(toolCallId, { path, before: old?.before, after });
        // An editor reloads a clean buffer by itself, but would keep this one, and later save it over the change.
        const known = old?.unsaved && this.#editorPath(path, cwd);
        if (!known) return;
        await this.#options.editor.writeBuffer(known, after.replace(/^\ufeff/, ""), signal).catch((error: unknown) => {
          throw new Error(`${path} is written, but the editor did not take the change: ${messageOf(error)}`);
        });
      },
    };
  }
}
