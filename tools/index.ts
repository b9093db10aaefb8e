import type { Tool } from "../src/core/tool.ts";
import { bash } from "./bash.ts";
import { edit } from "./edit.ts";
import { grep } from "./grep.ts";
import { ls } from "./ls.ts";
import { read } from "./read.ts";
import { write } from "./write.ts";

/** The tools that a coding agent needs. They act on the workspace of the agent that has them. */
export function defaultTools(): Tool[] {
  return [bash, read, write, edit, ls, grep];
}
