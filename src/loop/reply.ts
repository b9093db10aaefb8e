import { andThen } from "../core/async.ts";
import { PhiError, ProviderError } from "../core/errors.ts";
import type { Ending } from "../core/events.ts";
import type { ModelFailure, SideRequest } from "../core/hooks.ts";
import { type AssistantMessage, isSendable } from "../core/messages.ts";
import type { ModelRequest, Reply } from "../core/provider.ts";
import { callModel } from "./model-call.ts";
import { messageFrom, ReplyStream } from "./reply-stream.ts";
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import type { TurnLog } from "./turn-log.ts";

/** Bounds hooks that would ask for another try for ever. */
const MAX_RECOVERIES = 16;

export interface TurnReply {
  message: AssistantMessage;
  /** Present if no reply came; `message` then holds what had arrived. */
  failure?: Ending;
}

/** Asks the model for the turn's reply, streams it as events and stores it. Appended messages are then held. */
export async function requestReply(run: Run, first: ModelRequest, log: TurnLog): Promise<TurnReply> {
  let request = first;
  const opening = messageFrom(request.model, { content: [], stopReason: "stop" });
  const starting = run.events.emit({ type: "message_start", message: opening });
  if (starting) await starting;

  const stream = new ReplyStream(run, log);
  let message: AssistantMessage;
  let failure: Ending | undefined;
  try {
    let reply: Reply | undefined;
    for (let recoveries = 0; !reply; recoveries++) {
      try {
        reply = await callModel(run, request, stream);
      } catch (error) {
        request = await recover(run, error, { request, recoveries });
      }
    }
    message = messageFrom(request.model, reply);
    if (!isSendable(message)) failure = run.endingFor(replyError(reply));
  } catch (error) {
    failure = run.endingFor(error);
    const stopReason = run.signal.aborted ? "aborted" : "error";
    message = messageFrom(request.model, {
      content: stream.blocks,
      stopReason,
      errorMessage: failure.error?.message,
    });
  }
  stream.end();

  const final = failure ? message : run.hooks.call("afterCompletion", message);
  const stored = andThen(final, run.writer.closeReply);
  return { message: stored instanceof Promise ? await stored : stored, failure };
}

export async function completeAside(run: Run, side: SideRequest): Promise<AssistantMessage> {
  const model = side.model ?? run.model;
  const reply = await callModel(run, { cache: "disabled", ...side, model, sessionId: run.sessionId, tools: [] });
  const message = messageFrom(model, reply);
  if (!isSendable(message)) throw replyError(reply);
  return message;
}

/** Gives the request to try next if a hook asks for that, and else throws the error. */
async function recover(run: Run, error: unknown, failed: Omit<ModelFailure, "error">): Promise<ModelRequest> {
  if (!(error instanceof ProviderError) || run.signal.aborted || failed.recoveries >= MAX_RECOVERIES) throw error;
  let retry: boolean | void = false;
  for (const hook of run.hooks.of("onModelError")) {
    retry ||= await run.hooks.settled("onModelError", Promise.try(hook, { error, ...failed }, run));
  }
  if (!retry) throw error;
  const { kind, message } = error;
  await run.emit({ type: "retry", attempt: failed.recoveries + 1, delayMs: 0, error: { kind, message } });
  return buildRequest(run);
}

function replyError(reply: Reply): PhiError {
  return new PhiError(
    "provider",
    reply.errorMessage ?? `The model stopped with "${reply.rawStopReason ?? reply.stopReason}".`,
  );
}
