import type { Awaitable } from "../../../src/util/types.ts";
import type { ModelRequest } from "./request.ts";

export interface ScriptedCall {
  name: string;
  /** An object, or raw argument text, which is sent as it is even if it is not JSON. */
  args?: object | string;
  id?: string;
}

/** Disjoint counts. Each protocol reports them in its own way. */
export interface Tokens {
  input: number;
  /** Includes `reasoning`. */
  output: number;
  reasoning: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Failure {
  status: number;
  message: string;
  /** The vendor's name for the error, such as `overloaded_error`. By default it follows from the status. */
  type?: string;
  code?: string;
  headers?: Record<string, string>;
  /** Google's `error.details`. */
  details?: object[];
}

/** What happens in place of the stream's end, once its content has been sent. */
export type Fault = { kind: "error"; failure: Failure } | { kind: "close" | "reset" | "silence" | "pings" };

export interface Reply {
  thinking?: string;
  text?: string;
  calls?: ScriptedCall[];
  /** `length` and `refusal` become the protocol's own words for them. Anything else is sent as it is. */
  stop?: string;
  /** A count left out follows from the size of the request or reply. With `null`, no usage is reported. */
  usage?: Partial<Tokens> | null;
  /** The service tier that the reply names. By default, `flex` if the request asked for it. */
  tier?: string;
  /** USD, as OpenRouter reports it. */
  cost?: number;
  /** Characters in each delta. By default a block is one delta. */
  chunkSize?: number;
  /** A pause before each event of the stream. */
  delayMs?: number;
  fault?: Fault;
}

export type Step = { reply: Reply } | { failure: Failure };
export type StepMaker = (request: ModelRequest, index: number) => Awaitable<Step>;
export type Script = readonly (Step | StepMaker)[] | StepMaker;

export function reply(parts: Reply): Step {
  return { reply: parts };
}

export function say(text: string, options?: Reply): Step {
  return reply({ ...options, text });
}

export function call(name: string, args: object | string = {}, options: Reply & { id?: string } = {}): Step {
  return reply({ ...options, calls: [{ name, args, id: options.id }] });
}

/** An HTTP error in the vendor's shape. */
export function fail(status: number, details?: Partial<Failure>): Step {
  return { failure: { status, message: `Scripted failure ${status}`, ...details } };
}

/** HTTP 200, then `partial`, then an error event: by default, that the service is overloaded. */
export function failMidStream(partial?: Reply, details?: Partial<Failure>): Step {
  return reply({ ...partial, fault: { kind: "error", failure: { status: 529, message: "Overloaded", ...details } } });
}

/** Sends `partial`, then ends the response in good order with no finish event. */
export function closeEarly(partial?: Reply): Step {
  return reply({ ...partial, fault: { kind: "close" } });
}

/** Drops the connection: after `partial`, or without one before any header. */
export function reset(partial?: Reply): Step {
  return reply({ ...partial, fault: { kind: "reset" } });
}

/** Sends the headers and `partial`, then nothing, or only keep-alives, until the client leaves. */
export function stall({ pings = false, ...partial }: Reply & { pings?: boolean } = {}): Step {
  return reply({ ...partial, fault: { kind: pings ? "pings" : "silence" } });
}
