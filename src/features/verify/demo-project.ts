import { textBlock } from "../../core/messages.ts";
import type { Reply } from "../../core/provider.ts";
import type { JsonObject } from "../../util/types.ts";

// Plain `sh`, so that the demo needs nothing installed.
export const DEMO_FILES: Readonly<Record<string, string>> = {
  "clock.sh": `# Prints a number of seconds as H:MM:SS.
clock() {
  hours=$(($1 / 3600))
  minutes=$(($1 / 60))
  seconds=$(($1 % 60))
  printf '%d:%02d:%d\\n' "$hours" "$minutes" "$seconds"
}
`,
  "test.sh": `. ./clock.sh

expect() {
  [ "$(clock "$1")" = "$2" ] && return
  echo "FAIL: clock $1 gave $(clock "$1"), expected $2"
  exit 1
}

expect 754 0:12:34
expect 5025 1:23:45
expect 3601 1:00:01
echo "3 tests passed"
`,
};

export const DEMO_PROMPT = "The tests fail. Fix clock.sh.";
export const DEMO_VERIFY = "sh test.sh";

function say(text: string): Reply {
  return { content: [textBlock(text)], stopReason: "stop" };
}

function act(text: string, call: { id: string; name: string; arguments: JsonObject }): Reply {
  return { content: [textBlock(text), { type: "toolCall", ...call }], stopReason: "toolUse" };
}

/** The model stops after half of the fix, as real ones do, so that verification has something to catch. */
export const DEMO_REPLIES: readonly Reply[] = [
  act("I'll run the tests first.", { id: "1", name: "bash", arguments: { command: DEMO_VERIFY } }),
  act("The minutes are too high.", { id: "2", name: "read", arguments: { path: "clock.sh" } }),
  act("They still include the hours.", {
    id: "3",
    name: "edit",
    arguments: { path: "clock.sh", old_text: "$1 / 60", new_text: "$1 % 3600 / 60" },
  }),
  say("Fixed: the minutes now start again each hour."),
  act("I stopped too early: the seconds need a leading zero.", {
    id: "4",
    name: "edit",
    arguments: { path: "clock.sh", old_text: "%02d:%d", new_text: "%02d:%02d" },
  }),
  say("Fixed two bugs in clock.sh: the minutes included the hours, and the seconds had no leading zero."),
];
