import { text } from "../../settings/schemas.ts";
import { option, settingGroup } from "../../settings/setting.ts";
import type { JsonSchema } from "../../util/types.ts";
import type { Feature } from "../feature.ts";

const SCHEMA_SETTINGS = settingGroup("Output", ["many", "queue"], {
  schema: option(text, {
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
