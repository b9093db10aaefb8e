import type { AgentEvent } from "../core/events.ts";
import type { HookName, Hooks, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { ToolResult } from "../core/tool.ts";
import { untilAborted, waitAtMost } from "../util/async.ts";
import { messageOf, PhiError } from "../util/errors.ts";
import type { Awaitable } from "../util/types.ts";

type Handler<Name extends HookName> = NonNullable<Hooks[Name]>;
type Input<Name extends HookName> = Parameters<Handler<Name>>[0];
type AnyHook = (input: unknown, run: RunContext) => unknown;

/** How long an aborted run still waits for a hook, which may be stuck or be waiting for the run to end. */
const GRACE_MS = 1000;

const replace = <Value>(_value: Value, returned: Value): Value => returned;
/** A message in another role would break the pairing of calls and results. */
const replaceInRole = (message: Message, returned: Message): Message =>
  returned.role === message.role ? returned : message;

/** How what a hook returns becomes the next one's input. Hooks of other kinds only observe. */
const MERGES: Partial<Record<HookName, (value: never, returned: never) => unknown>> = {
  onInput: replace,
  buildView: replace,
  beforeCompletion: replace,
  afterCompletion: replaceInRole,
  onNewMessage: replaceInRole,
  beforeEvent: replace,
  afterTool: (ran: Input<"afterTool">, result: ToolResult) =>
    Array.isArray(result.content) ? { ...ran, result } : ran,
};

/** Calls the hooks of one run. Where a throw has a meaning of its own, the caller iterates over `of` itself. */
export class HookRunner {
  readonly #bundles: readonly Hooks[];
  readonly #run: RunContext;
  readonly #byName = new Map<HookName, AnyHook[]>();
  readonly #reported = new Set<HookName>();

  constructor(bundles: readonly Hooks[], run: RunContext) {
    this.#bundles = bundles;
    this.#run = run;
  }

  of<Name extends HookName>(name: Name): Handler<Name>[] {
    const find = (): AnyHook[] => this.#bundles.flatMap((bundle) => (bundle[name] as AnyHook)?.bind(bundle) ?? []);
    return this.#byName.getOrInsertComputed(name, find) as Handler<Name>[];
  }

  /** Pipes the input through the hooks, and returns it as they left it. */
  async call<Name extends HookName>(name: Name, input: Input<Name>): Promise<Input<Name>> {
    for (const hook of this.of(name) as AnyHook[]) {
      input = merged(name, input, await this.orSkip(name, () => hook(input, this.#run)));
    }
    return input;
  }

  /** `beforeEvent` is synchronous, so that events cannot overtake each other. */
  rewrite(event: AgentEvent): AgentEvent {
    for (const hook of this.of("beforeEvent")) {
      try {
        event = merged("beforeEvent", event, hook(event));
      } catch (error) {
        this.#skip("beforeEvent", error);
      }
    }
    return event;
  }

  /** Returns nothing if the hook throws, or is still at work a while after an abort. */
  async orSkip<Output>(name: HookName, hook: () => Awaitable<Output>): Promise<Output | void> {
    try {
      const output = hook();
      if (!(output instanceof Promise)) return await output;
      const afterAbort = (): Promise<Output | void> => waitAtMost(output, GRACE_MS);
      return await untilAborted(output, this.#run.signal).catch(afterAbort);
    } catch (error) {
      this.#skip(name, error);
    }
  }

  /** Each kind is reported once, which also keeps a listener that throws on notices from looping. */
  #skip(name: HookName, error: unknown): void {
    // Compaction has found that no request can be sent.
    if (name === "buildView" && error instanceof PhiError) throw error;
    if (this.#reported.has(name) || this.#run.signal.aborted) return;
    this.#reported.add(name);
    this.#run.notice("warning", `The ${name} hook failed and was skipped: ${messageOf(error)}`);
  }
}

/** Only an object replaces the value: an arrow function returns things by accident, such as `push`'s count. */
function merged<Value>(name: HookName, value: Value, returned: unknown): Value {
  const merge = MERGES[name] as ((value: Value, returned: object) => Value) | undefined;
  return merge && typeof returned === "object" && returned !== null ? merge(value, returned) : value;
}

/** What a sub-agent's run takes over from its parent's hooks. */
export function inheritedHooks(bundles: readonly Hooks[]): Hooks[] {
  return bundles.map((bundle) => (bundle.subAgents ? bundle : { gateTool: bundle.gateTool?.bind(bundle) }));
}
