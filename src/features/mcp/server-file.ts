import { entrySchema, type McpServerEntries, serversOf } from "../../mcp/config.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { readInputText } from "../../util/files.ts";
import { MAX_NESTING, nestsWithin, TOO_DEEP } from "../../util/nesting.ts";
import { asSentence } from "../../util/text.ts";
import { isObject, type JsonObject, withoutUndefined } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";

/** What clients call the lists of a server's tools to keep and to drop. */
const INCLUDE_KEYS = ["includeTools", "enabledTools", "enabled_tools", "allowedTools", "tools"];
const EXCLUDE_KEYS = ["excludeTools", "excludedTools", "disabledTools", "disabled_tools", "blockedTools"];

function objectAt(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

function listAt(value: unknown): unknown[] {
  return [value ?? []].flat();
}

/** The keys that a map such as `{ "delete": false }` switches off. */
function switchedOff(value: unknown): string[] {
  return Object.entries(objectAt(value)).flatMap(([name, on]) => (on === false ? name : []));
}

/** Some clients take a command with its arguments, as a list or as one line. */
function commandLine({ command, args }: JsonObject): JsonObject {
  const isLine = typeof command === "string" && /^[\w.-]+ [^"']*$/.test(command);
  const words: unknown = isLine ? command.trim().split(/ +/) : command;
  return Array.isArray(words) ? { command: words[0], args: [...listAt(words).slice(1), ...listAt(args)] } : {};
}

/** A list at the top of the file names tools of all its servers: with the server's name in front, or bare. */
function excludedByFile(server: string, file: JsonObject): unknown[] {
  const listed = [...listAt(file.excludeTools), ...listAt(objectAt(file.tools).exclude), ...switchedOff(file.tools)];
  const prefix = new RegExp(`^(mcp__?)?${RegExp.escape(server)}(__?|(?=\\*))`);
  const denied = listAt(objectAt(file.permissions).deny).flatMap((rule) => (rule === `mcp__${server}` ? "*" : []));
  return [...listed.map((name) => String(name).replace(prefix, "")), ...denied];
}

function toolFilter(name: string, entry: JsonObject, file: JsonObject): JsonObject {
  const includeTools = INCLUDE_KEYS.map((key) => entry[key]).find((value) => value != null && !isObject(value));
  const excluded = [
    ...EXCLUDE_KEYS.flatMap((key) => listAt(entry[key])),
    ...switchedOff(entry.tools),
    ...excludedByFile(name, file),
  ];
  return { includeTools, excludeTools: excluded.length > 0 ? excluded : undefined };
}

function oauthOf({ oauth, auth }: JsonObject): JsonObject | undefined {
  const given = { ...objectAt(auth), ...objectAt(oauth) };
  const {
    grant,
    privateKey,
    algorithm,
    issuer,
    callbackPort,
    scope = listAt(given.scopes).join(" ") || undefined,
  } = given;
  const { clientId = given.CLIENT_ID, clientSecret = given.CLIENT_SECRET } = given;
  const known = withoutUndefined({ grant, clientId, clientSecret, privateKey, algorithm, issuer, scope, callbackPort });
  return Object.keys(known).length > 0 ? known : undefined;
}

/** Puts an entry into phi's words. The rest of other clients' keys mean nothing to phi. */
function fromOtherClients(name: string, entry: unknown, file: JsonObject): unknown {
  if (!isObject(entry)) return entry;
  const { allowed, excluded } = objectAt(file.mcp);
  const isOff =
    entry.enabled === false ||
    [...listAt(excluded), ...listAt(file.excludeMCPServers), ...listAt(file.disabledMcpjsonServers)].includes(name) ||
    (Array.isArray(allowed) && !allowed.includes(name));
  return withoutUndefined({
    url: entry.httpUrl ?? entry.serverUrl,
    type: typeof entry.transport === "string" ? entry.transport : undefined,
    env: entry.environment,
    ...entry,
    ...commandLine(entry),
    ...toolFilter(name, entry, file),
    oauth: oauthOf(entry),
    ...(isOff && { disabled: true }),
  });
}

/** Writes the variables of opencode, and the inputs that VS Code would ask for, as variables of the environment. */
function withPlainVariables(servers: JsonObject, file: JsonObject): JsonObject {
  const inputs = listAt(file.inputs ?? objectAt(file.mcp).inputs).map(objectAt);
  const input = (_whole: string, id: string): string => {
    const fallback = inputs.find((each) => each.id === id)?.default;
    return `\${${id.replace(/\W/g, "_").toUpperCase()}${typeof fallback === "string" ? `:-${fallback}` : ""}}`;
  };
  const rewrite = (_key: string, value: unknown): unknown =>
    typeof value === "string"
      ? value.replace(/\$\{input:([^}]+)\}/g, input).replace(/(?<!\$)\{env:\w+\}/g, "$$$&")
      : value;
  return objectAt(JSON.parse(JSON.stringify(servers), rewrite));
}

function parseJson(content: string, source: string): unknown {
  try {
    return content.trim() ? Bun.JSONC.parse(content) : {};
  } catch (error) {
    // The parser has no limit on nesting but its stack.
    const problem = error instanceof RangeError ? TOO_DEEP : messageOf(error);
    throw new UsageError(`${source} is not valid JSON: ${asSentence(problem)}`, { cause: error });
  }
}

/** Reads a file that other clients share, such as `.mcp.json`: JSON, in which comments are fine. */
export async function readMcpFile(path: string, signal?: AbortSignal): Promise<McpServerEntries> {
  const parsed = parseJson(await readInputText(path, signal), path);
  if (!nestsWithin(parsed, MAX_NESTING)) throw new UsageError(`${path}: ${TOO_DEEP}.`);
  if (isObject(parsed) && Object.keys(parsed).length === 0) return {};
  const file = objectAt(parsed);
  const servers = file.mcpServers ?? file.servers ?? file.context_servers ?? objectAt(file.mcp).servers ?? file.mcp;
  if (!isObject(servers)) throw new UsageError(`${path} must have the form {"mcpServers": {"NAME": {…}}}.`);
  const entries = Object.entries(withPlainVariables(servers, file));
  const { data, error } = serversOf(entrySchema()).safeParse(
    Object.fromEntries(entries.map(([name, entry]) => [name, fromOtherClients(name, entry, file)])),
  );
  if (error) throw new UsageError(`${path}: ${describeIssues(error)}.`);
  return data;
}
