import type { ServerResponse } from "node:http";
import type { Answer, Frame, Protocol } from "./protocol.ts";
import { BYTES_PER_TOKEN } from "./prompt-cache.ts";
import { isClaude } from "./protocols/claude.ts";
import type { ModelRequest } from "./request.ts";
import type { Failure, Reply } from "./script.ts";
import { digest, sign } from "./signatures.ts";

const TOKENS_PER_IMAGE = 1000;
const PING_INTERVAL_MS = 20;
const FAULT_DELAY_MS = 50;

/** The `x-request-id`, or the vendor's name for it, on every response. */
export const REQUEST_ID = "req_scripted";

export function inputTokens({ bytes, messages }: ModelRequest): number {
  const images = messages.flatMap((message) => message.images);
  const imageBytes = images.reduce((sum, { data }) => sum + data.length, 0);
  return Math.ceil((bytes - imageBytes) / BYTES_PER_TOKEN) + images.length * TOKENS_PER_IMAGE;
}

export function completeReply(reply: Reply, request: ModelRequest, protocol: Protocol): Answer {
  const { model, prefix } = request;
  const calls = (reply.calls ?? []).map(({ name, args = {}, id }, index) => ({
    id: id ?? protocol.callIdPrefix(model) + digest(prefix, index).slice(-9),
    name,
    json: typeof args === "string" ? args : JSON.stringify(args),
  }));
  const written = [reply.thinking, reply.text, ...calls.map(({ json }) => json)].join("");
  const usual = { input: inputTokens(request), output: Math.ceil(written.length / BYTES_PER_TOKEN) };
  return {
    ...reply,
    model,
    calls,
    usage: reply.usage === null ? undefined : { ...usual, reasoning: 0, cacheRead: 0, cacheWrite: 0, ...reply.usage },
    sign: (thinking) => sign(protocol.name, thinking, prefix),
  };
}

/** Unless it is asked to stream them, Claude says nothing until it has written all of a call's arguments. */
export function buffersArguments({ model, raw }: ModelRequest): boolean {
  return isClaude(model) && !/"eager_input_streaming":true|fine-grained-tool-streaming/.test(raw);
}

/** One response, in one protocol. */
export class Responder {
  readonly #response: ServerResponse;
  readonly #protocol: Protocol;
  #clientLeft = false;

  constructor(response: ServerResponse, protocol: Protocol) {
    this.#response = response;
    this.#protocol = protocol;
    response.on("close", () => (this.#clientLeft = true));
  }

  fail(failure: Failure): void {
    const { body, headers } = this.#protocol.error(failure);
    this.#writeHead(failure.status, { "content-type": "application/json", ...headers, ...failure.headers });
    this.#response.end(JSON.stringify(body));
  }

  async stream(answer: Answer, { fault, delayMs = 0 }: Reply, buffered: boolean): Promise<void> {
    const { content, end } = this.#protocol.encode(answer);
    const isEmpty = !answer.thinking && !answer.text && answer.calls.length === 0;
    if (fault?.kind === "reset" && isEmpty) return void this.#response.destroy();

    this.#writeHead(200, { "content-type": this.#protocol.contentType });
    this.#response.flushHeaders();
    const frames = fault ? content : [...content, ...end];
    const heldMs = buffered && answer.calls.length > 0 ? delayMs * frames.length : 0;
    if (heldMs) await Bun.sleep(heldMs);
    await this.#send(frames, heldMs ? 0 : delayMs);
    // A client that gets the fault in the same read as the content may throw the content away.
    if (fault?.kind === "reset" || fault?.kind === "error") await Bun.sleep(FAULT_DELAY_MS);
    switch (fault?.kind) {
      case "silence":
        return;
      case "pings":
        while (!this.#clientLeft) await this.#send([this.#protocol.ping], PING_INTERVAL_MS);
        return;
      case "reset":
        return void this.#response.destroy();
      case "error":
        return void this.#response.end(this.#protocol.errorFrame(fault.failure));
      default:
        this.#response.end();
    }
  }

  #writeHead(status: number, headers: Record<string, string>): void {
    this.#response.writeHead(status, { [this.#protocol.requestIdHeader]: REQUEST_ID, ...headers });
  }

  async #send(frames: Frame[], delayMs: number): Promise<void> {
    for (const frame of frames) {
      if (delayMs) await Bun.sleep(delayMs);
      if (this.#clientLeft) return;
      this.#response.write(frame);
    }
  }
}
