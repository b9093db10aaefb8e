import type { Delta, ModelRequest, ModelStream, Reply } from "../core/provider.ts";
import type { Awaitable } from "../core/types.ts";
import type { Run } from "./run.ts";
import type { WatchedStream } from "./stream-watch.ts";

export interface CallObserver {
  onAttempt(): void;
  onDelta(delta: Delta): Awaitable<void>;
}

/** Asks the provider once. An interruption or a long silence fails it at once, whatever the provider does then. */
export function attempt(run: Run, request: ModelRequest, observer?: CallObserver): Promise<Reply> {
  run.signal.throwIfAborted();
  const { promise, resolve, reject } = Promise.withResolvers<Reply>();
  const controller = new AbortController();
  const watched: WatchedStream = {
    open: true,
    silentTicks: 0,
    excuses: 0,
    fail(error: unknown): void {
      run.streams.close(watched);
      reject(error);
      controller.abort(error);
    },
  };
  const stream: ModelStream = {
    signal: controller.signal,
    onActivity: () => void (watched.silentTicks = 0),
    onNotice: (message) => run.notice("warning", message),
    onDelta(delta: Delta): Awaitable<void> {
      if (!watched.open) return;
      watched.silentTicks = 0;
      const backlog = observer?.onDelta(delta);
      return backlog && excused(watched, backlog);
    },
  };
  const succeed = (reply: Reply): void => {
    run.streams.close(watched);
    resolve(reply);
  };
  const replying = run.config.provider(request, stream);
  run.streams.add(watched);
  replying.then(succeed, watched.fail);
  return promise;
}

async function excused(stream: WatchedStream, backlog: Promise<void>): Promise<void> {
  stream.excuses++;
  await backlog;
  stream.excuses--;
}
