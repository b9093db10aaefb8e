import type { AgentEvent } from "../../src/core/events.ts";

// What the reference says that no declaration holds.

export const EVENTS: Record<AgentEvent["type"], string> = {
  agent_start: "A run begins",
  turn_start: "A model call is about to be made",
  turn_end: "Its reply and all its tool calls are done",
  message_start: "A message begins",
  message_update: "A piece of a streamed reply. `--no-deltas` leaves these out",
  message_end: "A message is complete",
  tool_execution_start: "A tool call begins",
  tool_execution_update: "New output of a tool that is still running",
  tool_execution_end: "A tool call is done, has failed or was denied",
  awaiting_approval: "A person is being asked to approve a call; never in an unattended run",
  plan_updated: "The model has changed its plan",
  user_event: "A tool's progress or data, or an event of a sub-agent",
  retry: "A model call has failed and will be made again",
  compaction_start: "The model's view of the history is being shortened",
  compaction_end: "It has been shortened",
  revert_applied: "The model has gone back to an earlier point",
  checkpoint: "The conversation can be saved here; only in the library",
  notice: "Something that a person should know",
  run_cancelled: "The run was aborted",
  agent_end: "The run is over",
};

export const EXIT_CODES: [code: string, meaning: string][] = [
  ["0", "Done"],
  ["1", "Failed, or the model gave up"],
  ["2", "Bad usage or config; no model was called"],
  ["3", "A limit was reached"],
  ["4", "Verification still fails"],
  ["5", "A call needed an approval that nobody could give"],
  ["75", "The provider is unavailable; try again later"],
  ["128 + n", "Signal n"],
];

/** Those that belong to no setting. */
export const VARIABLES: Record<string, string> = {
  PHI_HOME: "Where config, sessions and extensions are kept; `~/.phi` by default",
  PHI_COST_PER_1K_TOKENS: "`INPUT,OUTPUT` in USD, in place of every model's [price](models.md#prices)",
  PHI_METRICS_ENABLED: "`false` stores no [metrics](metrics.md)",
  PHI_NODE_ID: "Names this machine in metrics and traces",
  PHI_EXTENSIONS: "`off` loads no [extensions](extensions.md)",
  PHI_SERVE_TOKEN: "The bearer token that [`phi serve`](mcp.md) demands over HTTP",
  PHI_QUEUE_URL: "In place of `--queue`, for [batches](batch.md) and workers",
  PHI_SANDBOX: "Chooses the [sandbox](safety.md): `bubblewrap`, `landlock`, `sandbox-exec` or `none`",
  PHI_COPY: "`plain` makes a [private copy](results.md) by copying files, even where an overlay could be mounted",
  PHI_POLICY: "A [policy file](safety.md) that holds beside `/etc/phi/policy.yaml`",
  PHI_DEBUG: "Adds a stack trace to an unexpected error",
  PHI_COMMAND_ID: "Set by phi for each [command](tools.md), to find its daemons",
  PHI_ANSWER: "Set by phi for a [check](results.md): a file that holds the model's answer",
  PHI_FILE: "Set by phi for an `afterEdit` [hook](hooks.md): the file that was changed",
  NO_COLOR: "Turns colours off",
};
