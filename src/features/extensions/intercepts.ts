import type { ToolCall } from "../../core/messages.ts";
import { messageOf } from "../../util/errors.ts";
import { type JsonObject, parseObject } from "../../util/types.ts";
import type { Extension } from "./extension.ts";
import { type Fields, type InterceptName, INTERCEPTS } from "./protocol/messages.ts";

type Request = Partial<Fields<"Intercept">>;
type Answer = Fields<"InterceptResponse">;

export interface CallVerdict {
  /** Why the call may not run. */
  block?: string;
  /** Present if an extension rewrote them. */
  arguments?: JsonObject;
  notes: string[];
}

export interface ResultVerdict {
  content: string;
  notes: string[];
  stop?: { extension: Extension; reason: string };
}

/** Asks extensions one after another. Each sees the rewrites of those before it. */
export class Intercepts {
  readonly #extensions: readonly Extension[];
  readonly #signal: AbortSignal | undefined;

  constructor(extensions: readonly Extension[], signal?: AbortSignal) {
    this.#extensions = extensions;
    this.#signal = signal;
  }

  /** The prompt that the model is to get, or undefined if an extension dealt with it. */
  async prompt(typed: string): Promise<string | undefined> {
    let prompt = typed;
    for await (const [answer] of this.#answers("user_input", () => ({ prompt }))) {
      if (answer.handled) return undefined;
      prompt = answer.prompt || prompt;
    }
    const additions: string[] = [];
    for await (const [answer] of this.#answers("before_agent_start", () => ({ prompt }))) {
      prompt = answer.prompt || prompt;
      if (answer.systemPromptAppend) additions.push(answer.systemPromptAppend);
    }
    return additions.length > 0 ? `${prompt}\n\n${additions.join("\n")}` : prompt;
  }

  /** Unlike the other intercepts, this one fails closed: a guard that cannot answer blocks the call. */
  async toolCall(call: ToolCall): Promise<CallVerdict> {
    const verdict: CallVerdict = { notes: [] };
    for (const extension of this.#interested("tool_call")) {
      try {
        const answer = await this.#ask(extension, "tool_call", requestFor(call, verdict.arguments));
        if (answer.context) verdict.notes.push(answer.context);
        if (answer.block) return { ...verdict, block: answer.reason || "tool execution denied by extension" };
        if (!answer.input) continue;
        verdict.arguments = parseObject(answer.input);
        if (!verdict.arguments) {
          throw new Error(`The extension "${extension.name}" gave arguments that are no JSON object.`);
        }
      } catch (error) {
        this.#report(extension, error);
        return { ...verdict, block: `${messageOf(error)} It guards tool calls, so this one is blocked.` };
      }
    }
    return verdict;
  }

  async toolResult(call: ToolCall, { text, isError }: { text: string; isError: boolean }): Promise<ResultVerdict> {
    const verdict: ResultVerdict = { content: text, notes: [] };
    const request = (): Request => {
      const { content } = verdict;
      return { ...requestFor(call), content, isError, errText: isError ? content : "" };
    };
    for await (const [answer, extension] of this.#answers("tool_result", request)) {
      verdict.content = answer.content || verdict.content;
      if (answer.context) verdict.notes.push(answer.context);
      if (answer.stop) verdict.stop = { extension, reason: answer.reason };
    }
    return verdict;
  }

  /** The prompt to go on with, if an extension wants another turn. */
  async turnStopping(turnIndex: number): Promise<string | undefined> {
    for await (const [answer] of this.#answers("turn_stopping", () => ({ turnIndex }))) {
      if (answer.continue) return answer.prompt || "continue";
    }
    return undefined;
  }

  /** Why the session may not be left, if an extension objects. */
  async sessionSwitch(reason: string, targetId: string | undefined): Promise<string | undefined> {
    for await (const [answer, extension] of this.#answers("session_before_switch", () => ({ reason, targetId }))) {
      extension.notify("info", answer.toast);
      if (answer.cancel) return answer.reason || "session switch denied by extension";
    }
    return undefined;
  }

  #interested(name: InterceptName): Extension[] {
    return this.#extensions.filter(({ intercepts }) => intercepts.has(INTERCEPTS[name]));
  }

  #ask(extension: Extension, name: InterceptName, request: Request): Promise<Answer> {
    return extension.call("Intercept", { ...request, event: INTERCEPTS[name] }, { signal: this.#signal });
  }

  /** An extension that fails is passed over. */
  async *#answers(name: InterceptName, request: () => Request): AsyncGenerator<[Answer, Extension]> {
    for (const extension of this.#interested(name)) {
      const answer = await this.#ask(extension, name, request()).catch((error: unknown) =>
        this.#report(extension, error),
      );
      if (answer) yield [answer, extension];
    }
  }

  #report(extension: Extension, error: unknown): undefined {
    this.#signal?.throwIfAborted();
    // One that has stopped was reported then.
    if (!extension.problem) extension.warn(messageOf(error));
  }
}

function requestFor(call: ToolCall, args: JsonObject = call.arguments): Request {
  return { toolName: call.name, toolCallId: call.id, input: JSON.stringify(args) };
}
