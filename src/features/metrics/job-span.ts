import { type Span, SpanStatusCode, trace, type Tracer } from "@opentelemetry/api";
import type { Hooks } from "../../core/hooks.ts";
import type { JobResult } from "../../job/result.ts";
import { addCosts } from "./record.ts";
import { jobAttributes, spanHooks, type SpanOptions } from "./spans.ts";

/** Holds a job's several tries together in one trace. A job of one try never starts it. */
export class JobSpan {
  readonly #tracer: Tracer;
  readonly #options: SpanOptions;
  /** Before the set-up and first check, which the tries share. */
  readonly #startTime = Date.now();
  readonly #results: JobResult[] = [];
  #span?: Span;

  constructor(tracer: Tracer, options: SpanOptions) {
    this.#tracer = tracer;
    this.#options = options;
  }

  hooksForTry(tryNumber: number): Hooks {
    const { parent } = this.#options;
    const start = { startTime: this.#startTime, attributes: jobAttributes(this.#options) };
    this.#span ??= this.#tracer.startSpan("job", start, parent);
    return spanHooks(this.#tracer, { ...this.#options, parent: trace.setSpan(parent, this.#span), tryNumber });
  }

  addTry(result: JobResult): void {
    this.#results.push(result);
  }

  end(): void {
    const passed = this.#results.find(({ exitCode }) => exitCode === 0);
    // Not `phi.cost_usd`, so that a sum over all spans counts nothing twice.
    this.#span?.setAttributes({
      "phi.job.tries": this.#results.length,
      "phi.job.cost_usd": addCosts(this.#results.map(({ cost }) => cost)) ?? undefined,
      "phi.job.passed_with": passed?.model,
    });
    if (!passed) this.#span?.setStatus({ code: SpanStatusCode.ERROR });
    this.#span?.end();
  }
}
