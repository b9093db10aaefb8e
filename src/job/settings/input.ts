import { text } from "./schemas.ts";
import { list, option, toggle } from "./setting.ts";

export const INPUT_SETTINGS = {
  files: list(text, {
    flag: "file",
    alias: "f",
    value: "PATH",
    help: "Add a text file or image to the prompt",
    path: true,
    config: false,
  }),
  noStdin: toggle({ help: "Do not read standard input", config: false }),
  cwd: option(text, {
    alias: "C",
    value: "DIR",
    help: "Work in this directory; other paths are relative to it",
    config: false,
  }),
  system: option(text, { value: "TEXT", help: "Replace the system prompt" }),
  appendSystem: option(text, { value: "TEXT", help: "Add to the system prompt" }),
  commands: list(text, { flag: "command", value: "'/NAME ARGS'", help: "Run an extension's command first" }),
};
