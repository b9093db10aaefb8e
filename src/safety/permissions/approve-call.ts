import type { ApprovalPolicy, ApprovalRequest } from "../../core/approval.ts";
import type { GateDecision, PendingCall, RunContext } from "../../core/hooks.ts";
import type { Access } from "../../core/tool.ts";
import { oneLine } from "../../util/text.ts";
import type { Awaitable } from "../../util/types.ts";
import type { GuardDeps, GuardedWorkspace } from "../guarded-workspace.ts";
import type { Approvals } from "./approvals.ts";
import type { NeedsApproval, Permission, PermissionRules } from "./permission-rules.ts";
import { allowFlag } from "./rule-syntax.ts";

const MAX_SHOWN = 200;

export interface ApprovalDeps extends Pick<GuardDeps, "permissions" | "secrets" | "onDenial"> {
  /** The embedding program's, on top of the mode and rules. */
  policy?: ApprovalPolicy;
  approvals: Approvals;
  guard: GuardedWorkspace;
}

function judge(
  { call, tool }: PendingCall,
  access: Access | undefined,
  permissions: PermissionRules,
): Awaitable<Permission> {
  if (!access) return permissions.judgeCall(tool.name, call.arguments);
  if (access.kind === "command") return permissions.judgeCommand(access.command, tool.name);
  if (access.kind !== "external") return permissions.judgeFile(access, tool.name);
  return permissions.judgeCall(
    tool.name,
    call.arguments,
    tool.readOnly ? undefined : { destructive: access.destructive },
  );
}

function actionKey(tool: string, target?: string): string {
  return target === undefined ? tool : `${tool}:${target}`;
}

function requestFor({ call, tool }: PendingCall, { reason, target, destructive }: NeedsApproval): ApprovalRequest {
  return {
    title: `Allow ${tool.label ?? tool.name}?`,
    message: `${target ?? JSON.stringify(call.arguments)}\nThis needs approval because ${reason}.`,
    riskLevel: destructive ? "destructive" : "sensitive",
    actionKey: actionKey(tool.name, target),
  };
}

function widened(access: Access | undefined, guard: GuardedWorkspace, by: "rule" | "person"): GateDecision | undefined {
  return access && access.kind !== "external" ? { workspace: guard.widenedFor(access, by) } : undefined;
}

/** Decides a tool call: deny rules, then allow rules, then the mode, then a person. */
export async function approveToolCall(
  pending: PendingCall,
  run: RunContext,
  deps: ApprovalDeps,
): Promise<GateDecision | undefined> {
  const { approvals, guard, secrets } = deps;
  const { call, tool } = pending;
  const asked = tool.access?.(pending.input);
  const access = asked && "path" in asked ? { ...asked, path: guard.locate(asked.path) } : asked;
  let permission = await judge(pending, access, deps.permissions);
  if (permission.status === "denied") {
    return { block: `Denied by the rule ${permission.rule}. Do not try to get around it.` };
  }

  if (access?.kind === "command") {
    const { command } = access;
    const [mask] = secrets.masksIn(command);
    if (mask) return { block: `${mask} stands for a secret and is not its value. Leave it out of the command.` };
    if (permission.status === "allowedByMode" && guard.wasStopped(command)) {
      const reason = "the sandbox stopped it; approved, it may use the network and write in the workspace";
      permission = { status: "ask", reason, flag: allowFlag(tool.name, { command }), target: command };
    }
  }

  if (permission.status === "allowedByRule") return widened(access, guard, "rule");
  const needs = permission.status === "ask" ? permission : undefined;
  const request = (await deps.policy?.(call, tool)) ?? (needs && requestFor(pending, needs));
  if (!request) return undefined;

  // Made before the wait, so that it holds the very file that the person is asked about.
  const decision = needs && widened(access, guard, "person");
  const approval = await approvals.request(request, call, run);
  if (approval.status === "approved") return decision;
  if (approval.status === "refused") {
    return { block: `The user denied this call${approval.reason ? `: ${approval.reason}` : "."}` };
  }

  const { target, reason = request.message, flag = allowFlag(tool.name) } = needs ?? {};
  // Models put scratch files in /tmp by habit, which is no reason to call the run blocked.
  if (
    access?.kind === "write" &&
    access.path === target &&
    (await import("../sandbox/private-tmp.ts")).isNewInTmp(target)
  ) {
    run.notice("warning", `Did not write ${target}: ${reason}. To allow it, pass ${flag}`);
    const scratch = guard.workspace.tempDir() + target.slice("/tmp".length);
    return {
      block: `Not written: ${reason}. For a scratch file use ${scratch}, which is in $TMPDIR. If the task needs the file at this very path, give up and say that it needs ${flag}.`,
    };
  }
  deps.onDenial(secrets.maskData({ tool: tool.name, ...(target !== undefined && { target }), reason, flag }));
  const what = target === undefined ? tool.name : `${tool.name} ${oneLine(target, MAX_SHOWN)}`;
  run.notice("warning", `Denied ${what}: ${reason}. To allow it, pass ${flag}`);
  return {
    block: `Denied: ${reason}, and nobody is there to approve it. The user can allow it with ${flag}. Do not try to get around this.`,
  };
}
