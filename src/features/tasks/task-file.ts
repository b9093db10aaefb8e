import { frontMatterOf, splitFrontMatter } from "../../agent/skill-file.ts";
import { UsageError } from "../../util/errors.ts";
import { oneLine } from "../../util/text.ts";
import { isObject, type JsonObject } from "../../util/types.ts";
import { parseYaml } from "../../util/yaml.ts";

const MAX_LABEL_LENGTH = 100;

export interface TaskFile {
  description: string;
  /** Names the arguments, such as `ISSUE [BRANCH]`. */
  argumentHint: string;
  /** The rest of the front matter, not yet checked. */
  config: JsonObject;
  template: string;
}

export function parseTaskFile(text: string, path: string): TaskFile {
  const { yaml, body } = splitFrontMatter(text);
  if (yaml === undefined && /^---[ \t]*\n/.test(body)) {
    throw new UsageError(`${path}: the front matter has no closing "---" line.`);
  }
  if (!body) throw new UsageError(`${path} has no prompt. Write it below the front matter.`);

  // Such a file's `model` and `allowed-tools` are in another program's terms, and its YAML is as loose as a skill's.
  const isClaudeCommand = path.includes("/.claude/commands/");
  // The blank line stands for the opening "---", so that an error gives the file's own line number.
  const parsed = yaml && (isClaudeCommand ? frontMatterOf(text, path) : parseYaml(`\n${yaml}`, path));
  if (parsed && !isObject(parsed)) throw new UsageError(`${path}: the front matter must hold settings.`);
  const { description = body.split("\n", 1)[0], "argument-hint": hint, ...config } = isObject(parsed) ? parsed : {};
  const label = (key: string, value: unknown): string => {
    if (typeof (value ??= "") === "string") return oneLine(value, MAX_LABEL_LENGTH);
    throw new UsageError(`${path}: ${key}: expected some text. Put it in quotes.`);
  };
  return {
    description: label("description", description),
    // YAML reads the usual `[FILE]` as a list.
    argumentHint: label("argument-hint", Array.isArray(hint) ? `[${hint.join(", ")}]` : hint),
    config: isClaudeCommand ? {} : config,
    template: body,
  };
}
