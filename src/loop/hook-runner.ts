import { messageOf } from "../core/errors.ts";
import type { Hooks, RunContext } from "../core/hooks.ts";
import type { Awaitable } from "../core/types.ts";

type HookName = Exclude<keyof Hooks, "subAgents">;
type RunHookName = "beforeAll" | "onStart" | "afterEach";
type Handler<Name extends HookName> = NonNullable<Hooks[Name]>;
type InputHook<Input, Output> = (input: Input, run: RunContext) => Awaitable<Output | void>;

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
      value = (await this.attempt(name, () => hook(value, this.#run))) ?? value;
    }
    return value;
  }

  async attempt<Output>(name: HookName, call: () => Awaitable<Output | void>): Promise<Output | undefined> {
    try {
      return (await call()) ?? undefined;
    } catch (error) {
      this.report(name, error);
      return undefined;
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
