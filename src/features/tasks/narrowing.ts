import { jobTools } from "../../job/tools.ts";
import { isWider } from "../../safety/permissions/permission-rules.ts";
import type { Settings, SettingsLayer } from "../../settings/index.ts";
import type { SettingTable } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";

const LIMITS = ["maxTurns", "maxTokens", "maxCost", "timeout"];
/** These say what the answer must be like and when the job is done, and permit nothing. */
const HARMLESS = [
  "system",
  "appendSystem",
  "thinking",
  "verifyAttempts",
  "tries",
  "race",
  "worktree",
  "ifFailing",
  "expectChanges",
];

function toolNames(settings: Settings, tools: Settings["tools"]): string[] {
  return jobTools({ ...settings, tools }).tools.map(({ name }) => name);
}

/** Whether the job could do nothing with this value that it cannot do without it. An unknown key never passes. */
function narrows(key: string, asked: SettingsLayer, ceiling: Settings, table: SettingTable): boolean {
  const value: unknown = Reflect.get(asked, key);
  const present: unknown = Reflect.get(ceiling, key);
  const isUnset = present === table[key]?.default;
  const offered = toolNames(ceiling, ceiling.tools);
  if (value === present) return true;
  // `!PATTERN` makes an exception.
  if (table[key]?.task === "add") return ![value].flat().some((item) => String(item).startsWith("!"));
  if (table[key]?.task === "subset") return [value].flat().every((item) => [present].flat().includes(item));
  if (LIMITS.includes(key)) return Number(value) <= Number(present ?? Infinity);
  if (HARMLESS.includes(key)) return isUnset;
  switch (key) {
    case "mode":
      return !isWider(asked.mode ?? ceiling.mode, ceiling.mode);
    case "network":
      return !value;
    case "tools":
      return toolNames(ceiling, asked.tools).every((name) => offered.includes(name));
    case "schema":
      return isUnset && typeof value !== "string";
    // It runs where the model's own commands do, but no rule is asked about it.
    case "verify":
    case "finalCheck":
      return isUnset && offered.includes("bash") && ceiling.deny.length === 0 && !ceiling.inheritedDeny?.length;
    default:
      return false;
  }
}

/** For a task that came with a checkout which is not trusted. */
export function refuseWidening(path: string, asked: SettingsLayer, ceiling: Settings, table: SettingTable): void {
  const wider = Object.keys(asked).find((key) => !narrows(key, asked, ceiling, table));
  if (wider) throw needsTrust(path, wider);
}

export function needsTrust(path: string, key: string): UsageError {
  const problem = "asks for more than a task may have in a project that is not trusted";
  return new UsageError(`${path}: ${key} ${problem}. Read the file and run phi trust, or pass --trust.`);
}
