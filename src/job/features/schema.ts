import type { Feature } from "../feature.ts";

export const schemaFeature: Feature = async ({ settings, signal }) => {
  const { answerSchema, schema: file } = settings;
  const schema = answerSchema ?? (file && (await (await import("../answer-schema.ts")).readAnswerSchema(file, signal)));
  if (!schema) return undefined;
  return { agent: { output: { type: "json_schema", name: "answer", schema } } };
};
