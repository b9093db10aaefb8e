import type { JsonObject } from "../src/util/types.ts";

/** What other agents' tools take for the benefit of a person. It changes nothing about the call. */
const COMMENTS = ["description", "explanation", "justification"];

export const PATH_ALIASES = ["file_path", "filePath", "file", "filename", "absolute_path", "target_file"];
export const FOLDER_ALIASES = ["dir", "directory", "dir_path", "folder", "target_directory"];

/**
 * Gives arguments that a model named as other agents do this tool's own names. If it gave both, the other name stays,
 * and the call is refused.
 */
export function withAliases(args: JsonObject, aliases: Record<string, readonly string[]>): JsonObject {
  const result = Object.fromEntries(Object.entries(args).filter(([key]) => !COMMENTS.includes(key)));
  for (const [name, others] of Object.entries(aliases)) {
    for (const other of others.filter((key) => key in result)) {
      if (result[name] != null && result[name] !== result[other]) continue;
      result[name] = result[other];
      delete result[other];
    }
  }
  return result;
}
