import type { HookName, Hooks } from "../core/hooks.ts";
import type { ModelConfig } from "../core/provider.ts";
import type { Tool, Toolbox } from "../core/tool.ts";
import type { Session } from "../session/session.ts";
import type { Agent } from "./agent.ts";
import type { AgentOptions, CustomContext } from "./options.ts";
import type { SystemPromptParts } from "./system-prompt.ts";

/** Fills an agent's options step by step. Each method returns a new builder, so one can be shared and reused. */
export class AgentBuilder {
  readonly #create: (options: AgentOptions) => Agent;
  readonly #options: Partial<AgentOptions>;

  constructor(create: (options: AgentOptions) => Agent, options: Partial<AgentOptions> = {}) {
    this.#create = create;
    this.#options = options;
  }

  /** Sets any option. Tools, toolboxes, prompt sections and hooks are added, and `limits` and `retry` merged. */
  options(more: Partial<AgentOptions>): AgentBuilder {
    const { tools = [], toolboxes = [], promptSections = [], hooks = [], limits, retry } = this.#options;
    return new AgentBuilder(this.#create, {
      ...this.#options,
      ...more,
      tools: [...tools, ...(more.tools ?? [])],
      toolboxes: [...toolboxes, ...(more.toolboxes ?? [])],
      promptSections: [...promptSections, ...(more.promptSections ?? [])],
      hooks: [...hooks, ...(more.hooks ?? [])],
      limits: { ...limits, ...more.limits },
      retry: { ...retry, ...more.retry },
    });
  }

  model(model: ModelConfig): AgentBuilder {
    return this.options({ model });
  }

  tools(tools: readonly Tool[]): AgentBuilder {
    return this.options({ tools });
  }

  toolbox(toolbox: Toolbox): AgentBuilder {
    return this.options({ toolboxes: [toolbox] });
  }

  systemPrompt(systemPrompt: string | SystemPromptParts): AgentBuilder {
    return this.options({ systemPrompt });
  }

  noSystemPrompt(): AgentBuilder {
    return this.systemPrompt("");
  }

  context(context: CustomContext): AgentBuilder {
    return this.options({ context });
  }

  session(session: Session): AgentBuilder {
    return this.options({ session });
  }

  /** The most turns that one run may take. */
  limit(maxTurns: number): AgentBuilder {
    return this.options({ limits: { maxTurns } });
  }

  toolRetryLimit(toolRetryLimit: number): AgentBuilder {
    return this.options({ toolRetryLimit });
  }

  streaming(streaming: boolean = true): AgentBuilder {
    return this.options({ streaming });
  }

  hooks(...hooks: Hooks[]): AgentBuilder {
    return this.options({ hooks });
  }

  readonly onInput = this.#hook("onInput");
  readonly beforeAll = this.#hook("beforeAll");
  readonly onStart = this.#hook("onStart");
  readonly beforeTurn = this.#hook("beforeTurn");
  readonly buildView = this.#hook("buildView");
  readonly beforeCompletion = this.#hook("beforeCompletion");
  readonly aroundAttempt = this.#hook("aroundAttempt");
  readonly onStream = this.#hook("onStream");
  readonly onModelError = this.#hook("onModelError");
  readonly afterCompletion = this.#hook("afterCompletion");
  readonly onNewMessage = this.#hook("onNewMessage");
  readonly onStored = this.#hook("onStored");
  readonly beforeTool = this.#hook("beforeTool");
  readonly gateTool = this.#hook("gateTool");
  readonly afterTool = this.#hook("afterTool");
  readonly afterEach = this.#hook("afterEach");
  readonly afterTurn = this.#hook("afterTurn");
  readonly onTurnEnd = this.#hook("onTurnEnd");
  readonly onStopping = this.#hook("onStopping");
  readonly onStop = this.#hook("onStop");
  readonly beforeEvent = this.#hook("beforeEvent");
  readonly onEvent = this.#hook("onEvent");

  /** Throws without a model. */
  build(): Agent {
    return this.#create(this.#options as AgentOptions);
  }

  #hook<Name extends HookName>(name: Name): (hook: NonNullable<Hooks[Name]>) => AgentBuilder {
    return (hook) => this.hooks({ [name]: hook });
  }
}
