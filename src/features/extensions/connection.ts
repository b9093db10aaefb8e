import { anySignal, onAbort, untilAborted } from "../../util/async.ts";
import { Deadline } from "../../util/deadline.ts";
import { messageOf, PhiError } from "../../util/errors.ts";
import { formatDuration } from "../../util/text.ts";
import type { Awaitable } from "../../util/types.ts";
import type { ExtensionProcess } from "./process.ts";
import { decode, WireError } from "./protocol/codec.ts";
import { encodeFrame, type Frame, MAX_PAYLOAD_BYTES } from "./protocol/frames.ts";
import { type CallName, type Fields, type MessageName, REPLIES, type ReplyTo } from "./protocol/messages.ts";

export interface Timeouts {
  /** From the spawn to the end of the registrations. */
  startMs: number;
  /** For a reply, and for room in a full pipe. */
  replyMs: number;
  shutdownMs: number;
}

export interface CallOptions<Name extends CallName> {
  signal?: AbortSignal;
  /** Counted from when the call is written. */
  timeoutMs?: number;
  /** Later frames need not wait for its reply, if the extension can take that. */
  mayOverlap?: boolean;
  /** For a call with many replies: takes each, and says whether more follow. */
  onPart?(reply: ReplyTo<Name>): Awaitable<boolean>;
}

export interface ConnectionListener {
  /** Gets every frame that is not a reply. A throw stops the extension. */
  onFrame(frame: Frame): void;
  /** Not called for a shutdown that was asked for. */
  onStop(reason: string): void;
}

interface Call extends CallOptions<CallName> {
  name: CallName;
  id: number;
  result: PromiseWithResolvers<ReplyTo<CallName>>;
  deadline: Deadline;
}

/** Events are not acknowledged, and SDKs quit if over 32 pile up, so a backlog is let out in small bursts. */
const BURST = { frames: 8, pauseMs: 2 };
const REPLY_NAMES = new Set<MessageName | undefined>(Object.values(REPLIES));

/**
 * The host's end of the pipe. Most SDKs handle one thing at a time, and older ones drop calls that come while they wait
 * for an answer, so everything goes through one queue, which an open call holds up.
 */
export class ExtensionConnection {
  /** The largest payload that the extension reads. */
  limit = MAX_PAYLOAD_BYTES;
  /** Whether the extension goes on reading while a readable tool runs. */
  overlapsCalls = false;

  readonly #process: ExtensionProcess;
  readonly #timeouts: Timeouts;
  readonly #listener: ConnectionListener;
  readonly #deadline = new Deadline();
  readonly #ended = new AbortController();
  #queue: { bytes: Buffer; call?: Call }[] = [];
  /** The calls that are written and not yet answered, by id. */
  readonly #open = new Map<number | undefined, Call>();
  #lastId = 0;
  #burst = { frames: 0, since: 0 };
  #held = false;

  constructor(process: ExtensionProcess, timeouts: Timeouts, listener: ConnectionListener) {
    this.#process = process;
    this.#timeouts = timeouts;
    this.#listener = listener;
    void this.#listen();
  }

  /** Fires, with an error that says why, when the extension takes no more calls. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Waits for `work`, and stops the extension if that takes too long. */
  async within(ms: number, failure: string, work: Promise<unknown>): Promise<void> {
    this.#expireIn(this.#deadline, ms, failure);
    await untilAborted(work, this.ended).finally(() => this.#deadline.clear());
  }

  /** Writes a message ahead of the queue. */
  send<Name extends MessageName>(name: Name, message: Partial<Fields<Name>>, id?: number): void {
    void this.#process.write(encodeFrame(name, message, { id }));
  }

  /** Queues a message that gets no reply. Throws if it is too large. */
  post<Name extends MessageName>(name: Name, message: Partial<Fields<Name>>): void {
    if (this.ended.aborted) return;
    this.#queue.push({ bytes: encodeFrame(name, message, { limit: this.limit }) });
    this.#pump();
  }

  async call<Name extends CallName>(
    name: Name,
    message: Partial<Fields<Name>>,
    options: CallOptions<Name> = {},
  ): Promise<ReplyTo<Name>> {
    const { signal } = options;
    signal?.throwIfAborted();
    this.ended.throwIfAborted();
    const call: Call = {
      ...options,
      name,
      id: ++this.#lastId,
      result: Promise.withResolvers(),
      deadline: new Deadline(),
    };
    this.#queue.push({ call, bytes: encodeFrame(name, message, { id: call.id, limit: this.limit }) });
    this.#pump();
    using _listener = onAbort(signal, () => this.#abandon(call, signal?.reason));
    return await call.result.promise;
  }

  /** Holds the queue and the timers while the extension waits for a person. `ask` is told when it is too late. */
  async whileAsking(ask: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const calls = [...this.#open.values()];
    try {
      using pauses = new DisposableStack();
      for (const deadline of [this.#deadline, ...calls.map((call) => call.deadline)]) pauses.use(deadline.pause());
      await ask(anySignal(...calls.map(({ signal }) => signal), this.ended));
    } finally {
      this.#pump();
    }
  }

  /** Fails the open calls, delivers the queued events, and gives the process a moment to exit by itself. */
  async close(): Promise<void> {
    if (!this.ended.aborted) {
      this.#end("it was shut down");
      this.#queue.push({ bytes: encodeFrame("Shutdown", {}) });
      this.#pump();
    }
    using _timer = setTimeout(() => this.#process.kill(), this.#timeouts.shutdownMs);
    await this.#process.exited;
    this.#queue = [];
    this.#process.kill();
  }

  #stop(reason: string): void {
    if (this.ended.aborted) return;
    this.#process.kill();
    this.#end(reason);
    this.#queue = [];
    this.#listener.onStop(reason);
  }

  #end(reason: string): void {
    const error = new PhiError("extension", reason);
    for (const call of [...this.#open.values(), ...this.#queue.flatMap((item) => item.call ?? [])]) {
      call.deadline.clear();
      call.result.reject(error);
    }
    this.#queue = this.#queue.filter(({ call }) => !call);
    this.#open.clear();
    this.#deadline.clear();
    this.#ended.abort(error);
  }

  #expireIn(deadline: Deadline, ms: number, failure: string): void {
    deadline.set(ms, () => this.#stop(`${failure} within ${formatDuration(ms)}`));
  }

  async #listen(): Promise<void> {
    try {
      await this.#process.read((frame) => this.#receive(frame));
      if (this.ended.aborted) return;
      // One that only closed its stdout would never exit. A process that is exiting keeps its own code.
      this.#process.kill();
      this.#stop(await this.#process.exited);
    } catch (error) {
      this.#stop(error instanceof WireError ? `it sent ${error.message}` : messageOf(error));
    }
  }

  async #receive(frame: Frame): Promise<void> {
    if (!REPLY_NAMES.has(frame.name)) return this.#listener.onFrame(frame);
    const call = this.#open.get(frame.id);
    if (!call) return;
    try {
      const expected = REPLIES[call.name];
      if (frame.name !== expected) throw new Error(`it answered with ${frame.name}, not ${expected}`);
      const reply = decode(expected, frame.payload);
      if (await call.onPart?.(reply)) return;
      call.result.resolve(reply);
    } catch (error) {
      call.result.reject(error instanceof WireError ? new Error(`it sent ${error.message}`) : error);
      if (call.name === "ModelInvoke") this.send("ModelCancel", {}, call.id);
    }
    this.#release(call);
  }

  #abandon(call: Call, reason: unknown): void {
    call.result.reject(reason);
    if (!this.#open.has(call.id)) this.#queue = this.#queue.filter((item) => item.call !== call);
    // The protocol cannot cancel a tool, and its work must not go on unseen. Other calls are left to finish.
    else if (call.name === "ToolInvoke") this.#stop("its tool call was cancelled");
    else if (call.name === "ModelInvoke") {
      this.send("ModelCancel", {}, call.id);
      this.#release(call);
    }
  }

  #release(call: Call): void {
    if (!this.#open.delete(call.id)) return;
    this.#burst.frames = 0;
    call.deadline.clear();
    this.#pump();
  }

  #pump(): void {
    const holdsQueue = ({ mayOverlap }: Call): boolean => !(mayOverlap && this.overlapsCalls);
    while (!this.#open.values().some(holdsQueue) && !this.#held && !this.#deadline.paused) {
      const next = this.#queue.shift();
      if (!next) return;
      const blocked = this.#process.write(next.bytes);
      if (next.call) {
        this.#open.set(next.call.id, next.call);
        this.#expireIn(next.call.deadline, next.call.timeoutMs ?? this.#timeouts.replyMs, "it did not answer");
      } else if (blocked) this.#holdFor(this.within(this.#timeouts.replyMs, "it did not read its input", blocked));
      else if (this.#burstIsFull()) this.#holdFor(Bun.sleep(BURST.pauseMs));
    }
  }

  #burstIsFull(): boolean {
    const now = performance.now();
    if (now - this.#burst.since >= BURST.pauseMs) this.#burst = { frames: 0, since: now };
    return ++this.#burst.frames >= BURST.frames;
  }

  #holdFor(wait: Promise<void>): void {
    this.#held = true;
    const resume = (): void => {
      this.#held = false;
      this.#pump();
    };
    wait.then(resume, resume);
  }
}
