import { untilAborted } from "../core/async.ts";
import { messageOf } from "../core/errors.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Awaitable } from "../core/types.ts";

type HookName = Exclude<keyof Hooks, "subAgents">;
type RunHookName = "beforeAll" | "onStart" | "afterEach";
type Handler<Name extends HookName> = NonNullable<Hooks[Name]>;
type InputHook<Input, Output> = (input: Input, run: RunContext) => Awaitable<Output | void>;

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
  readonly #byName = new Map<HookName, readonly unknown[]>();
  readonly #reported = new Set<string>();

  constructor(bundles: readonly Hooks[], run: RunContext) {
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

  async announce(name: RunHookName): Promise<void> {
    for (const hook of this.of(name)) await this.attempt(name, () => hook(this.#run));
  }

  async notify<Name extends HookName>(name: Name, input: Parameters<Handler<Name>>[0]): Promise<void> {
    for (const hook of this.of(name) as readonly InputHook<unknown, unknown>[]) {
      await this.attempt(name, () => hook(input, this.#run));
    }
  }

  /** Hands the value from hook to hook. */
  async transform<Name extends "onInput" | "beforeCompletion" | "afterCompletion" | "onNewMessage">(
    name: Name,
    input: Parameters<Handler<Name>>[0],
  ): Promise<Parameters<Handler<Name>>[0]> {
    let value = input;
    for (const hook of this.of(name) as readonly InputHook<typeof input, typeof input>[]) {
      value = replaced(value, await this.attempt(name, () => hook(value, this.#run)));
    }
    return value;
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
  async patiently<Output>(work: Awaitable<Output>): Promise<Output | void> {
    if (!(work instanceof Promise)) return work;
    try {
      return await untilAborted(work, this.#run.signal);
    } catch (error) {
      if (!this.#run.signal.aborted) throw error;
      const { promise: patience, resolve } = Promise.withResolvers<void>();
      using _timer = setTimeout(resolve, GRACE_MS);
      return await Promise.race([work, patience]);
    }
  }

  /** Once for each kind of hook, which also keeps a listener that throws on notices from looping. */
  report(name: HookName, error: unknown): void {
    if (this.#reported.has(name) || this.#run.signal.aborted) return;
    this.#reported.add(name);
    this.#run.notice("warning", `The ${name} hook failed and was skipped: ${messageOf(error)}`);
  }
}

/** What a sub-agent's run takes over from its parent's hooks. */
export function inheritedHooks(bundles: readonly Hooks[]): Hooks[] {
  return bundles.map((bundle) => (bundle.subAgents ? bundle : { gateTool: bundle.gateTool?.bind(bundle) }));
}
