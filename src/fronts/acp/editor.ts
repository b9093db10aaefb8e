import type {
  AgentContext,
  ClientCapabilities,
  PermissionOption,
  RequestPermissionRequest,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { ApprovalAnswer, ApprovalRequest } from "../../core/approval.ts";
import type { Notice } from "../../core/events.ts";
import type { Question } from "../../core/person.ts";
import type { CommandUi } from "../../job/conversation.ts";
import { anySignal, untilAborted } from "../../util/async.ts";
import { fenced, textContent } from "./content.ts";

const APPROVAL_OPTIONS: PermissionOption[] = [
  { optionId: "allow_once", kind: "allow_once", name: "Allow once" },
  { optionId: "allow_always", kind: "allow_always", name: "Allow for this session" },
  { optionId: "deny", kind: "reject_once", name: "Deny" },
];

export interface Peer {
  client: AgentContext;
  capabilities: ClientCapabilities;
}

/** The client, as one session talks to it. */
export class Editor {
  readonly #peer: Peer;
  /** Absent until the client has been told of the session. Until then updates wait, and questions get a no. */
  #sessionId?: string;
  readonly #early: SessionUpdate[] = [];

  constructor(peer: Peer) {
    this.#peer = peer;
  }

  begin(sessionId: string): void {
    this.#sessionId = sessionId;
    for (const update of this.#early.splice(0)) void this.send(update);
  }

  /** Resolves once the update is written, or the client has gone. */
  async send(update: SessionUpdate): Promise<void> {
    const sessionId = this.#sessionId;
    if (sessionId) await this.#peer.client.notify("session/update", { sessionId, update }).catch(() => {});
    else this.#early.push(update);
  }

  say(text: string): Promise<void> {
    return this.send({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `${text}\n\n` } });
  }

  /** A client that takes no notices gets them as thoughts, which it shows, but not as a part of the answer. */
  notice({ level, message }: Notice): Promise<void> {
    if (this.#peer.capabilities.session?.notices) {
      return this.send({ sessionUpdate: "notice", severity: level, title: message });
    }
    return this.send({
      sessionUpdate: "agent_thought_chunk",
      content: { type: "text", text: `\n\nphi: ${message}\n\n` },
    });
  }

  async approve(request: ApprovalRequest, call: ToolCallUpdate, signal: AbortSignal): Promise<ApprovalAnswer> {
    const content = [textContent(fenced(request.message)), ...(call.content ?? [])];
    const chosen = await this.#ask({ ...call, status: "pending", content }, APPROVAL_OPTIONS, signal);
    if (chosen !== "allow_once" && chosen !== "allow_always") return "deny";
    await this.send({ sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status: "in_progress" });
    return chosen;
  }

  async confirm({ title, message, yes = "Yes", no = "No" }: Question, signal?: AbortSignal): Promise<boolean> {
    const options: PermissionOption[] = [
      { optionId: "yes", kind: "allow_once", name: yes },
      { optionId: "no", kind: "reject_once", name: no },
    ];
    return (await this.#question({ title, content: message ? [textContent(message)] : [] }, options, signal)) === "yes";
  }

  async choose(
    title: string,
    choices: Parameters<CommandUi["choose"]>[1],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const options = choices.map(({ label, description }, index): PermissionOption => ({
      optionId: String(index),
      kind: "allow_once",
      name: description ? `${label} (${description})` : label,
    }));
    const chosen = await this.#question(
      { title },
      [...options, { optionId: "cancel", kind: "reject_once", name: "Cancel" }],
      signal,
    );
    return choices[Number(chosen)]?.value;
  }

  /** What the editor has for a file, unsaved changes included. Nothing if it does not say. */
  async readBuffer(path: string, signal: AbortSignal): Promise<string | undefined> {
    const { client, capabilities } = this.#peer;
    if (!capabilities.fs?.readTextFile || !this.#sessionId) return undefined;
    const asked = client.request("fs/read_text_file", { sessionId: this.#sessionId, path });
    return (
      await untilAborted(
        asked.catch(() => undefined),
        signal,
      )
    )?.content;
  }

  async writeBuffer(path: string, content: string, signal: AbortSignal): Promise<void> {
    const { client, capabilities } = this.#peer;
    if (!capabilities.fs?.writeTextFile || !this.#sessionId) return;
    await untilAborted(client.request("fs/write_text_file", { sessionId: this.#sessionId, path, content }), signal);
  }

  /** The one way of asking that every client has is a tool call's permission, so a question poses as a call. */
  async #question(
    shown: Pick<ToolCallUpdate, "content"> & { title: string },
    options: PermissionOption[],
    signal?: AbortSignal,
  ): Promise<string | undefined> {
    if (!this.#sessionId) return undefined;
    const call = { toolCallId: `question-${crypto.randomUUID()}`, title: shown.title, content: shown.content ?? [] };
    await this.send({ sessionUpdate: "tool_call", ...call, kind: "other", status: "pending" });
    const chosen = await this.#ask(call, options, signal).catch(() => undefined);
    await this.send({ sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status: "completed" });
    return chosen;
  }

  async #ask(
    toolCall: ToolCallUpdate,
    options: PermissionOption[],
    cancellationSignal?: AbortSignal,
  ): Promise<string | undefined> {
    const params: RequestPermissionRequest = { sessionId: this.#sessionId ?? "", toolCall, options };
    const asked = this.#peer.client.request("session/request_permission", params, { cancellationSignal });
    const { outcome } = await untilAborted(asked, anySignal(cancellationSignal));
    return outcome.outcome === "selected" ? outcome.optionId : undefined;
  }
}
