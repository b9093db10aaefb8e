import { basename, dirname } from "node:path";
import { orUndefined, UsageError } from "../util/errors.ts";
import { readUserText } from "../util/files.ts";
import { oneLine } from "../util/text.ts";
import { isObject, type JsonObject } from "../util/types.ts";
import { parseYaml } from "../util/yaml.ts";

const MAX_NAME_LENGTH = 64;
const MAX_DESCRIPTION_LENGTH = 1024;
const GOOD_NAME = /^[a-z\d]+(-[a-z\d]+)*$/;
const QUOTED = /^("([^"\\]|\\.)*"|'([^']|'')*')(\s+#.*)?$/s;
const BLOCK_SCALAR = /^[|>][\d+-]{0,2}[ \t]*(#.*)?(\n|$)/;

/** Instructions in the Agent Skills format. The model is told of them, and reads them when a task calls for it. */
export interface Skill {
  name: string;
  description: string;
  /** The absolute path of its `SKILL.md`. */
  location: string;
  /** All of the front matter, such as `license` and `metadata`. What stands on its key's line is kept as text. */
  frontMatter: JsonObject;
}

/** Throws a `UsageError` that names the file if the skill cannot be used. */
export function readSkill(location: string, warn: (message: string) => void): Skill {
  const frontMatter = frontMatterOf(readUserText(location), location);
  const description = typeof frontMatter.description === "string" ? frontMatter.description.trim() : "";
  if (!description) throw new UsageError(`${location} has no description.`);
  if (description.length > MAX_DESCRIPTION_LENGTH) {
    warn(`${location}: the description was cut to ${MAX_DESCRIPTION_LENGTH} characters.`);
  }

  const expected = basename(dirname(location));
  const given = typeof frontMatter.name === "string" ? frontMatter.name.trim() : "";
  const name = oneLine(given || expected, MAX_NAME_LENGTH);
  if (!given) warn(`${location} has no name, so it takes its folder's.`);
  else if (!GOOD_NAME.test(name) || name !== expected) {
    warn(`${location}: the name "${name}" should be its folder's, in lower-case words joined by hyphens.`);
  }
  return { name, description: oneLine(description, MAX_DESCRIPTION_LENGTH), location, frontMatter };
}

/** A Markdown file's YAML between `---` lines, if it starts with any, and the text after it. */
export function splitFrontMatter(text: string): { yaml?: string; body: string } {
  const whole = text.replace(/\r\n?/g, "\n").trimStart();
  const [head = "", yaml] = /^---[ \t]*\n([^]*?)(?<=\n)---[ \t]*(\n|$)/.exec(whole) ?? [];
  return { yaml, body: whole.slice(head.length).trim() };
}

export function frontMatterOf(text: string, location: string): JsonObject {
  const { yaml } = splitFrontMatter(text);
  if (yaml === undefined) throw new UsageError(`${location} does not start with front matter between "---" lines.`);
  const quoted = mapEntries(yaml, quotePlainValue);
  // Bun's parser is many times faster, which tells with hundreds of skills. The other says where a mistake is.
  const parsed = orUndefined(() => Bun.YAML.parse(quoted)) ?? parseYaml(quoted, location, { lenient: true });
  return isObject(parsed) ? parsed : {};
}

/** Rewrites each entry of a mapping, however far that is indented. */
function mapEntries(mapping: string, rewrite: (entry: string) => string): string {
  const indent = /^ *(?=[^\s#])/m.exec(mapping)?.[0] ?? "";
  const entries = `\n${mapping}`.replaceAll(`\n${indent}`, "\n").split(/\n(?=\S)/);
  return entries.map(rewrite).join("\n").replaceAll("\n", `\n${indent}`);
}

/** People leave values with `: `, ` #` or brackets unquoted, which YAML would refuse or cut short. */
function quotePlainValue(entry: string): string {
  const [, key, rest = ""] = /^(\w[\w -]*):(\s[^]*)$/.exec(entry) ?? [];
  const value = rest.trim();
  if (!key || !value || QUOTED.test(value) || BLOCK_SCALAR.test(value)) return entry;
  if (key.trim() === "description") return `${key}: ${JSON.stringify(value.replace(/\s+/g, " "))}`;
  const [, nested] = (key === "metadata" && /^[ \t]*\n( +\w[^]*)$/.exec(rest)) || [];
  if (nested) return `${key}:${mapEntries(nested, quoteIfColon)}`;
  const isStructured = /^[ \t]*(#.*)?\n/.test(rest) || (key === "metadata" && value.startsWith("{"));
  return isStructured ? entry : `${key}: ${JSON.stringify(value.replace(/\s#.*/, "").trim())}`;
}

/** Nested values keep their types, but for those that YAML would refuse. */
function quoteIfColon(entry: string): string {
  return /^[^:\n]+: +[^[{\s].*: /.test(entry) ? quotePlainValue(entry) : entry;
}
