import type { ApprovalAnswer, ApprovalRequest } from "../../core/approval.ts";
import type { ToolCall } from "../../core/messages.ts";
import type { Question } from "../../core/person.ts";
import { proposedChange } from "../../job/proposed-change.ts";
import { revealed, wrap } from "./layout.ts";
import type { Screen } from "./screen.ts";
import { drawDiff, readDiff } from "./transcript/diff.ts";

const APPROVAL_CHOICES = [
  { value: "allow_once", label: "Allow once" },
  { value: "allow_always", label: "Allow for this session" },
  { value: "deny", label: "Deny" },
  { value: "explain", label: "Deny, and say why" },
] as const;

export interface PendingApproval {
  request: ApprovalRequest;
  /** What the call would change. */
  diff?: string;
  signal: AbortSignal;
}

/** Gives nothing if the person wants the whole run stopped. */
export async function askApproval(screen: Screen, pending: PendingApproval): Promise<ApprovalAnswer | undefined> {
  const { request, diff, signal } = pending;
  const danger = request.riskLevel === "destructive";
  const changes = readDiff(revealed(diff?.replaceAll("\r\n", "\n") ?? ""));
  const body = (width: number): string[] => [
    ...wrap(revealed(request.message), width),
    ...(changes.length > 0 ? ["", ...drawDiff(changes, width)] : []),
  ];
  const initial = danger ? "deny" : "allow_once";
  const menu = { title: request.title, body, choices: APPROVAL_CHOICES, initial, danger, escape: "stop" } as const;

  await screen.composer.untilPause(signal);
  for (;;) {
    const answer = await screen.ask(menu, signal);
    if (answer !== "explain") return answer;
    const denial = await screen.ask<ApprovalAnswer>(
      {
        title: "Why not?",
        field: "Tell the model what to do instead",
        choices: [],
        typed: (deny) => ({ label: "Deny", value: deny ? { deny } : "deny" }),
        escape: "back",
      },
      signal,
    );
    if (denial) return denial;
  }
}

export async function askQuestion(screen: Screen, question: Question, signal: AbortSignal): Promise<boolean> {
  const { title, message, yes = "Yes", no = "No", danger } = question;
  const choices = [
    { label: yes, value: true },
    { label: no, value: false },
  ];
  const body = message ? (width: number): string[] => wrap(revealed(message), width) : undefined;
  await screen.composer.untilPause(signal).catch(() => {});
  return (await screen.ask({ title, body, choices, danger, initial: !danger, escape: "decline" }, signal)) ?? false;
}

/** The diff that a call to `write` or `edit` would make. */
export async function proposedDiff(call: ToolCall, cwd: string): Promise<string | undefined> {
  const change = await proposedChange(call, async (path) =>
    (await import("../../workspace/files.ts")).openFile(cwd, path),
  );
  if (!change) return undefined;
  const { path, before = "", after } = change;
  const { diff } = await (
    await import("../../../tools/diff.ts")
  ).diffDetails(path, new Blob([before]), new Blob([after]));
  // Too large a change to compare line by line must still be seen.
  const signed = (sign: string, lines: string): string => lines && `${lines.trimEnd().replace(/^/gm, sign)}\n`;
  return diff ?? `@@ -1 +1 @@\n${signed("-", before)}${signed("+", after)}`;
}
