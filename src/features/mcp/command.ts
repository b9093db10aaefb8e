import { join } from "node:path";
import * as z from "zod";
import type { Cli } from "../../command/cli.ts";
import { command, JSON_FLAG } from "../../command/command.ts";
import type { McpServerInfo } from "../../mcp/config.ts";
import { formatTable } from "../../render/table.ts";
import { CONFIG_SETTINGS, CORE_SETTINGS } from "../../settings/core.ts";
import type { Settings } from "../../settings/index.ts";
import { configIn } from "../../settings/load.ts";
import { header } from "../../settings/schemas.ts";
import { list, toggle } from "../../settings/setting.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { foldersFromRepositoryRoot, phiHome } from "../../util/folders.ts";
import { plural } from "../../util/text.ts";
import { prepareMcpServer } from "./prepare.ts";
import { Probe } from "./probe.ts";
import { configuredMcpServers, type ConfiguredServer } from "./servers.ts";
import { MCP_SETTINGS } from "./settings.ts";

interface ServerStatus extends Omit<McpServerInfo, "state"> {
  state: McpServerInfo["state"] | "disabled";
  /** The command line or URL, as it is written in the config. */
  target: string;
}

const SERVER_NAME_HELP = "The server's name, which its tools start with";
const PROJECT_FLAG = { project: toggle({ help: "Change the project's .phi/config.yaml, not your own" }) };

async function probeServers(settings: Settings, cli: Cli): Promise<ServerStatus[]> {
  const probe = new Probe(settings, cli);
  const statusOf = async ([name, entry]: [string, ConfiguredServer]): Promise<ServerStatus> => {
    const status = (state: ServerStatus["state"], tools: string[] = []): ServerStatus => ({
      name,
      transport: entry.url ? "http" : "stdio",
      target: probe.safety.mask(entry.url ?? [entry.command, ...(entry.args ?? [])].join(" ")),
      state,
      tools,
    });
    if (entry.disabled) return { ...status("disabled"), target: "" };
    try {
      return status("connected", await probe.toolsOf(await prepareMcpServer(name, entry, probe)));
    } catch (error) {
      cli.signal.throwIfAborted();
      return { ...status("failed"), error: messageOf(error) };
    }
  };
  return Promise.all(Object.entries(await configuredMcpServers(settings, cli.signal)).map(statusOf));
}

const { cwd, passEnv } = CORE_SETTINGS;
const SERVER_FLAGS = { cwd, mcp: MCP_SETTINGS.mcp, passEnv, ...CONFIG_SETTINGS };
const SERVER_NAME = { name: { type: "positional", description: SERVER_NAME_HELP, required: true } } as const;

const listCommand = command({
  meta: { description: "Connect to each configured server and count its tools. Exit 1 if one fails" },
  example: "phi mcp list\nphi mcp list --mcp servers.json --json",
  flags: { ...JSON_FLAG, ...SERVER_FLAGS },
  async run({ data: { cli, flags } }) {
    const servers = await probeServers(await cli.enterSettings(flags), cli);
    const rows = servers.map(({ name, state, tools, target }) => [name, state, tools.length, target]);
    if (flags.json) await cli.printJson(servers);
    else if (rows.length > 0) await cli.print(formatTable(["NAME", "STATE", "TOOLS", "TARGET"], rows));
    else cli.log.info("No MCP server is configured. Add one with phi mcp add.");
    const errors = servers.flatMap(({ error }) => error ?? []);
    await cli.stdout.flush();
    for (const message of errors) cli.log.error(message);
    return errors.length > 0 ? 1 : 0;
  },
});

/** For a project: its nearest config, or else a new one at the root of its repository. */
function configFile(cli: Cli, project: boolean = false): string {
  const home = phiHome(cli.env);
  const folders = project ? foldersFromRepositoryRoot(cli.cwd).map((dir) => join(dir, ".phi")) : [home];
  return folders.map(configIn).findLast(Boolean) ?? join(folders[0] ?? home, "config.yaml");
}

/** Leaves `${NAME}` as it is, so that the config need not hold a secret. */
function pairs(lines: readonly string[] | undefined, separator: string): Record<string, string> | undefined {
  const split = (line: string): [string, string] => {
    const at = line.indexOf(separator);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  };
  return lines && Object.fromEntries(lines.map(split));
}

const addCommand = command({
  meta: { description: "Add a server to the config" },
  example: `phi mcp add files -- npx -y @modelcontextprotocol/server-filesystem .\nphi mcp add tracker https://tracker.example/mcp --header 'Authorization: Bearer \${TRACKER_TOKEN}'`,
  args: {
    ...SERVER_NAME,
    target: {
      type: "positional",
      description: "A URL, or -- and then a command with its arguments",
      required: true,
      variadic: true,
    },
  },
  flags: {
    env: list(() => z.string().regex(/^\w+=/, "expected NAME=VALUE"), {
      alias: "e",
      value: "NAME=VALUE",
      help: "Set a variable for the command",
    }),
    header: list(header, { value: "'NAME: VALUE'", help: "Send a header to the URL" }),
    required: toggle({ help: "Fail a job if this server does not start" }),
    ...PROJECT_FLAG,
  },
  async run({ args: { name, target, _: words }, data: { cli, flags } }) {
    const args = words.slice(2);
    if (!/^[\w.-]+$/.test(name)) {
      throw new UsageError(`The name comes first, and has only letters, digits, _, . and -.`);
    }
    if (!target.trim()) throw new UsageError("The URL or command is empty.");
    const isUrl = /^https?:\/\//i.test(target);
    if (isUrl && !target.includes("${") && !URL.canParse(target)) throw new UsageError("That URL is not valid.");
    if (isUrl && (flags.env || args.length > 0)) {
      throw new UsageError("A URL takes --header, but no arguments or --env.");
    }
    if (!isUrl && flags.header) throw new UsageError("--header needs a URL that starts with http:// or https://.");
    const entry = isUrl
      ? { url: target, headers: pairs(flags.header, ":") }
      : { command: target, args: args.length > 0 ? args : undefined, env: pairs(flags.env, "=") };

    const path = configFile(cli, flags.project);
    await (await import("./edit.ts")).addMcpServer(path, name, { ...entry, required: flags.required });
    await cli.print(
      `Added ${name} to ${path}. ${flags.project ? "Run phi trust to load it." : "Try it with phi mcp list."}`,
    );
  },
});

const removeCommand = command({
  meta: { description: "Remove a server from the config" },
  example: "phi mcp remove files",
  args: SERVER_NAME,
  flags: PROJECT_FLAG,
  async run({ args: { name }, data: { cli, flags } }) {
    const path = configFile(cli, flags.project);
    await (await import("./edit.ts")).removeMcpServer(path, name);
    await cli.print(`Removed ${name} from ${path}.`);
  },
});

const loginCommand = command({
  meta: { description: "Log in to a server in the browser, and store the login for later runs" },
  example: "phi mcp login tracker",
  args: SERVER_NAME,
  flags: SERVER_FLAGS,
  async run({ args: { name }, data: { cli, flags } }) {
    const tools = await (await import("./oauth/login.ts")).logIn(name, await cli.enterSettings(flags), cli);
    await cli.print(`Logged in to ${name}, which has ${plural(tools.length, "tool")}.`);
  },
});

const logoutCommand = command({
  meta: { description: "Delete the stored login of a server" },
  example: "phi mcp logout tracker",
  args: SERVER_NAME,
  flags: SERVER_FLAGS,
  async run({ args: { name }, data: { cli, flags } }) {
    const had = await (await import("./oauth/login.ts")).logOut(name, await cli.enterSettings(flags), cli);
    await cli.print(had ? `Logged out of ${name}.` : `There is no login for ${name}.`);
  },
});

export const mcpCommand = command({
  meta: { description: "List, add, remove and log in to MCP servers" },
  example: "phi mcp add files -- npx -y @modelcontextprotocol/server-filesystem .\nphi mcp list",
  subCommands: {
    list: listCommand,
    add: addCommand,
    remove: removeCommand,
    login: loginCommand,
    logout: logoutCommand,
  },
});
