import * as z from "zod";
import { jsonSchemaOf } from "../../../core/tool.ts";
import { unknownArguments } from "../../../loop/repair.ts";
import { messageOf } from "../../../util/errors.ts";
import { type Awaitable, isObject, type JsonObject } from "../../../util/types.ts";
import { describeIssues } from "../../../util/validation.ts";
import type { ChatMessage, ChatTool } from "../protocol/chat.ts";
import { decode } from "../protocol/codec.ts";
import type { Frame } from "../protocol/frames.ts";
import { type CallName, EVENTS, type Fields, INTERCEPTS, REPLIES, type ReplyTo } from "../protocol/messages.ts";
import type { HostLink } from "./link.ts";
import { register } from "./registration.ts";
import type { ExtensionDefinition, ExtensionTool, Host } from "./types.ts";

type Answer = Partial<Omit<Fields<"InterceptResponse">, "input">> & { input?: object };
type Handler = (event: object, host: Host) => Awaitable<Answer | void>;

/** Hands each of the host's frames to its handler, in order. Each is awaited, except for a read-only tool's. */
export class Dispatcher {
  readonly #definition: ExtensionDefinition;
  readonly #link: HostLink;
  /** Listeners and interceptors, by event code. */
  readonly #handlers: Map<number | undefined, Handler>;
  readonly #streams = new Map<number | undefined, AbortController>();
  #work = Promise.resolve();

  constructor(definition: ExtensionDefinition, link: HostLink) {
    this.#definition = definition;
    this.#link = link;
    const codes: Record<string, number> = { ...EVENTS, ...INTERCEPTS };
    const handlers = Object.entries({ ...definition.on, ...definition.intercept });
    this.#handlers = new Map(handlers.map(([name, handler]) => [codes[name], handler as Handler]));
  }

  /** Answers and cancellations take effect at once, as a handler may be waiting for them. */
  receive(frame: Frame): void {
    const { name, id, payload } = frame;
    if (name === "HelloAck") {
      const { cwd, extensionDir, sessionId, phiVersion } = decode(name, payload);
      Object.assign(this.#link, { cwd, extensionDir, sessionId, phiVersion });
      register(this.#link, this.#definition);
    } else if (name === "HostResult") this.#link.answered(id, decode(name, payload).ok);
    else if (name === "ModelCancel") this.#streams.get(id)?.abort();
    else {
      if (name === "ModelInvoke") this.#streams.set(id, new AbortController());
      this.#work = this.#work.then(() => this.#handle(frame)).catch((error: unknown) => this.#report(error));
    }
  }

  async #handle({ name, id, payload }: Frame): Promise<void> {
    const link = this.#link;
    switch (name) {
      case "SessionMeta": {
        const { sessionId, cwd } = decode(name, payload);
        Object.assign(link, { sessionId: sessionId || link.sessionId, cwd: cwd || link.cwd });
        return;
      }
      case "Event":
        await this.#ask(decode(name, payload));
        return;
      case "Intercept":
        return this.#intercept(decode(name, payload), id);
      case "CommandInvoked":
        return this.#reply({ name, id }, this.#command(decode(name, payload)), (error) => ({ error }));
      case "ToolInvoke": {
        const call = decode(name, payload);
        const replied = this.#reply({ name, id }, this.#run(call), (error) => ({ isError: true, error }));
        return this.#tool(call.name)?.readOnly ? undefined : replied;
      }
      case "ToolDetailInvoke":
        return this.#reply({ name, id }, this.#detail(decode(name, payload)), () => ({}));
      case "ModelInvoke":
        await this.#reply({ name, id }, this.#stream(decode(name, payload), id), (error) => ({ type: "error", error }));
        this.#streams.delete(id);
        return;
      case "Shutdown":
        link.send("ShutdownAck", {});
        await link.flushed();
        // Whatever timers or sockets the extension still holds.
        process.exit(0);
    }
  }

  /** `onError` makes the reply if the handler throws, or if its answer is too large to send. */
  async #reply<Name extends CallName>(
    { name, id }: { name: Name; id: number | undefined },
    answer: Promise<Partial<ReplyTo<Name>>>,
    onError: (message: string) => Partial<ReplyTo<Name>>,
  ): Promise<void> {
    try {
      this.#link.send(REPLIES[name], await answer, id);
    } catch (error) {
      console.error(error);
      this.#link.send(REPLIES[name], onError(messageOf(error)), id);
    }
  }

  #report(error: unknown): void {
    console.error(error);
    this.#link.notify(messageOf(error), "error");
  }

  async #ask(message: Fields<"Event" | "Intercept">): Promise<Partial<Fields<"InterceptResponse">>> {
    const input: unknown = JSON.parse(message.input || "{}");
    const answer = (await this.#handlers.get(message.event)?.({ ...message, input }, this.#link)) ?? {};
    return { ...answer, input: answer.input && JSON.stringify(answer.input) };
  }

  #intercept(request: Fields<"Intercept">, id: number | undefined): Promise<void> {
    return this.#reply({ name: "Intercept", id }, this.#ask(request), (error) => {
      this.#link.notify(error, "error");
      return { block: request.event === INTERCEPTS.tool_call, reason: `${this.#definition.name} failed: ${error}` };
    });
  }

  async #command({ name, args }: Fields<"CommandInvoked">): Promise<Partial<Fields<"CommandResponse">>> {
    const command = this.#definition.commands?.[name];
    if (!command) throw new Error("unknown command");
    return { ...(await command.run(args, this.#link)), ok: true };
  }

  #tool(name: string): ExtensionTool | undefined {
    return this.#definition.tools?.findLast((tool) => tool.name === name);
  }

  #parse({ name, args }: Fields<"ToolInvoke">): { tool: ExtensionTool; input: unknown } {
    const tool = this.#tool(name);
    if (!tool) throw new Error("unknown tool");
    const given = JSON.parse(args || "{}") as JsonObject;
    // Zod would drop an argument that it does not know, and run a call that the model did not mean.
    const unknown = unknownArguments(given, jsonSchemaOf(tool.input));
    if (unknown) throw new Error(unknown);
    const parsed = z.safeParse(tool.input, given);
    if (!parsed.success) throw new Error(describeIssues(parsed.error));
    return { tool, input: parsed.data };
  }

  async #run(call: Fields<"ToolInvoke">): Promise<Partial<Fields<"ToolResult">>> {
    const { tool, input } = this.#parse(call);
    const output: unknown = await tool.run(input, this.#link);
    if (typeof output === "string") return { content: output };
    if (isObject(output) && "content" in output) return { ...output };
    throw new Error("The tool ran, but returned neither a string nor { content }.");
  }

  async #detail(call: Fields<"ToolDetailInvoke">): Promise<Partial<Fields<"ToolDetailResult">>> {
    const { tool, input } = this.#parse(call);
    return { detail: await tool.detail?.(input) };
  }

  async #stream(call: Fields<"ModelInvoke">, id: number | undefined): Promise<Partial<Fields<"ModelStream">>> {
    const model = this.#definition.models?.[call.model];
    const signal = this.#streams.get(id)?.signal;
    if (!model || !("stream" in model) || !signal) throw new Error(`unknown model ${call.model}`);
    const request = {
      systemPrompt: call.systemPrompt,
      messages: JSON.parse(call.messagesJson || "[]") as ChatMessage[],
      tools: JSON.parse(call.toolsJson || "[]") as ChatTool[],
      think: call.think,
      signal,
    };
    for await (const { toolCalls, usage, ...text } of model.stream(request, this.#link)) {
      if (signal.aborted) break;
      const json = { toolCalls: toolCalls && JSON.stringify(toolCalls), usageJson: usage && JSON.stringify(usage) };
      this.#link.send("ModelStream", { ...text, ...json, type: "delta" }, id);
      await this.#link.flushed();
    }
    return { type: "done" };
  }
}
