import { text } from "./schemas.ts";
import { option, toggle } from "./setting.ts";

export const OUTPUT_SETTINGS = {
  json: toggle({ help: "Print one JSON event a line, and the result last", config: false }),
  noDeltas: toggle({ help: "With --json, leave out the pieces of streamed text" }),
  quiet: toggle({ alias: "q", help: "Print no progress" }),
  result: option(text, { value: "FILE", help: "Write the result object to a file", path: true, config: false }),
  schema: option(text, { value: "FILE", help: "The answer must be JSON that fits this JSON Schema", path: true }),
};
