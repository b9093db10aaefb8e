import { basename, dirname, join, relative, resolve } from "node:path";
import { COMPACTION_KIND, REVERT_KIND } from "../context/records.ts";
import type { Hooks, PendingCall, RunContext } from "../core/hooks.ts";
import { type Message, textBlock } from "../core/messages.ts";
import type { Workspace } from "../core/workspace.ts";
import { messageOf } from "../util/errors.ts";
import { exactText } from "../util/files.ts";
import { foldersFromRepositoryRoot, phiHome, userHome } from "../util/folders.ts";
import { isWithin, namesIn } from "../util/paths.ts";
import { formatBytes } from "../util/text.ts";
import { importsIn, instructionFiles, type ProjectFiles, readRule } from "./instruction-files.ts";
import type { PromptSection } from "./options.ts";
import { paragraphs } from "./system-prompt.ts";

const MAX_FILE_BYTES = 128 * 1024;
const MAX_TOTAL_BYTES = 256 * 1024;
const MAX_IMPORT_DEPTH = 5;
/** Bounds the look for paths among a long command's words. */
const MAX_COMMAND_PATHS = 32;

/** What became of one file. One that is neither loaded nor has a `problem` was passed over by design. */
export interface InstructionFile {
  /** From the working directory, or from `~`. */
  name: string;
  /** With its heading. */
  text?: string;
  reason?: string;
  problem?: boolean;
}

/** Loads each folder's instructions once. Reading is the workspace's, so a link or import opens nothing that is closed. */
export class InstructionLoader {
  readonly #workspace: Workspace;
  readonly #files: ProjectFiles;
  readonly #seen = new Set<string>();
  #bytes = 0;

  constructor(workspace: Workspace, files?: ProjectFiles) {
    this.#workspace = workspace;
    this.#files = files ?? { list: namesIn, read: (path) => workspace.read(path) };
  }

  /** The user's own, then the project's from the repository's root down to the working directory. */
  async atStart(): Promise<InstructionFile[]> {
    const { cwd, env } = this.#workspace;
    const own = join(phiHome(env), "AGENTS.md");
    const found = this.#exists(own) ? await this.#load(own, 0) : [];
    return [...found, ...(await this.inFolders(foldersFromRepositoryRoot(cwd)))];
  }

  async inFolders(folders: readonly string[]): Promise<InstructionFile[]> {
    const found: InstructionFile[] = [];
    for (const folder of folders) {
      if (this.#seen.has(folder)) continue;
      this.#seen.add(folder);
      // Further down, `docs/agents.md` or `docs/models/gemini.md` is a page of the project's manual.
      const anyCase = isWithin(this.#workspace.cwd, folder);
      const { chosen, others } = instructionFiles(folder, this.#files, { anyCase });
      for (const path of chosen) found.push(...(await this.#load(path, 0)));
      const reason = `${this.#name(chosen[0] ?? folder)} takes its place.`;
      found.push(...others.filter((path) => !this.#seen.has(path)).map((path) => ({ name: this.#name(path), reason })));
    }
    return found;
  }

  #exists(path: string): boolean {
    return this.#files.list(dirname(path)).includes(basename(path));
  }

  #name(path: string): string {
    const { cwd, env } = this.#workspace;
    const [root = cwd] = foldersFromRepositoryRoot(cwd);
    if (isWithin(path, root)) return relative(cwd, path);
    return isWithin(path, userHome(env)) ? `~/${relative(userHome(env), path)}` : path;
  }

  async #load(path: string, depth: number): Promise<InstructionFile[]> {
    if (this.#seen.has(path)) return [];
    this.#seen.add(path);
    const name = this.#name(path);
    try {
      if (depth > MAX_IMPORT_DEPTH) throw new Error(`Imports go at most ${MAX_IMPORT_DEPTH} deep.`);
      const { body, scope, manual } = readRule(await this.#read(path));
      if (manual) return [{ name, reason: "Its front matter applies it only when it is asked for." }];
      if (!body) return [{ name, reason: "It is empty." }];
      const text = `# Project instructions (${name}${scope ? `, for ${scope}` : ""})\n${body}`;
      const found: InstructionFile[] = [{ name, text }];
      for (const imported of this.#imports(body, path)) found.push(...(await this.#load(imported, depth + 1)));
      return found;
    } catch (error) {
      return [{ name, reason: messageOf(error), problem: true }];
    }
  }

  async #read(path: string): Promise<string> {
    const file = await this.#files.read(path);
    if (file.size > MAX_FILE_BYTES) throw new Error(`It is larger than ${formatBytes(MAX_FILE_BYTES)}.`);
    if (this.#bytes + file.size > MAX_TOTAL_BYTES) {
      throw new Error(`With it, the instructions would be larger than ${formatBytes(MAX_TOTAL_BYTES)}.`);
    }
    this.#bytes += file.size;
    return exactText(await file.bytes(), "It")
      .replace(/\r\n?/g, "\n")
      .trim();
  }

  /** A Markdown file that is missing is kept, so that it is reported. A folder is only a mention. */
  #imports(text: string, importer: string): string[] {
    const home = userHome(this.#workspace.env);
    return importsIn(text)
      .map((path) => (path.startsWith("~/") ? join(home, path.slice(2)) : resolve(dirname(importer), path)))
      .filter((path) => /\.mdc?$/i.test(path) || (this.#exists(path) && this.#files.list(path).length === 0));
  }
}

/** The folders below the working directory that a call touches, outermost first. */
function foldersOf({ tool, input }: PendingCall, cwd: string): string[] {
  const access = tool.access?.(input);
  if (!access || access.kind === "external") return [];
  const paths =
    access.kind === "command"
      ? (access.command.match(/(?<=\bcd\s+["']?)[\w@./-]+|[\w@.-]*\/[\w@./-]*/g) ?? [])
      : [access.path];
  return paths.slice(0, MAX_COMMAND_PATHS).flatMap((path) => {
    const parts = relative(cwd, resolve(cwd, path)).split("/");
    // A dependency's notes are for those who work on it.
    if (parts.some((part) => /^(?:\.\.|\.git|node_modules|site-packages|vendor)$/.test(part))) return [];
    return parts.map((_, index) => join(cwd, ...parts.slice(0, index + 1)));
  });
}

/** Changes when the model may have lost sight of earlier results: at a compaction, a revert or a reset. */
function viewIdentity(history: readonly Message[]): object {
  return history.findLast((each) => "kind" in each && [COMPACTION_KIND, REVERT_KIND].includes(each.kind)) ?? history;
}

function render(found: readonly InstructionFile[], run: RunContext): string {
  for (const { name, reason, problem } of found) if (problem) run.notice("warning", `Left out ${name}. ${reason}`);
  return paragraphs(...found.map(({ text }) => text));
}

/** The instructions down to the working directory go in the system prompt, and a deeper folder's with its first result. */
export function projectInstructions(files?: ProjectFiles): { section: PromptSection; hooks: Hooks } {
  const nested = new WeakMap<object, InstructionLoader>();
  return {
    section: async (run) => render(await new InstructionLoader(run.workspace, files).atStart(), run),
    hooks: {
      subAgents: true,
      async afterTool({ result, ...pending }, run) {
        const { workspace, history } = run;
        const folders = foldersOf(pending, workspace.cwd).filter((folder) => folder !== workspace.cwd);
        if (folders.length === 0) return;
        const loader = nested.getOrInsertComputed(viewIdentity(history), () => new InstructionLoader(workspace, files));
        const text = render(await loader.inFolders(folders), run);
        return text ? { ...result, content: [...result.content, textBlock(text)] } : undefined;
      },
    },
  };
}
