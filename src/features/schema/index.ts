import * as z from "zod";
import { text } from "../../settings/schemas.ts";
import { option, settingGroup } from "../../settings/setting.ts";
import { messageOf } from "../../util/errors.ts";
import type { JsonSchema } from "../../util/types.ts";
import type { Feature } from "../feature.ts";

/** A config file or a task may hold the schema itself. */
function fileOrSchema(): z.ZodType<string | JsonSchema> {
  return z.union([text(), z.looseObject({})], "expected a file or a JSON Schema").superRefine((given, context) => {
    if (typeof given === "string") return;
    const { checkAnswerSchema } = require("./answer-schema.ts") as typeof import("./answer-schema.ts");
    try {
      checkAnswerSchema(given, "it");
    } catch (error) {
      context.addIssue(messageOf(error));
    }
  });
}

const SCHEMA_SETTINGS = settingGroup("Output", ["many", "queue"], {
  schema: option(fileOrSchema, {
    value: "FILE",
    help: "The answer must be JSON that fits this JSON Schema",
    path: true,
    traits: ["judgesRun"],
  }),
});

declare module "../../settings/index.ts" {
  interface DeclaredSettings extends Readonly<typeof SCHEMA_SETTINGS> {}
  interface Settings {
    /** A checked schema, in place of the file that `schema` names. */
    answerSchema?: JsonSchema;
  }
}

export default {
  settings: SCHEMA_SETTINGS,
  async open({ settings: { answerSchema, schema: file }, signal }) {
    const schema =
      answerSchema ?? (file && (await (await import("./answer-schema.ts")).readAnswerSchema(file, signal)));
    return schema ? { agent: { output: { type: "json_schema", name: "answer", schema } } } : undefined;
  },
} satisfies Feature;
