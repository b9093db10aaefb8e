import type { ToolCall } from "../../src/core/messages.ts";
import type { ToolSpec } from "../../src/core/provider.ts";
import { messageOf } from "../../src/util/errors.ts";
import { mapSchema } from "../../src/util/json-schema.ts";
import { safeToolNames, shortHash } from "../../src/util/tool-names.ts";
import { isObject, type JsonSchema } from "../../src/util/types.ts";
import { currentDraft } from "./dialects.ts";
import { cleanJson, fingerprint } from "./json.ts";
import { objectRoot, plainNode, propertiesOf, requiredOf } from "./schema.ts";

const PORTABLE_KEY = /^[\w.-]{1,64}$/;

/** What a tool and its arguments are called on the other side. */
interface Alias {
  name: string;
  keys: ReadonlyMap<string, string>;
}

/** A list of tools in a form that every protocol accepts, with the way there and back for calls. */
export interface PortableTools {
  specs: readonly ToolSpec[];
  fingerprint: string;
  /** The length of `specs` as JSON. */
  size: number;
  toWire(call: ToolCall): ToolCall;
  fromWire(call: ToolCall): ToolCall;
}

/** Renames keys such as `filter[id]`, and notes each in `keys`. The suffix keeps a new name from meaning anything else. */
function renameKeys(node: JsonSchema, keys: Map<string, string>): JsonSchema {
  const properties = Object.entries(propertiesOf(node));
  const required = requiredOf(node);
  const names = [...properties.map(([key]) => key), ...required];
  if (names.every((key) => PORTABLE_KEY.test(key))) return node;
  for (const key of names.filter((name) => !PORTABLE_KEY.test(name))) {
    const words = key.match(/[A-Za-z\d]+/g) ?? [];
    keys.set(key, `${words.join("_").slice(0, 55)}_${shortHash(key)}`);
  }
  const renamed = properties.map(([key, schema]) =>
    keys.has(key) ? [keys.get(key), isObject(schema) ? { title: key, ...schema } : schema] : [key, schema],
  );
  return {
    ...node,
    properties: Object.fromEntries(renamed),
    ...(required.length > 0 && { required: required.map((key) => keys.get(key) ?? key) }),
  };
}

export function portableTools(tools: readonly ToolSpec[], notify: (message: string) => void): PortableTools {
  const names = safeToolNames(tools.map((tool) => tool.name));
  const outward = new Map<string, Alias>();
  const inward = new Map<string, Alias>();
  const specs = tools.flatMap((tool, index): ToolSpec[] => {
    const name = names[index] ?? tool.name;
    const keys = new Map<string, string>();
    try {
      const valid = mapSchema(tool.parameters, currentDraft);
      const parameters = objectRoot(mapSchema(valid, (node) => plainNode(renameKeys(node, keys))));
      outward.set(tool.name, { name, keys });
      inward.set(name, { name: tool.name, keys: new Map([...keys].map(([own, sent]) => [sent, own])) });
      return [cleanJson({ name, description: tool.description.trim() ? tool.description : name, parameters })];
    } catch (error) {
      notify(`The tool ${tool.name} is left out: ${messageOf(error)}.`);
      return [];
    }
  });
  const json = JSON.stringify(specs);
  return {
    specs,
    fingerprint: fingerprint(json),
    size: json.length,
    toWire(call: ToolCall): ToolCall {
      const alias = outward.get(call.name);
      const name = alias?.name ?? safeToolNames([call.name])[0] ?? call.name;
      return { ...call, name, arguments: cleanJson(call.arguments, alias?.keys) };
    },
    fromWire(call: ToolCall): ToolCall {
      const alias = inward.get(call.name);
      if (!alias) return call;
      const args = alias.keys.size > 0 ? cleanJson(call.arguments, alias.keys) : call.arguments;
      return { ...call, name: alias.name, arguments: args };
    },
  };
}
