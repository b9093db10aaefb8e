import type { Feature } from "../feature.ts";

export const schemaFeature: Feature = async ({ settings }) => {
  if (!settings.schema) return undefined;
  const schema = await (await import("../answer-schema.ts")).readAnswerSchema(settings.schema);
  return { agent: { output: { type: "json_schema", name: "answer", schema } } };
};
