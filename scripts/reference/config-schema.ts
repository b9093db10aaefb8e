import * as z from "zod";
import { SETTINGS } from "../../src/features/index.ts";
import type { Setting } from "../../src/settings/setting.ts";
import type { JsonSchema } from "../../src/util/types.ts";

const VARIABLE = { type: "string", pattern: "\\$\\{" };

export const CONFIG_KEYS = Object.entries<Setting>(SETTINGS).filter(([, setting]) => setting.config !== false);

/** What a setting accepts. zod does not describe preprocessing, by which a list may be given as its one item. */
function accepted(setting: Setting): JsonSchema {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(setting.schema(), {
    target: "draft-7",
    io: "input",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema._zod.def.type !== "pipe" || jsonSchema.type !== "array") return;
      const { type, items } = jsonSchema;
      delete jsonSchema.type;
      delete jsonSchema.items;
      Object.assign(jsonSchema, { anyOf: [{ type, items }, items] });
    },
  });
  return schema.enum && setting.expand !== false ? { anyOf: [schema, VARIABLE] } : schema;
}

export function configSchema(): JsonSchema {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "phi's config.yaml",
    type: "object",
    properties: Object.fromEntries(
      CONFIG_KEYS.map(([key, setting]) => [key, { description: setting.help, ...accepted(setting) }]),
    ),
    additionalProperties: false,
  };
}
