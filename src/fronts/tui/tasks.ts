import type { AgentEvent } from "../../core/events.ts";
import { fit, label, type Lines } from "./layout.ts";
import { cyan, dim } from "./style.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
/** Work that is over sooner would only flicker. */
const QUIET_MS = 150;

const ACTIVITIES: Partial<Record<AgentEvent["type"], string>> = {
  turn_start: "Waiting for the model",
  tool_execution_start: "Running",
  compaction_start: "Compacting",
  turn_end: "Finishing",
};
const STREAMING = { text: "Writing", thinking: "Thinking", toolCall: "Preparing a call" };

interface Task {
  activity: string;
  startedAt: number;
  controller: AbortController;
  ended: Promise<void>;
}

/** The work that Esc would stop, shown as one line. Its timer runs only while there is some. */
export class Tasks {
  readonly #running = new Set<Task>();
  readonly #redraw: () => void;

  constructor(redraw: () => void) {
    this.#redraw = redraw;
  }

  get busy(): boolean {
    return this.#running.size > 0;
  }

  /** Failing is no news once the work has been stopped, so that is not passed on. */
  async run(activity: string, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const { promise: ended, resolve } = Promise.withResolvers<void>();
    const task = { activity, startedAt: performance.now(), controller: new AbortController(), ended };
    const { signal } = task.controller;
    using _ticker = setInterval(this.#redraw, FRAME_MS);
    this.#running.add(task);
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#running.delete(task);
      this.#redraw();
      resolve();
    }
  }

  /** Resolves when all has ended. */
  async stop(): Promise<void> {
    const tasks = [...this.#running];
    for (const { controller } of tasks) controller.abort();
    await Promise.all(tasks.map(({ ended }) => ended));
  }

  /** A run starts only when nothing else is under way, so it is the first task. */
  onEvent(event: AgentEvent): void {
    const [run] = this.#running;
    const activity = event.type === "message_update" ? STREAMING[event.delta.type] : ACTIVITIES[event.type];
    if (run && activity) run.activity = activity;
  }

  render(width: number): Lines {
    const task = [...this.#running].at(-1);
    const elapsed = performance.now() - (task?.startedAt ?? Infinity);
    if (!task || elapsed < QUIET_MS) return [];
    const frame = FRAMES.charAt(Math.floor(elapsed / FRAME_MS) % FRAMES.length);
    return [
      fit(`${cyan(frame)} ${label(task.activity)} ${dim(`${Math.floor(elapsed / 1000)}s · esc to stop`)}`, width),
    ];
  }
}
