import { messageOf, UsageError } from "./errors.ts";
import { asSentence } from "./text.ts";
import type { YamlOptions } from "./yaml-parser.ts";

/** Parses YAML, and so JSON too. `source` names the text in errors. */
export function parseYaml(text: string, source: string, options?: YamlOptions): unknown {
  // Loaded on first use: most runs read no YAML.
  const { yamlValue } = require("./yaml-parser.ts") as typeof import("./yaml-parser.ts");
  try {
    return yamlValue(text, options);
  } catch (error) {
    throw new UsageError(`${source}: ${asSentence(messageOf(error))}`, { cause: error });
  }
}
