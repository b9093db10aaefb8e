import type { ApprovalPolicy, ApprovalRequest, Denial } from "../core/approval.ts";
import { andThen } from "../core/async.ts";
import type { GateDecision, PendingCall, RunContext } from "../core/hooks.ts";
import { oneLine } from "../core/text.ts";
import type { Access } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import type { Approvals } from "./approvals.ts";
import type { Guard } from "./guard.ts";
import type { NeedsApproval, Policy, Verdict } from "./policy.ts";
import { allowFlag } from "./rules.ts";
import type { Secrets } from "./secrets.ts";

const MAX_SHOWN = 200;

export interface GateParts {
  policy: Policy;
  /** The embedding program's, on top of the mode and rules. */
  ownPolicy?: ApprovalPolicy;
  approvals: Approvals;
  guard: Guard;
  secrets: Secrets;
  onDenial: (denial: Denial) => void;
}

interface Gated {
  pending: PendingCall;
  access?: Access;
  run: RunContext;
  parts: GateParts;
}

function judge({ call, tool }: PendingCall, access: Access | undefined, policy: Policy): Awaitable<Verdict> {
  if (!access) return policy.judgeCall(tool.name, call.arguments);
  if (access.kind === "command") return policy.judgeCommand(tool.name, access.command);
  if (access.kind !== "external") return policy.judgeFile(tool.name, access);
  return policy.judgeCall(tool.name, call.arguments, tool.readOnly ? undefined : { destructive: access.destructive });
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

/** Decides a tool call: deny rules, then allow rules, then the mode, then a person. */
export function gateTool(pending: PendingCall, run: RunContext, parts: GateParts): Awaitable<GateDecision | undefined> {
  const asked = pending.tool.access?.(pending.input);
  const access = asked && "path" in asked ? { ...asked, path: parts.guard.locate(asked.path) } : asked;
  return andThen(judge(pending, access, parts.policy), decide, { pending, access, run, parts });
}

function decide(verdict: Verdict, gated: Gated): Awaitable<GateDecision | undefined> {
  const { pending, access, parts } = gated;
  const { guard, secrets } = parts;
  const { tool } = pending;
  if (verdict.status === "denied") return { block: `Denied by the rule ${verdict.rule}. Do not try to get around it.` };

  if (access?.kind === "command") {
    const { command } = access;
    const [mask] = secrets.masksIn(command);
    if (mask) return { block: `${mask} stands for a secret and is not its value. Leave it out of the command.` };
    if (verdict.status === "permitted" && guard.wasStopped(command)) {
      const reason = "the sandbox stopped it; approved, it may use the network and write in the workspace";
      verdict = { status: "ask", reason, flag: allowFlag(tool.name, { command }), target: command };
    }
  }

  if (verdict.status === "granted") return widened(access, guard);
  return verdict.status === "ask" || parts.ownPolicy ? ask(verdict, gated) : undefined;
}

function widened(access: Access | undefined, guard: Guard): GateDecision | undefined {
  return access && access.kind !== "external" ? { workspace: guard.widenedFor(access) } : undefined;
}

async function ask(verdict: Verdict, { pending, access, run, parts }: Gated): Promise<GateDecision | undefined> {
  const { approvals, guard, secrets } = parts;
  const { call, tool } = pending;
  const needs = verdict.status === "ask" ? verdict : undefined;
  const request = (await parts.ownPolicy?.(call, tool)) ?? (needs && requestFor(pending, needs));
  if (!request) return undefined;

  // Made before the wait, so that it holds the very file that the person is asked about.
  const decision = needs && widened(access, guard);
  const approval = await approvals.request(request, call, run);
  if (approval.status === "allowed") return decision;
  if (approval.status === "refused") {
    return { block: `The user denied this call${approval.reason ? `: ${approval.reason}` : "."}` };
  }

  const { target, reason = request.message, flag = allowFlag(tool.name) } = needs ?? {};
  // Models put scratch files in /tmp by habit, which is no reason to call the run blocked.
  if (
    access?.kind === "write" &&
    access.path === target &&
    (await import("./sandbox/private-tmp.ts")).isNewInTmp(target)
  ) {
    run.notice("warning", `Did not write ${target}: ${reason}. To allow it, pass ${flag}`);
    const scratch = guard.workspace.tempDir() + target.slice("/tmp".length);
    return {
      block: `Not written: ${reason}. For a scratch file use ${scratch}, which is in $TMPDIR. If the task needs the file at this very path, give up and say that it needs ${flag}.`,
    };
  }
  parts.onDenial(secrets.maskData({ tool: tool.name, ...(target !== undefined && { target }), reason, flag }));
  const what = target === undefined ? tool.name : `${tool.name} ${oneLine(target, MAX_SHOWN)}`;
  run.notice("warning", `Denied ${what}: ${reason}. To allow it, pass ${flag}`);
  return {
    block: `Denied: ${reason}, and nobody is there to approve it. The user can allow it with ${flag}. Do not try to get around this.`,
  };
}
