import { join } from "node:path";
import type { Tool } from "../core/tool.ts";
import type { Workspace } from "../core/workspace.ts";
import { UsageError } from "../util/errors.ts";
import { safeToolNames } from "../util/tool-names.ts";
import { isObject } from "../util/types.ts";
import { McpConnection, type McpHost } from "./client/connection.ts";
import type { SaveFile } from "./client/content.ts";
import { isOffered, type RemotePrompt, type RemoteTool } from "./client/listing.ts";
import type { McpPrompt, McpServerConfig, McpServerInfo } from "./config.ts";

interface Offer {
  server: McpConnection;
  tool: Tool;
}

async function saveIn(workspace: Workspace, bytes: Uint8Array, mimeType: string): Promise<string> {
  const extension = /^\w+\/(?:x-)?(\w{1,8})$/.exec(mimeType)?.[1] ?? "bin";
  const path = join(workspace.tempDir(), `mcp-${crypto.randomUUID().slice(0, 8)}.${extension}`);
  await workspace.write(path, bytes);
  return path;
}

function toolOf(name: string, server: McpConnection, remote: RemoteTool): Tool {
  const { title, description, parameters, readOnly, destructive } = remote;
  return {
    name,
    label: title && `${server.config.name}: ${title}`,
    description,
    parameters,
    readOnly,
    deferrable: true,
    access: () => ({ kind: "external", destructive }),
    run(input, { signal, update, workspace }) {
      const onProgress = (text: string): void => void (text && update(`${text}\n`));
      const saveFile: SaveFile = (bytes, mimeType) => saveIn(workspace, bytes, mimeType);
      const args = isObject(input) ? input : {};
      return server.request(
        (session, options) => session.callTool(remote, args, { ...options, onProgress, saveFile }),
        signal,
      );
    },
  };
}

function promptOf(server: McpConnection, { name, description, arguments: wanted }: RemotePrompt): McpPrompt {
  return {
    command: `${server.config.name}:${name}`.replace(/[\s/]+/g, "-"),
    description: description ?? undefined,
    arguments: wanted ?? [],
    get: (values, signal) => server.request((session, options) => session.getPrompt(name, values, options), signal),
  };
}

/** The MCP servers of one agent, and their tools. */
export class McpClients {
  readonly #host: McpHost;
  readonly #servers = new Map<string, McpConnection>();
  /** Also holds those that are being closed, which `dispose` must wait for. */
  readonly #open = new Set<McpConnection>();
  #offers: readonly Offer[] = [];

  constructor(host: McpHost) {
    this.#host = host;
  }

  /** Connects and lists the server's tools, or throws and leaves nothing behind. */
  async attach(config: McpServerConfig, signal?: AbortSignal): Promise<void> {
    const { name } = config;
    if (this.#servers.has(name)) throw new UsageError(`An MCP server named ${name} is already attached.`);
    const server = new McpConnection(config, { ...this.#host, onToolsChanged: () => this.#update() });
    this.#servers.set(name, server);
    this.#open.add(server);
    try {
      await server.open(signal);
    } catch (error) {
      if (this.#servers.get(name) === server) this.#servers.delete(name);
      await this.#close(server);
      throw error;
    }
    this.#update();
  }

  /** Removes the server's tools, fails its calls in flight and ends its processes. An unknown name is ignored. */
  async detach(name: string): Promise<void> {
    const server = this.#servers.get(name);
    if (!server) return;
    this.#servers.delete(name);
    this.#update();
    await this.#close(server);
  }

  list(): McpServerInfo[] {
    return this.#sorted().map((server) => ({
      name: server.config.name,
      transport: "command" in server.config ? "stdio" : "http",
      state: server.state,
      tools: this.#offers.filter((offer) => offer.server === server).map(({ tool }) => tool.name),
      ...(server.instructions && { instructions: server.instructions }),
      ...(server.prompts.length > 0 && { prompts: server.prompts.map((prompt) => promptOf(server, prompt)) }),
      ...(server.error && { error: server.error }),
    }));
  }

  /** A server that has died keeps its tools, whose calls say what happened: the prompt cache then stays valid. */
  tools(): readonly Tool[] {
    return this.#offers.map(({ tool }) => tool);
  }

  async dispose(): Promise<void> {
    this.#servers.clear();
    this.#offers = [];
    await Promise.all([...this.#open].map((server) => this.#close(server)));
  }

  async #close(server: McpConnection): Promise<void> {
    await server.close();
    this.#open.delete(server);
  }

  /** By name, so that nothing depends on which server connected first. */
  #sorted(): McpConnection[] {
    return [...this.#servers.values()].sort((a, b) => (a.config.name < b.config.name ? -1 : 1));
  }

  #update(): void {
    const offered = this.#sorted().flatMap((server) =>
      server.tools.filter((remote) => isOffered(remote, server.config)).map((remote) => ({ server, remote })),
    );
    const names = safeToolNames(offered.map(({ server, remote }) => `${server.config.name}__${remote.name}`));
    this.#offers = offered.map(({ server, remote }, i) => ({ server, tool: toolOf(names[i] ?? "", server, remote) }));
    this.#host.onToolsChanged();
  }
}
