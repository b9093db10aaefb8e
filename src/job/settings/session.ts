import type * as z from "zod";
import { isSessionId } from "../../core/session-id.ts";
import { scalar, text } from "./schemas.ts";
import { list, option, toggle } from "./setting.ts";

function sessionId(): z.ZodType<string> {
  return scalar('1 to 128 letters, digits, "_" and "-"', (given) => (isSessionId(given) ? given : undefined));
}

function keyAndValue(): z.ZodType<string> {
  return scalar("KEY=VALUE", (given) => (/^\s*[^\s=][^=]*=/.test(given) ? given : undefined));
}

export const SESSION_SETTINGS = {
  session: option(sessionId, {
    value: "ID",
    env: "PHI_SESSION_ID",
    help: "Resume this session, or start one under this id",
    config: false,
  }),
  continue: toggle({ alias: "c", help: "Resume the newest session of this directory", config: false }),
  fork: toggle({ help: "With --session or --continue, go on in a copy", config: false }),
  noSession: toggle({ help: "Store neither the session nor its metrics" }),
  meta: list(keyAndValue, { value: "KEY=VALUE", help: "Label the session's metrics" }),
  report: option(text, { value: "FILE.html", help: "Write a page that shows the session", path: true, config: false }),
};

/** The key and value of a `meta` item. */
export function labelOf(pair: string): [key: string, value: string] {
  const [key = "", ...value] = pair.split("=");
  return [key.trim(), value.join("=")];
}
