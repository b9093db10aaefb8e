import { messageOf, UsageError } from "../../core/errors.ts";
import { parseYaml, readUserText } from "../../core/files.ts";
import { isObject } from "../../core/types.ts";
import { compileJsonSchema } from "../../core/validation.ts";
import type { Feature } from "../feature.ts";

export const schemaFeature: Feature = async ({ settings }) => {
  if (!settings.schema) return undefined;
  const schema = await parseYaml(readUserText(settings.schema), settings.schema);
  if (!isObject(schema)) throw new UsageError(`${settings.schema} is no JSON Schema: it must be an object.`);
  await compileJsonSchema(schema).catch((error: unknown) => {
    throw new UsageError(`${settings.schema} is no JSON Schema: ${messageOf(error)}`);
  });
  return { agent: { output: { type: "json_schema", name: "answer", schema } } };
};
