import type { Socket } from "node:net";

/** Carries each socket's bytes, and its end, to the other. */
export function splice(first: Socket, second: Socket): void {
  for (const [from, to] of [
    [first, second],
    [second, first],
  ] as const) {
    from.allowHalfOpen = true;
    from.on("error", () => from.destroy()).on("close", () => to.destroySoon());
    from.setNoDelay().pipe(to);
  }
}
