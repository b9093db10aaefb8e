import { deferLargeSets, originalOf } from "../../tools/find-tools.ts";
import type { Notice } from "../core/events.ts";
import type { Tool } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";
import type { McpClients } from "../mcp/clients.ts";
import type { McpServerConfig } from "../mcp/config.ts";

/** An agent's tools from all sources. The list keeps its identity until something changes. */
export class Toolkit {
  /** Absent until a server is attached. */
  mcp?: McpClients;
  readonly #workspace: Workspace;
  readonly #onNotice: (notice: Notice) => void;
  #own: readonly Tool[];
  #forRun: readonly Tool[] = [];
  #all?: readonly Tool[];

  constructor(tools: readonly Tool[], workspace: Workspace, onNotice: (notice: Notice) => void) {
    this.#own = tools;
    this.#workspace = workspace;
    this.#onNotice = onNotice;
  }

  get tools(): readonly Tool[] {
    return (this.#all ??= deferLargeSets([...this.#own, ...(this.mcp?.tools() ?? []), ...this.#forRun]));
  }

  /** Takes an edited copy of the list. Tools that come from elsewhere stay with their source. */
  set tools(tools: readonly Tool[]) {
    const before = new Set(this.tools);
    const own = new Set(this.#own);
    this.#own = tools.filter((tool) => !before.has(tool) || own.has(originalOf(tool))).map(originalOf);
    this.#all = undefined;
  }

  /** Tools that last for one run. */
  setRunTools(tools: readonly Tool[]): void {
    if (tools.length + this.#forRun.length > 0) this.#all = undefined;
    this.#forRun = tools;
  }

  async attachMcp(config: McpServerConfig, signal?: AbortSignal): Promise<void> {
    const { McpClients } = await import("../mcp/clients.ts");
    const { cwd, env } = this.#workspace;
    this.mcp ??= new McpClients({ cwd, env, onNotice: this.#onNotice, onToolsChanged: () => (this.#all = undefined) });
    await this.mcp.attach(config, signal);
  }

  async dispose(): Promise<void> {
    await this.mcp?.dispose();
    this.#all = undefined;
  }
}
