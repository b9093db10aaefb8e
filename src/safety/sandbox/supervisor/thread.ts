import { ERRNO, KernelError, systemCall } from "../../../workspace/kernel.ts";
import { dropCapabilities } from "../capabilities.ts";
import { type Answer, type Handlers, PendingCall, preferSameCpu } from "./call.ts";
import { Descriptors } from "./descriptors.ts";
import type { Start, Supervision } from "./index.ts";
import { pendingOn } from "./messages.ts";
import { metadataHandlers } from "./metadata.ts";
import { signalHandlers } from "./signals.ts";
import { socketHandlers } from "./sockets.ts";
import { WritablePlaces, writeHandlers } from "./writes.ts";

const POLLIN = 1;
const RETRY_EVERY_MS = 1;
const SWEEP_EVERY_MS = 50;

function hasCallWithin(listener: number, ms: number): boolean {
  return systemCall("ppoll", Int32Array.of(listener, POLLIN), 1, Uint32Array.of(0, 0, ms * 1e6, 0)) > 0;
}

/** Whatever goes wrong, the call fails. */
function answerOf(handlers: Handlers, call: PendingCall): Answer {
  try {
    return handlers[call.name]?.(call) ?? -ERRNO.ENOSYS;
  } catch (error) {
    return error instanceof KernelError ? -error.errno : -ERRNO.EACCES;
  }
}

function supervise(supervision: Supervision): never {
  const { listener, alone } = supervision;
  const descriptors = new Descriptors(supervision);
  const places = new WritablePlaces(supervision);
  /** Work that would block. Each is tried until it says that it is done. */
  const unfinished = new Set<() => boolean>();
  const handlers: Handlers = {
    ...writeHandlers(places),
    ...(alone && metadataHandlers(places)),
    ...signalHandlers(supervision),
    ...socketHandlers({ ...supervision, descriptors, places, retry: (work) => void unfinished.add(work) }),
  };
  preferSameCpu(listener);

  for (let swept = 0; ;) {
    const patience = unfinished.size > 0 ? RETRY_EVERY_MS : descriptors.holdsAny ? SWEEP_EVERY_MS : undefined;
    const call = (patience === undefined || hasCallWithin(listener, patience)) && PendingCall.receive(listener);
    if (call) call.answer(answerOf(handlers, call));
    for (const work of unfinished) if (work()) unfinished.delete(work);
    if (descriptors.holdsAny && performance.now() - swept >= SWEEP_EVERY_MS) {
      descriptors.sweep();
      swept = performance.now();
    }
  }
}

// What it does for a command, it does with no more power than the command has.
dropCapabilities();
addEventListener("message", (event) => {
  const { options, reports, sent } = event.data as Start;
  const send = (report: object): void => {
    reports.postMessage(report);
    Atomics.add(sent, 0, 1);
  };
  supervise({
    ...options,
    report: send,
    announce: send,
    takeSharedFiles: () => [...pendingOn<string[]>(reports)].flat(),
  });
});
