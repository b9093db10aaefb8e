import { diffDetails } from "../../../tools/diff.ts";
import type { CommandUi, Conversation, SlashCommand } from "../../job/conversation.ts";
import type { Earlier } from "../../job/work/carry-on.ts";
import { listPaths } from "../../util/paths.ts";
import { stateOf } from "./find.ts";
import { describeUndone, undo } from "./undo.ts";

/** The session's state, if it has changed files. The conversation holds its lock. */
function changesOf({ agent, environment }: Conversation): Earlier | undefined {
  const state = stateOf(agent.sessionId, environment.env);
  const record = state?.read();
  return state && record && !record.isUndone && !record.isPartial ? { state, record } : undefined;
}

async function diffOf({ state, record }: Earlier): Promise<string> {
  const { before, after } = state.work(record);
  const diffs = record.paths.map(async (path) => {
    const [was, is] = [before, after].map((side) => side.file(path) && new Blob([side.read(path)!]));
    return (await diffDetails(path, was, is ?? new Blob())).diff ?? `${path} has changed.\n`;
  });
  return (await Promise.all(diffs)).join("");
}

export function slashCommands(conversation: Conversation): SlashCommand[] {
  const nothing = (ui: CommandUi): void => ui.notice("info", "This session has changed no file of a git checkout.");
  return [
    {
      name: "diff",
      description: "Show all that this session has changed",
      async run(ui) {
        const changes = changesOf(conversation);
        if (changes?.record.paths.length) ui.show(conversation.mask(await diffOf(changes)).trimEnd());
        else nothing(ui);
      },
    },
    {
      name: "undo",
      description: "Take back all that this session has changed",
      async run(ui) {
        const changes = changesOf(conversation);
        if (!changes) return nothing(ui);
        const choices = [
          { value: "no", label: "Keep them" },
          { value: "yes", label: "Take them back", description: listPaths(changes.record.paths) },
        ];
        if ((await ui.choose("Undo this session's changes?", choices)) !== "yes") return;
        ui.notice("info", describeUndone(await undo(changes.state, conversation.environment.env, false)));
      },
    },
  ];
}
