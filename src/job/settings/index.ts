import type { JsonSchema } from "../../core/types.ts";
import type { Project } from "../project.ts";
import { CONFIG_SETTINGS } from "./config.ts";
import { INPUT_SETTINGS } from "./input.ts";
import { LIMIT_SETTINGS } from "./limits.ts";
import { MCP_SETTINGS } from "./mcp.ts";
import { MODEL_SETTINGS } from "./model.ts";
import { OPENAPI_SETTINGS } from "./openapi.ts";
import { OUTPUT_SETTINGS } from "./output.ts";
import { SAFETY_SETTINGS } from "./safety.ts";
import { SESSION_SETTINGS } from "./session.ts";
import type { Values } from "./setting.ts";
import { TOOL_SETTINGS } from "./tools.ts";
import { VERIFY_SETTINGS } from "./verify.ts";
import { WORKTREE_SETTINGS } from "./worktree.ts";

export const SETTINGS = {
  ...INPUT_SETTINGS,
  ...MODEL_SETTINGS,
  ...OUTPUT_SETTINGS,
  ...VERIFY_SETTINGS,
  ...LIMIT_SETTINGS,
  ...SAFETY_SETTINGS,
  ...WORKTREE_SETTINGS,
  ...TOOL_SETTINGS,
  ...MCP_SETTINGS,
  ...OPENAPI_SETTINGS,
  ...SESSION_SETTINGS,
  ...CONFIG_SETTINGS,
};

/** What flags, the environment or one config file say. */
export type SettingsLayer = Partial<Values<typeof SETTINGS>>;

/** All layers merged, with every path absolute. Plain data, which any number of jobs can share. */
export interface Settings extends Values<typeof SETTINGS> {
  cwd: string;
  project: Project;
  /** A checked schema, in place of the file that `schema` names. */
  answerSchema?: JsonSchema;
  /** The files that were read, weakest first. */
  configFiles: readonly string[];
}
