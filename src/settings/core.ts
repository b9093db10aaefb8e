import type * as z from "zod";
import { CODING_LIMITS, CODING_RETRIES } from "../agent/coding-agent.ts";
import { isSessionId } from "../core/session-id.ts";
import { MODEL_SETTINGS } from "./model.ts";
import { SAFETY_SETTINGS } from "./safety.ts";
import { count, dollars, duration, scalar, text } from "./schemas.ts";
import { EVERYWHERE, list, option, settingGroup, toggle, WITH_MODEL } from "./setting.ts";
import { TOOL_SETTINGS } from "./tools.ts";
import { TRY_SETTINGS } from "./tries.ts";
import { COPY_SETTINGS } from "./working-copy.ts";

const sessionId = (): z.ZodType<string> =>
  scalar('1 to 128 letters, digits, "_" and "-"', (given) => (isSessionId(given) ? given : undefined));
const keyAndValue = (): z.ZodType<string> =>
  scalar("KEY=VALUE", (given) => (/^\s*[^\s=][^=]*=/.test(given) ? given : undefined));

export const INPUT_SETTINGS = settingGroup("Input", [], {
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
    scope: [...EVERYWHERE, "queue"],
    config: false,
  }),
  system: option(text, { value: "TEXT", help: "Replace the system prompt", scope: WITH_MODEL, task: "replace" }),
  appendSystem: option(text, { value: "TEXT", help: "Add to the system prompt", scope: WITH_MODEL, task: "replace" }),
});

const OUTPUT_SETTINGS = settingGroup("Output", ["replay"], {
  json: toggle({ help: "Print one JSON event a line, and the result last", config: false }),
  noDeltas: toggle({ help: "With --json, leave out the pieces of streamed text" }),
  quiet: toggle({ alias: "q", help: "Print no progress", scope: ["many", "replay", "queue"] }),
  result: option(text, {
    value: "FILE",
    help: "Write the result object to a file",
    traits: ["outputFile"],
    path: true,
    config: false,
  }),
});

const LIMIT_SETTINGS = settingGroup("Limits", WITH_MODEL, {
  maxTurns: option(count, {
    value: "N",
    help: "The most model calls, those of sub-agents included",
    task: "replace",
    default: CODING_LIMITS.maxTurns,
  }),
  maxTokens: option(count, {
    value: "N",
    help: "The most input and output tokens; cache reads do not count",
    task: "replace",
    default: CODING_LIMITS.maxTotalTokens,
    shownDefault: "10M",
  }),
  maxCost: option(dollars, { value: "USD", help: "Start no model call once this much is spent", task: "replace" }),
  timeout: option(duration, {
    value: "DURATION",
    help: "The longest that the job may take",
    scope: EVERYWHERE,
    task: "replace",
    default: CODING_LIMITS.maxDurationMs,
    shownDefault: "1h",
  }),
  idleTimeout: option(duration, {
    value: "DURATION",
    help: "Try again when the model is silent for this long",
    shownDefault: "5m",
  }),
  retries: option(() => count(0), {
    value: "N",
    help: "How often to try a failed model call again",
    default: CODING_RETRIES,
  }),
});

const SESSION_SETTINGS = settingGroup("Session", ["app"], {
  session: option(sessionId, {
    value: "ID",
    env: "PHI_SESSION_ID",
    help: "Resume this session, or start one under this id",
    config: false,
  }),
  continue: toggle({ alias: "c", help: "Resume the newest session of this directory", config: false }),
  fork: toggle({ help: "With --session or --continue, go on in a copy", config: false }),
  noSession: toggle({ help: "Store neither the session nor its metrics", scope: [...WITH_MODEL, "queue"] }),
  meta: list(keyAndValue, {
    value: "KEY=VALUE",
    help: "Label the session's metrics",
    group: "Output",
    scope: [...WITH_MODEL, "queue"],
  }),
});

/** The key and value of a `meta` item. */
export function labelOf(pair: string): [key: string, value: string] {
  const [key = "", ...value] = pair.split("=");
  return [key.trim(), value.join("=")];
}

export const CONFIG_SETTINGS = settingGroup("Config", [...EVERYWHERE, "queue"], {
  config: list(text, {
    value: "FILE",
    help: "Read this config file too, above those before it",
    path: true,
    config: false,
  }),
  isolated: toggle({
    help: "Load no config, instructions, skills or extensions from home or project",
    config: false,
  }),
  trust: toggle({ help: "Load the project's config, MCP servers and extensions", group: "Safety", config: false }),
});

/** Those of every job. Features add their own. */
export const CORE_SETTINGS = {
  ...INPUT_SETTINGS,
  ...MODEL_SETTINGS,
  ...OUTPUT_SETTINGS,
  ...LIMIT_SETTINGS,
  ...SAFETY_SETTINGS,
  ...COPY_SETTINGS,
  ...TRY_SETTINGS,
  ...TOOL_SETTINGS,
  ...SESSION_SETTINGS,
  ...CONFIG_SETTINGS,
};
