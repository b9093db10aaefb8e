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
  const { promise, resolve, reject } = Promise.withResolvers<Reply>();
  const controller = new AbortController();
  const fail = (error: unknown): void => {
    run.streams.close(watched);
    reject(error);
    controller.abort(error);
  };
  const succeed = (reply: Reply): void => {
    run.streams.close(watched);
    resolve(reply);
  };
  const watched: WatchedStream = run.streams.open(fail);
  const stream: ModelStream = {
    signal: controller.signal,
    onActivity: () => watched.touch(),
    onNotice: (message) => run.notice("warning", message),
    onDelta(delta: Delta): Awaitable<void> {
      if (watched.closed) return;
      watched.touch();
      const backlog = observer?.onDelta(delta);
      return backlog && watched.excuse(backlog);
    },
  };
  try {
    run.signal.throwIfAborted();
    run.config.provider(request, stream).then(succeed, fail);
  } catch (error) {
    fail(error);
  }
  return promise;
}
