import type { Hooks } from "../../core/hooks.ts";
import type { Tool } from "../../core/tool.ts";
import type { Safety } from "../../safety/index.ts";
import type { Awaitable } from "../../util/types.ts";
import type { JobContext, JobPlugin } from "../feature.ts";
import type { JobWork } from "./job-work.ts";

/** Tells the work of each call that may change files. Until the first of them, `open` is not called. */
export function workPlugin(
  { settings, environment }: Pick<JobContext, "settings" | "environment">,
  safety: Safety,
  open: () => Awaitable<JobWork>,
): JobPlugin {
  let work: Promise<JobWork> | undefined;
  // In read-only mode, a person or a rule can still permit a change.
  const canPermit = environment.person !== undefined || settings.allow.length > 0;
  const mayChange = (tool: Tool | undefined): boolean =>
    tool !== undefined && !tool.readOnly && !tool.redirect && (canPermit || safety.mode !== "read-only");
  const hooks: Hooks = {
    subAgents: true,
    // The start is noted and the sandbox started while the model is still writing its call, whose gate reports a failure.
    onStream({ message }, { tools }) {
      const block = message.content.at(-1);
      if (block?.type !== "toolCall" || !mayChange(tools.find(({ name }) => name === block.name))) return;
      if (block.name === "bash") safety.warmUp();
      if (work) return;
      work = Promise.try(open);
      work.then((opened) => opened.tracker()).catch(() => {});
    },
    gateTool: async (call) =>
      mayChange(call.tool) ? (await (work ??= Promise.try(open))).beforeCall(call) : undefined,
    afterTool: async (call) => (mayChange(call.tool) ? (await work)?.afterCall(call) : undefined),
  };
  return { agent: { hooks: [hooks] }, finish: async (result) => (await work)?.finish(result) };
}
