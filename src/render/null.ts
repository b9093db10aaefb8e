import type { Renderer } from "../core/events.ts";

export function nullRenderer(): Renderer {
  return { onEvent: () => {} };
}
