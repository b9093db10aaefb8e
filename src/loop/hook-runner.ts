import { messageOf } from "../core/errors.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Awaitable } from "../core/types.ts";
import type { Waits } from "./waits.ts";

type HookName = Exclude<keyof Hooks, "subAgents">;
type TransformName = "onInput" | "beforeCompletion" | "afterCompletion" | "onNewMessage";
type Handler<Name extends HookName> = NonNullable<Hooks[Name]>;
type Input<Name extends HookName> = Parameters<Handler<Name>>[0];
type Link<Value> = (value: Value, run: RunContext) => Awaitable<Value | void>;

interface Chain<Value> {
  name: HookName;
  value: Value;
  transforms: boolean;
}

/** How long an interrupted run still waits for a hook, which may be stuck or be waiting for the run to end. */
const GRACE_MS = 1000;

/** What a hook gave in place of `value`. An arrow function returns things by accident, such as `push`'s count. */
export function replaced<Value extends object>(value: Value, returned: Value | void): Value {
  return typeof returned === "object" && returned !== null ? returned : value;
}

/** Calls the hooks of one run. Where a throw has a meaning of its own, the caller goes through `of` itself. */
export class HookRunner {
  readonly #bundles: readonly Hooks[];
  readonly #run: RunContext;
  readonly #waits: Waits;
  readonly #byName = new Map<HookName, readonly unknown[]>();
  readonly #reported = new Set<string>();

  constructor(bundles: readonly Hooks[], run: RunContext, waits: Waits) {
    this.#waits = waits;
    this.#bundles = bundles;
    this.#run = run;
  }

  of<Name extends HookName>(name: Name): readonly Handler<Name>[] {
    let handlers = this.#byName.get(name);
    if (!handlers) {
      handlers = this.#bundles.flatMap((bundle) => {
        const handler: ((...args: never[]) => unknown) | undefined = bundle[name];
        return handler ? [handler.bind(bundle)] : [];
      });
      this.#byName.set(name, handlers);
    }
    return handlers as readonly Handler<Name>[];
  }

  notify<Name extends HookName>(name: Name, input: Input<Name>): Awaitable<unknown> {
    return this.#chain({ name, value: input, transforms: false });
  }

  /** Hands the value from hook to hook. */
  transform<Name extends TransformName>(name: Name, input: Input<Name>): Awaitable<Input<Name>> {
    return this.#chain({ name, value: input, transforms: true });
  }

  /** Gives nothing if the hook fails. */
  attempt<Output>(name: HookName, call: () => Awaitable<Output | void>): Awaitable<Output | void> {
    try {
      const output = call();
      return output instanceof Promise ? this.settled(name, output) : output;
    } catch (error) {
      this.report(name, error);
    }
  }

  async settled<Output>(name: HookName, work: Promise<Output>): Promise<Output | void> {
    try {
      return await this.patiently(work);
    } catch (error) {
      this.report(name, error);
    }
  }

  /** Waits for a hook, but gives nothing if it is still at work some time after the run was interrupted. */
  patiently<Output>(work: Awaitable<Output>): Awaitable<Output | void> {
    const raced = this.#waits.race(work);
    if (!(raced instanceof Promise)) return raced;
    return raced.catch(async (error: unknown) => {
      if (!this.#run.signal.aborted) throw error;
      const { promise: patience, resolve } = Promise.withResolvers<void>();
      using _timer = setTimeout(resolve, GRACE_MS);
      return await Promise.race([work, patience]);
    });
  }

  /** Once for each kind of hook, which also keeps a listener that throws on notices from looping. */
  report(name: HookName, error: unknown): void {
    if (this.#reported.has(name) || this.#run.signal.aborted) return;
    this.#reported.add(name);
    this.#run.notice("warning", `The ${name} hook failed and was skipped: ${messageOf(error)}`);
  }

  /** Makes no promise unless a hook does. */
  #chain<Value extends object>(chain: Chain<Value>, from: number = 0): Awaitable<Value> {
    const links = this.of(chain.name) as readonly Link<Value>[];
    for (let index = from; index < links.length; index++) {
      const output = this.attempt(chain.name, () => links[index]?.(chain.value, this.#run));
      const next = (returned: Value | void): Chain<Value> =>
        chain.transforms ? { ...chain, value: replaced(chain.value, returned) } : chain;
      if (output instanceof Promise) return output.then((returned) => this.#chain(next(returned), index + 1));
      chain = next(output);
    }
    return chain.value;
  }
}

/** What a sub-agent's run takes over from its parent's hooks. */
export function inheritedHooks(bundles: readonly Hooks[]): Hooks[] {
  return bundles.map((bundle) => (bundle.subAgents ? bundle : { gateTool: bundle.gateTool?.bind(bundle) }));
}
