import { type PromptResponse, RequestError } from "@agentclientprotocol/sdk";
import type { StopReason } from "../../core/events.ts";
import type { JobResult } from "../../job/result.ts";
import { messageOf, UsageError } from "../../util/errors.ts";

const INVALID_PARAMS = -32_602;
const INTERNAL_ERROR = -32_603;

/** The protocol has no stop reason for a failure, so any other ending is an error. */
const STOP_REASONS: Partial<Record<StopReason, PromptResponse["stopReason"]>> = {
  aborted: "cancelled",
  maxTurns: "max_turn_requests",
  maxDuration: "max_turn_requests",
  maxCost: "max_turn_requests",
  maxTokens: "max_tokens",
  length: "max_tokens",
  guardRail: "refusal",
};

export function requestError(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  return new RequestError(error instanceof UsageError ? INVALID_PARAMS : INTERNAL_ERROR, messageOf(error));
}

/** Either way the client gets the whole result, as `phi run --json` prints it. */
export function promptResponse(result: JobResult): PromptResponse {
  const stopReason = result.exitCode === 0 ? "end_turn" : STOP_REASONS[result.stopReason];
  if (stopReason) return { stopReason, _meta: { phi: result } };
  throw new RequestError(INTERNAL_ERROR, result.error?.message ?? `The run ended with ${result.stopReason}.`, {
    phi: result,
  });
}
