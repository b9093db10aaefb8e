import * as z from "zod";
import { messageOf, UsageError } from "../util/errors.ts";
import { readInputText } from "../util/files.ts";
import { MAX_NESTING, nestsWithin, TOO_DEEP } from "../util/nesting.ts";
import { asSentence } from "../util/text.ts";
import { type Env, isObject } from "../util/types.ts";
import { describeIssues, didYouMean } from "../util/validation.ts";
import { expandVariables } from "../util/variables.ts";

interface ServerOptions {
  /** Its tools are named `<name>__<tool>`. */
  name: string;
  /** How long a request may stay silent; progress restarts the wait. 30 s by default. */
  timeoutMs?: number;
  /** For starting, connecting and listing tools together. 30 s by default. */
  startupTimeoutMs?: number;
  /** A job fails if a required server does not start, and goes on without any other. */
  required?: boolean;
}

export interface StdioServerConfig extends ServerOptions {
  command: string;
  args?: readonly string[];
  /** Added to the environment that commands get. */
  env?: Readonly<Record<string, string>>;
  /** Relative to the working directory, which is the default. */
  cwd?: string;
}

export interface HttpServerConfig extends ServerOptions {
  /** A Streamable HTTP endpoint. */
  url: string;
  headers?: Readonly<Record<string, string>>;
}

export type McpServerConfig = StdioServerConfig | HttpServerConfig;

export interface McpServerInfo {
  name: string;
  transport: "stdio" | "http";
  state: "connecting" | "connected" | "failed";
  /** As the model sees them. */
  tools: string[];
  /** Why a server that was connected has failed. */
  error?: string;
}

/** A server as it is written down, with `${NAME}` still in place. */
export interface McpServerEntry extends Partial<Omit<StdioServerConfig & HttpServerConfig, "name">> {
  type?: string;
  disabled?: boolean;
}

export type McpServerEntries = Readonly<Record<string, McpServerEntry>>;

const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;

function entrySchema(): z.ZodObject & z.ZodType<McpServerEntry> {
  // YAML reads `PORT: 8080` and `DEBUG: true` as a number and a boolean, and a bare `env:` as null.
  const text = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
  const orNothing = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
    schema.nullish().transform((given) => given ?? undefined);
  const milliseconds = z.int().min(1).max(MAX_TIMEOUT_MS);
  return z
    .object({
      type: z.string(),
      command: z.string().min(1),
      args: orNothing(z.array(text)),
      env: orNothing(z.record(z.string(), text)),
      cwd: z.string(),
      url: z.string().min(1),
      headers: orNothing(z.record(z.string(), text)),
      timeoutMs: milliseconds,
      startupTimeoutMs: milliseconds,
      required: z.boolean(),
      disabled: z.boolean(),
    })
    .partial();
}

function serversOf(entry: z.ZodType<McpServerEntry>): z.ZodType<McpServerEntries> {
  const hasOneTarget = ({ command, url, disabled }: McpServerEntry): boolean => disabled || !command !== !url;
  return z.record(z.string().min(1), entry.refine(hasOneTarget, "give either command or url"));
}

/** `mcpServers` in phi's own config, where an unknown key is a mistake. */
export function mcpServersSchema(): z.ZodType<McpServerEntries> {
  const { shape } = entrySchema();
  const error = (issue: z.core.$ZodRawIssue): string | undefined => {
    if (issue.code !== "unrecognized_keys") return undefined;
    const [key = ""] = issue.keys;
    return `unknown key ${key}.${didYouMean(key, Object.keys(shape))}`.replace(/\.$/, "");
  };
  return serversOf(z.strictObject(shape, { error }));
}

/** Reads other clients' words for `url` and `disabled`. The rest of their keys mean nothing to phi. */
function fromOtherClients(entry: unknown): unknown {
  if (!isObject(entry)) return entry;
  return { url: entry.httpUrl ?? entry.serverUrl, ...(entry.enabled === false && { disabled: true }), ...entry };
}

/** Parses a file that other clients share, such as `.mcp.json`: JSON, in which comments are fine. */
function parseMcpFile(content: string, source: string): McpServerEntries {
  let file: unknown;
  try {
    file = content.trim() ? Bun.JSONC.parse(content) : {};
  } catch (error) {
    // The parser has no limit on nesting but its stack.
    const problem = error instanceof RangeError ? TOO_DEEP : messageOf(error);
    throw new UsageError(`${source} is not valid JSON: ${asSentence(problem)}`, { cause: error });
  }
  if (!nestsWithin(file, MAX_NESTING)) throw new UsageError(`${source}: ${TOO_DEEP}.`);
  if (isObject(file) && Object.keys(file).length === 0) return {};
  const servers = isObject(file) ? (file.mcpServers ?? file.servers) : undefined;
  if (!isObject(servers)) throw new UsageError(`${source} must have the form {"mcpServers": {"NAME": {…}}}.`);
  const parsed = serversOf(z.preprocess(fromOtherClients, entrySchema())).safeParse(servers);
  if (!parsed.success) throw new UsageError(`${source}: ${describeIssues(parsed.error)}.`);
  return parsed.data;
}

export async function readMcpFile(path: string, signal?: AbortSignal): Promise<McpServerEntries> {
  return parseMcpFile(await readInputText(path, signal), path);
}

/** Fills in `${NAME}` and `${NAME:-default}`, or throws a `UsageError` for a variable that is not set. */
export function resolveMcpServer(name: string, entry: McpServerEntry, env: Env): McpServerConfig {
  const expand = (value: string): string => expandVariables(value, env, `MCP server ${name}`);
  const expandValues = (values?: Readonly<Record<string, string>>): Record<string, string> =>
    Object.fromEntries(Object.entries(values ?? {}).map(([key, value]) => [key, expand(value)]));
  const { type, command, args, cwd, url = "", timeoutMs, startupTimeoutMs, required } = entry;
  const options = { name, timeoutMs, startupTimeoutMs, required };
  if (type === "sse") {
    throw new UsageError(
      `MCP server ${name} uses the retired SSE transport. Give its Streamable HTTP URL, often /mcp.`,
    );
  }
  return command
    ? {
        ...options,
        command: expand(command),
        args: args?.map(expand),
        env: expandValues(entry.env),
        cwd: cwd && expand(cwd),
      }
    : { ...options, url: expand(url), headers: expandValues(entry.headers) };
}
