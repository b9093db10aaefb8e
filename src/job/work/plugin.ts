import type { Hooks, PendingCall } from "../../core/hooks.ts";
import type { Safety } from "../../safety/index.ts";
import type { Awaitable } from "../../util/types.ts";
import type { JobContext, JobPlugin } from "../feature.ts";
import { JobWork } from "./job-work.ts";

/** Tells the work of each call that may change files. Until the first of them, `open` is not called. */
export function workPlugin(
  { settings, environment }: Pick<JobContext, "settings" | "environment">,
  safety: Safety,
  open: () => Awaitable<JobWork>,
): JobPlugin {
  let work: Awaitable<JobWork> | undefined;
  // In read-only mode, a person or a rule can still permit a change.
  const canPermit = environment.person !== undefined || settings.allow.length > 0;
  const mayChange = ({ tool }: PendingCall): boolean =>
    !tool.readOnly && !tool.redirect && (canPermit || safety.mode !== "read-only");
  const hooks: Hooks = {
    subAgents: true,
    gateTool: async (call) => (mayChange(call) ? (await (work ??= open())).beforeCall(call) : undefined),
    afterTool: async (call) => (mayChange(call) ? (await work)?.afterCall(call) : undefined),
  };
  return { agent: { hooks: [hooks] }, finish: async (result) => (await work)?.finish(result) };
}
