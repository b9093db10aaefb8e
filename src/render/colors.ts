import type { Env } from "../util/types.ts";
import type { TextSink } from "./sink.ts";

const CODES = { bold: [1, 22], dim: [2, 22], red: [31, 39], green: [32, 39], yellow: [33, 39], cyan: [36, 39] };

export type Paint = (style: keyof typeof CODES, text: string) => string;

/** Whether the cursor can be moved there. */
export function isLive(sink: TextSink, env: Env): boolean {
  return sink.isTTY === true && env.TERM !== "dumb";
}

export function painter(sink: TextSink, env: Env): Paint {
  if (!isLive(sink, env) || env.NO_COLOR) return (_style, text) => text;
  return (style, text) => `\x1b[${CODES[style][0]}m${text}\x1b[${CODES[style][1]}m`;
}
