import { allProcesses, processStat } from "../../../util/process.ts";
import { ERRNO } from "../../../workspace/kernel.ts";
import type { Answer, Handlers, PendingCall } from "./call.ts";
import type { Supervision } from "./index.ts";

/** The helper adopts every orphan, so each command's process descends from it. Undefined if there is no such process. */
export function isCommand(pid: number): boolean | undefined {
  const parent = processStat(pid)?.parent;
  if (parent === undefined) return undefined;
  // If the parent has just ended, the process has another by now.
  return (
    parent === process.pid ||
    (parent > 0 && (isCommand(parent) ?? (processStat(pid)?.parent !== parent && isCommand(pid))))
  );
}

/** A group lies in one session, and each command has a session of its own, so any member speaks for all. */
function isCommandGroup(group: number): boolean | undefined {
  const member = processStat(group) ?? allProcesses().find((one) => one.group === group);
  return member && isCommand(member.pid);
}

/** Keeps signals and limits from processes outside the sandbox. The target is a number, which cannot change meanwhile. */
export function signalHandlers({ report }: Supervision): Handlers {
  function judge(target: number): Answer {
    const own = target === 0 || (target > 0 ? isCommand(target) : isCommandGroup(-target));
    if (own === undefined) return -ERRNO.ESRCH;
    if (own) return "continue";
    report({ kind: "signal", pid: Math.abs(target) });
    return -ERRNO.EPERM;
  }

  const byFirst = (call: PendingCall): Answer => judge(call.int(0));
  return {
    ...{ kill: byFirst, tkill: byFirst, tgkill: byFirst, rt_sigqueueinfo: byFirst, rt_tgsigqueueinfo: byFirst },
    fcntl: (call) => judge(call.int(2)),
    prlimit64: (call) => (call.pointer(2) === 0 ? "continue" : byFirst(call)),
  };
}
