import { existsSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, parseDocument, YAMLMap } from "yaml";
import type { McpServerEntry } from "../../mcp/config.ts";
import { fileProblem, PhiError, UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { waitForLock } from "../../util/lock.ts";
import { didYouMean } from "../../util/validation.ts";
import { parseYaml } from "../../util/yaml.ts";
import { writeFile } from "../../workspace/files.ts";

const KEY = "mcpServers";
const LOCK_WAIT_MS = 15_000;

function joinComments(...comments: (string | null | undefined)[]): string | undefined {
  return comments.filter(Boolean).join("\n") || undefined;
}

/** The document's `mcpServers`, made if it is absent or has no value yet. */
function serversIn(document: Document, path: string): YAMLMap {
  const { contents } = document;
  if (contents && !isMap(contents)) throw new UsageError(`${path} must hold a mapping of settings.`);
  const found = document.get(KEY, true);
  if (isMap(found)) return found;
  const servers = new YAMLMap();
  if (isScalar(found) && found.value === null) servers.commentBefore = joinComments(found.commentBefore, found.comment);
  else if (found) throw new UsageError(`${path}: ${KEY} must be a mapping from names to servers.`);
  document.set(KEY, servers);
  return servers;
}

function editedText(path: string, change: (servers: YAMLMap, document: Document) => void): string {
  const text = existsSync(path) ? readUserText(path) : "";
  parseYaml(text, path);
  const document = parseDocument(text.replaceAll("\r\n", "\n"));
  change(serversIn(document, path), document);
  const indent = /^( +)\w/m.exec(text)?.[1]?.length;
  const edited = document.toString({ indent: indent ?? 2, lineWidth: 0, flowCollectionPadding: false });
  return text.includes("\r\n") ? edited.replaceAll("\n", "\r\n") : edited;
}

/** All or nothing, and one writer at a time: set-up scripts add several servers at once. */
async function editServers(path: string, change: (servers: YAMLMap, document: Document) => void): Promise<void> {
  try {
    using lock = await waitForLock(`${path}.lock`, LOCK_WAIT_MS);
    if (!lock) throw new Error("another process is changing it");
    // A new file is private, since it may come to hold keys.
    await writeFile("/", path, editedText(path, change), { newMode: 0o600 });
  } catch (error) {
    if (error instanceof PhiError) throw error;
    throw new UsageError(`Cannot change ${path}: ${fileProblem(error)}.`, { cause: error });
  }
}

/** Adds a server to a YAML config file, whose comments stay. */
export function addMcpServer(path: string, name: string, entry: McpServerEntry): Promise<void> {
  return editServers(path, (servers, document) => {
    if (servers.items.some(({ key }) => String(key) === name)) {
      throw new UsageError(`${path} already has an MCP server named ${name}. Remove it first, or choose another name.`);
    }
    if (servers.items.length === 0) servers.flow = false;
    servers.set(name, document.createNode(entry));
  });
}

export function removeMcpServer(path: string, name: string): Promise<void> {
  return editServers(path, (servers) => {
    const names = servers.items.map(({ key }) => String(key));
    const index = names.indexOf(name);
    if (index < 0) throw new UsageError(`${path} has no MCP server named ${name}.${didYouMean(name, names)}`);
    // The comment above a server may be about something else, such as one that is commented out.
    const [removed] = servers.items.splice(index, 1);
    const above = isNode(removed?.key) ? removed.key.commentBefore : undefined;
    const next = servers.items[index]?.key;
    if (isNode(next)) next.commentBefore = joinComments(above, next.commentBefore);
    else servers.comment = joinComments(above, servers.comment);
  });
}
