import { awaitable } from "../core/async.ts";
import { messageOf, PhiError } from "../core/errors.ts";
import type { HookName, Hooks, RunContext } from "../core/hooks.ts";
import type { Message } from "../core/messages.ts";
import type { ToolResult } from "../core/tool.ts";
import type { Awaitable } from "../core/types.ts";
import type { Waits } from "./waits.ts";

type Handler<Name extends HookName> = NonNullable<Hooks[Name]>;
type Input<Name extends HookName> = Parameters<Handler<Name>>[0];
type Link = (value: object, run: RunContext) => Awaitable<unknown>;
type Merge = (value: object, returned: object) => object;

/** How long an interrupted run still waits for a hook, which may be stuck or be waiting for the run to end. */
const GRACE_MS = 1000;

const replace = <Value>(_value: Value, returned: Value): Value => returned;
/** A message in another role would break the pairing of calls and results. */
const replaceInRole = (message: Message, returned: Message): Message =>
  returned.role === message.role ? returned : message;

/** How what a hook returns becomes the next one's input. Hooks of other kinds only look on. */
const MERGES: Partial<Record<HookName, (value: never, returned: never) => object>> = {
  onInput: replace,
  buildView: replace,
  beforeCompletion: replace,
  afterCompletion: replaceInRole,
  onNewMessage: replaceInRole,
  afterTool: (ran: Input<"afterTool">, result: ToolResult) =>
    result !== ran.result && Array.isArray(result.content) ? { ...ran, result } : ran,
};

/** An arrow function returns things by accident, such as `push`'s count. */
export function isReplacement<Value>(returned: Value): returned is Value & object {
  return typeof returned === "object" && returned !== null;
}

/** The hooks of one kind. */
class Chain {
  readonly links: Link[] = [];
  readonly #name: HookName;
  readonly #merge?: Merge;
  readonly #runner: HookRunner;

  constructor(name: HookName, bundles: readonly Hooks[], runner: HookRunner) {
    this.#name = name;
    this.#merge = MERGES[name] as Merge | undefined;
    this.#runner = runner;
    for (const bundle of bundles) {
      const link = bundle[name] as Link | undefined;
      if (link) this.links.push(link.bind(bundle));
    }
  }

  pass(value: object, from: number): Awaitable<object> {
    for (let index = from; index < this.links.length; index++) {
      try {
        const returned = awaitable(this.links[index]!(value, this.#runner.run));
        if (returned instanceof Promise) return this.#passLater(value, returned, index + 1);
        value = this.#merged(value, returned);
      } catch (error) {
        this.#runner.skip(this.#name, error);
      }
    }
    return value;
  }

  async #passLater(value: object, returned: Promise<unknown>, from: number): Promise<object> {
    return this.pass(this.#merged(value, await this.#runner.settled(this.#name, returned)), from);
  }

  #merged(value: object, returned: unknown): object {
    return this.#merge && returned !== value && isReplacement(returned) ? this.#merge(value, returned) : value;
  }
}

/** Calls the hooks of one run. Where a throw has a meaning of its own, the caller goes through `of` itself. */
export class HookRunner {
  readonly run: RunContext;
  readonly #bundles: readonly Hooks[];
  readonly #waits: Waits;
  readonly #chains = new Map<HookName, Chain>();
  readonly #reported = new Set<string>();

  constructor(bundles: readonly Hooks[], run: RunContext, waits: Waits) {
    this.#waits = waits;
    this.#bundles = bundles;
    this.run = run;
  }

  has(name: HookName): boolean {
    return this.#chain(name).links.length > 0;
  }

  of<Name extends HookName>(name: Name): readonly Handler<Name>[] {
    return this.#chain(name).links as Handler<Name>[];
  }

  /** Hands the input from hook to hook, and gives it as they left it. Makes no promise unless a hook does. */
  call<Name extends HookName>(name: Name, input: Input<Name>): Awaitable<Input<Name>> {
    return this.#chain(name).pass(input, 0) as Awaitable<Input<Name>>;
  }

  /** Gives nothing if the hook is skipped, as one is that is still at work some time after an interruption. */
  async settled<Output>(name: HookName, work: Promise<Output>): Promise<Output | void> {
    try {
      return await this.#waits.race(work);
    } catch (error) {
      if (!this.run.signal.aborted) return this.skip(name, error);
      const { promise: patience, resolve } = Promise.withResolvers<void>();
      using _timer = setTimeout(resolve, GRACE_MS);
      return await Promise.race([work.catch(() => {}), patience]);
    }
  }

  /**
   * Passes over a hook that failed, unless it found that no request can be sent. Each kind is reported once, which also
   * keeps a listener that throws on notices from looping.
   */
  skip(name: HookName, error: unknown): void {
    if (name === "buildView" && error instanceof PhiError) throw error;
    if (this.#reported.has(name) || this.run.signal.aborted) return;
    this.#reported.add(name);
    this.run.notice("warning", `The ${name} hook failed and was skipped: ${messageOf(error)}`);
  }

  #chain(name: HookName): Chain {
    let chain = this.#chains.get(name);
    if (!chain) this.#chains.set(name, (chain = new Chain(name, this.#bundles, this)));
    return chain;
  }
}

/** What a sub-agent's run takes over from its parent's hooks. */
export function inheritedHooks(bundles: readonly Hooks[]): Hooks[] {
  return bundles.map((bundle) => (bundle.subAgents ? bundle : { gateTool: bundle.gateTool?.bind(bundle) }));
}
