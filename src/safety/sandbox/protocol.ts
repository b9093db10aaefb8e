import type { ExecRequest, ExecResult, SearchResult } from "../../core/workspace.ts";
import type { ErrorInfo } from "../../util/errors.ts";
import type { SandboxBackend } from "./backends.ts";
import type { Profile } from "./profile.ts";
import type { Refusal } from "./refusal.ts";

/** What phi can ask of the helper. */
export interface HelperCalls {
  start: { input: { backend: SandboxBackend; profile: Profile }; result: { supervised: boolean } };
  exec: { input: Pick<ExecRequest, "command" | "env" | "timeoutMs">; result: ExecResult & { refusals: Refusal[] } };
  read: { input: { path: string }; result: Uint8Array };
  write: { input: { path: string; content: string | Uint8Array }; result: void };
  search: { input: { path: string; args: readonly string[] }; result: SearchResult };
  /** Listens on these ports of the sandbox's own loopback, and sends phi each socket. */
  listen: { input: { ports: number[]; forSibling?: boolean }; result: void };
  /** What commands listen on that the job's other sandbox does not reach yet. With `anew`, that one has just started. */
  offer: { input: { anew: boolean }; result: { ports: number[]; files: string[] } };
  /** Lets commands connect to the other sandbox's Unix sockets. */
  share: { input: { files: string[] }; result: void };
  hasProcesses: { input: object; result: boolean };
  endProcesses: { input: object; result: void };
}

export type HelperCall = keyof HelperCalls;

/** Comes with a listening socket. */
export interface ListenerMessage {
  type: "listener";
  port: number;
  forSibling?: boolean;
}

export type ToHelper =
  { type: "call"; id: number; operation: HelperCall; input: object } | { type: "abort"; id: number } | ListenerMessage;

export type FromHelper =
  | { type: "output"; id: number; output: string | Uint8Array }
  /** `busy` says that processes are still running in the sandbox. */
  | { type: "done"; id: number; result?: unknown; error?: ErrorInfo; busy: boolean }
  | ListenerMessage;
