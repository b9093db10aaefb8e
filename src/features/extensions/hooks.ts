import type { AgentEvent, Ending } from "../../core/events.ts";
import type { GateDecision, Hooks, PendingCall, RunContext, StoppingDecision } from "../../core/hooks.ts";
import { type InputBlock, type Message, textBlock, textOf, type UserMessage } from "../../core/messages.ts";
import type { DisplayDetails, Tool, ToolResult } from "../../core/tool.ts";
import { isObject } from "../../util/types.ts";
import type { Extension } from "./extension.ts";
import { Intercepts } from "./intercepts.ts";
import { type EventName, EVENTS, type Fields } from "./protocol/messages.ts";

const MAX_NOTE_BYTES = 4096;

/** The extensions as they are now: a reload replaces them. */
export interface Loaded {
  readonly running: readonly Extension[];
  readonly tools: readonly Tool[];
}

export function announce(extensions: readonly Extension[], name: EventName, fields: Partial<Fields<"Event">>): void {
  const event = EVENTS[name];
  for (const extension of extensions) if (extension.events.has(event)) extension.post("Event", { ...fields, event });
}

/** The text with the notes of each phase after it, in a block that they cannot close. */
function withNotes(text: string, ...phases: (readonly string[])[]): string {
  const cut = (notes: string): string =>
    new TextDecoder().decode(Buffer.from(notes).subarray(0, MAX_NOTE_BYTES), { stream: true });
  const notes = phases.flatMap((phase) => cut(phase.join("\n")) || []).join("\n\n");
  if (!notes) return text;
  const block = `<ext_context>\n${notes.replaceAll("</ext_context>", "</ext_context\u200b>")}\n</ext_context>`;
  return text ? `${text}\n\n${block}` : block;
}

/** Extensions see and replace text only, so images stay. */
function withText(content: readonly InputBlock[], text: string): InputBlock[] {
  return [textBlock(text), ...content.filter((block) => block.type !== "text")];
}

/** Turns a run's hooks and events into PXB intercepts and events. */
export class ExtensionHooks implements Hooks {
  readonly subAgents = true;

  readonly #loaded: Loaded;
  readonly #warn: (message: string) => void;
  /** The runs in progress, with the notes of calls that are still to finish. */
  readonly #runs = new Map<string, { run: RunContext; notes: Map<string, string[]> }>();
  readonly #offered = new WeakSet<Tool>();

  constructor(loaded: Loaded, warn: (message: string) => void) {
    this.#loaded = loaded;
    this.#warn = warn;
  }

  /** The run in progress, if there is one. */
  get run(): RunContext | undefined {
    return this.#runs.values().next().value?.run;
  }

  /** Stops the clock of every run in progress. */
  pauseClocks(): Disposable {
    const pauses = new DisposableStack();
    for (const { run } of this.#runs.values()) pauses.use(run.pauseClock());
    return pauses;
  }

  /** Brings an agent's tools up to date. They stay the same array if they are, which keeps the prompt cache. */
  offerTools(holder: { tools: readonly Tool[] }): void {
    const { tools } = this.#loaded;
    const held = holder.tools;
    const others = held.filter((tool) => !this.#offered.has(tool));
    if (others.length + tools.length === held.length && tools.every((tool) => held.includes(tool))) return;
    for (const tool of tools) {
      this.#offered.add(tool);
      if (others.some(({ name }) => name === tool.name)) this.#warn(`An extension replaces the tool ${tool.name}.`);
    }
    holder.tools = [...others, ...tools];
  }

  async onInput(messages: readonly Message[], run: RunContext): Promise<readonly Message[]> {
    const kept: Message[] = [];
    for (const message of messages) {
      const changed = message.role === "user" ? await this.#intercept(message, run) : message;
      if (changed) kept.push(changed);
    }
    return kept;
  }

  onStart(run: RunContext): void {
    this.#runs.set(run.loopId, { run, notes: new Map() });
    if (!run.parentLoopId) this.offerTools(run);
  }

  async gateTool({ call }: PendingCall, run: RunContext): Promise<GateDecision> {
    const verdict = await this.#intercepts(run).toolCall(call);
    if (verdict.block) return { block: withNotes(verdict.block, verdict.notes) };
    this.#runs.get(run.loopId)?.notes.set(call.id, verdict.notes);
    return { arguments: verdict.arguments };
  }

  async afterTool({ call, result }: PendingCall & { result: ToolResult }, run: RunContext): Promise<ToolResult> {
    const text = textOf(result, "\n");
    const earlier = this.#runs.get(run.loopId)?.notes.get(call.id) ?? [];
    const { content, notes, stop } = await this.#intercepts(run).toolResult(call, { text, isError: !!result.isError });
    if (stop) {
      stop.extension.notify("info", stop.reason);
      run.stop({ stopReason: "requestedByTool" });
    }
    const forModel = withNotes(content, earlier, notes);
    if (forModel === text) return result;
    // People see the new content, but not the notes.
    const details: DisplayDetails = isObject(result.details) ? result.details : {};
    const output = content === text ? (details.output ?? text) : content;
    return { ...result, content: withText(result.content, forModel), details: { ...details, output } };
  }

  async onStopping({ stopReason }: Ending, run: RunContext): Promise<StoppingDecision | undefined> {
    const prompt = stopReason === "stop" ? await this.#intercepts(run).turnStopping(run.turnIndex) : undefined;
    return prompt === undefined ? undefined : { continueWith: prompt };
  }

  onEvent(event: AgentEvent): void {
    const tell = (name: EventName, fields?: Partial<Fields<"Event">>): void =>
      announce(this.#loaded.running, name, { ...fields, sessionId: event.sessionId });
    switch (event.type) {
      case "agent_start":
        return tell(event.type);
      case "agent_end":
        this.#runs.delete(event.loopId);
        return tell(event.type);
      case "turn_start":
        return tell(event.type, { turnIndex: event.turnIndex });
      case "turn_end":
        if (event.message && event.message.stopReason !== "error") tell(event.type, { turnIndex: event.turnIndex });
        return;
      case "compaction_end":
        return tell("session_compact", { reason: "auto" });
      case "tool_execution_start":
      case "tool_execution_end": {
        const { toolName, toolCallId } = event;
        const state = this.#runs.get(event.loopId);
        if (!state?.run.tools.some(({ name }) => name === toolName)) return;
        if ("args" in event) return tell(event.type, { toolName, toolCallId, input: JSON.stringify(event.args) });
        state.notes.delete(toolCallId);
        return tell(event.type, { toolName, toolCallId, isError: event.isError });
      }
      default:
    }
  }

  #intercepts(run: RunContext): Intercepts {
    return new Intercepts(this.#loaded.running, run.signal);
  }

  async #intercept(message: UserMessage, run: RunContext): Promise<UserMessage | undefined> {
    const typed = textOf(message, "\n\n");
    const prompt = await this.#intercepts(run).prompt(typed);
    if (prompt === undefined) return undefined;
    return prompt === typed ? message : { ...message, content: withText(message.content, prompt) };
  }
}
