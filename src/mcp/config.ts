import * as z from "zod";
import type { InputBlock } from "../core/messages.ts";
import { didYouMean } from "../util/validation.ts";

interface ServerOptions {
  /** Its tools are named `<name>__<tool>`. */
  name: string;
  /** How long a request may stay silent; progress restarts the wait. 30 s by default. */
  timeoutMs?: number;
  /** For starting, connecting and listing tools together. 30 s by default. */
  startupTimeoutMs?: number;
  /** A job fails if a required server does not start, and goes on without any other. */
  required?: boolean;
  /** Only these of its tools are offered, by the server's own names for them. `*` stands for any text. */
  includeTools?: readonly string[];
  /** These are never offered, whatever `includeTools` says. */
  excludeTools?: readonly string[];
}

export interface StdioServerConfig extends ServerOptions {
  command: string;
  args?: readonly string[];
  /** Added to the environment that commands get. */
  env?: Readonly<Record<string, string>>;
  /** Relative to the working directory, which is the default. */
  cwd?: string;
}

/** Wraps each request to a server. `send` makes it, with a bearer token if one is given, and may be called again. */
export type Authorizer = (send: (token?: string) => Promise<Response>) => Promise<Response>;

export interface HttpServerConfig extends ServerOptions {
  url: string;
  /** `sse` is the older HTTP+SSE transport. By default it is tried if the URL refuses Streamable HTTP. */
  type?: string;
  headers?: Readonly<Record<string, string>>;
  authorize?: Authorizer;
}

export interface OAuthSettings {
  /** `client_credentials` logs in as a machine, with no browser. */
  grant?: "authorization_code" | "client_credentials";
  /** Of a client that was registered beforehand, or the https URL of its metadata document. */
  clientId?: string;
  clientSecret?: string;
  /** In PEM, in place of `clientSecret`. It signs with `algorithm`, RS256 by default. */
  privateKey?: string;
  algorithm?: string;
  /** The one authorization server that gets the client's secret. */
  issuer?: string;
  scope?: string;
  /** The loopback port that the browser comes back to. Any free one by default. */
  callbackPort?: number;
}

export type McpServerConfig = StdioServerConfig | HttpServerConfig;

/** A prompt that a server offers to the user. */
export interface McpPrompt {
  /** `SERVER:PROMPT`, as one word. */
  command: string;
  description?: string;
  arguments: { name: string; required?: boolean | null }[];
  /** Has the server fill it in. */
  get(values: Record<string, string>, signal: AbortSignal): Promise<InputBlock[]>;
}

export interface McpServerInfo {
  name: string;
  transport: "stdio" | "http";
  state: "connecting" | "connected" | "failed";
  /** As the model sees them. */
  tools: string[];
  /** What the server says about how to use it. */
  instructions?: string;
  prompts?: McpPrompt[];
  /** Why a server that was connected has failed. */
  error?: string;
}

/** A server as it is written down, with `${NAME}` still in place. */
export interface McpServerEntry extends Partial<Omit<StdioServerConfig & HttpServerConfig, "name" | "authorize">> {
  /** A file of `NAME=VALUE` lines, below `env`. */
  envFile?: string;
  oauth?: OAuthSettings;
  disabled?: boolean;
}

export type McpServerEntries = Readonly<Record<string, McpServerEntry>>;

const MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000;
const MAX_PORT = 65_535;

export function entrySchema(): z.ZodObject & z.ZodType<McpServerEntry> {
  // YAML reads `PORT: 8080` and `DEBUG: true` as a number and a boolean, and a bare `env:` as null.
  const text = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
  const orNothing = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
    schema.nullish().transform((given) => given ?? undefined);
  const milliseconds = z.int().min(1).max(MAX_TIMEOUT_MS);
  const oauth = z.strictObject({
    grant: z.enum(["authorization_code", "client_credentials"]),
    clientId: text,
    clientSecret: text,
    privateKey: z.string(),
    algorithm: z.string(),
    issuer: z.string(),
    scope: z.string(),
    callbackPort: z.int().min(1).max(MAX_PORT),
  });
  return z
    .object({
      type: z.string(),
      command: z.string().min(1),
      args: orNothing(z.array(text)),
      env: orNothing(z.record(z.string(), text)),
      envFile: z.string(),
      cwd: z.string(),
      url: z.string().min(1),
      headers: orNothing(z.record(z.string(), text)),
      oauth: oauth.partial(),
      includeTools: z.array(z.string()),
      excludeTools: z.array(z.string()),
      timeoutMs: milliseconds,
      startupTimeoutMs: milliseconds,
      required: z.boolean(),
      disabled: z.boolean(),
    })
    .partial();
}

export function serversOf(entry: z.ZodType<McpServerEntry>): z.ZodType<McpServerEntries> {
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
