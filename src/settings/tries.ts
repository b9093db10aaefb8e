import { count, text } from "./schemas.ts";
import { list, option, settingGroup, toggle } from "./setting.ts";

export const TRY_SETTINGS = settingGroup("Done means", ["many"], {
  tries: option(count, {
    value: "N",
    help: "Up to N fresh tries with each model, until one passes --verify",
    default: 1,
    task: "replace",
  }),
  escalate: list(text, {
    value: "BACKEND/ID",
    help: "The next model to try once those before it have failed",
    task: "replace",
  }),
  race: toggle({ help: "Start a model's tries together; the first to pass cancels the others", task: "replace" }),
});
