import { command, JSON_FLAG } from "../../command/command.ts";
import { toggle } from "../../settings/setting.ts";
import { UsageError } from "../../util/errors.ts";
import { latestState, stateOf } from "./find.ts";
import { describeUndone, undo } from "./undo.ts";

export const undoCommand = command({
  meta: { description: "Put the checkout back as it was before a run, with its uncommitted work and history" },
  example: "phi undo\nphi undo 20270102_1a2b3c4d",
  args: {
    session: {
      type: "positional",
      description: "A session's id; by default the newest in this checkout",
      required: false,
    },
  },
  flags: { force: toggle({ help: "Overwrite what has changed again since the run" }), ...JSON_FLAG },
  async run({
    args: { session },
    data: {
      cli,
      flags: { force = false, json },
    },
  }): Promise<void> {
    const state = session ? stateOf(session, cli.env) : latestState(cli.cwd, cli.env);
    if (!state) {
      throw new UsageError(
        session ? `Session ${session} has nothing to undo.` : "There is no run to undo in this checkout.",
      );
    }
    using lock = state.lock();
    if (!lock) throw new UsageError(`Session ${state.id} is still running.`);
    const undone = await undo(state, cli.env, force);
    return json ? cli.printJson(undone) : cli.print(describeUndone(undone));
  },
});
