/** Where a renderer writes; `process.stdout` fits. If `write` returns a promise, the run waits for it. */
export interface TextSink {
  write(text: string): unknown;
  isTTY?: boolean;
  columns?: number | undefined;
}

export function send(sink: TextSink, text: string): Promise<void> | undefined {
  const written = sink.write(text);
  return written instanceof Promise ? (written as Promise<void>) : undefined;
}
