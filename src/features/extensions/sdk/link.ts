import { encodeFrame } from "../protocol/frames.ts";
import type { Fields, MessageName } from "../protocol/messages.ts";
import type { Host, Question } from "./types.ts";

/** Stdout belongs to the protocol, so the console writes to stderr, which phi keeps as the extension's log. */
export function redirectConsole(): void {
  Object.assign(console, new console.Console(process.stderr));
}

/** The extension's end of the pipe. */
export class HostLink implements Host {
  cwd = "";
  extensionDir = "";
  sessionId = "";
  phiVersion = "";

  readonly #stdout = Bun.stdout.writer();
  readonly #questions = new Map<number | undefined, (answer: boolean) => void>();
  #lastId = 0;

  /** Throws if the message is too large for a frame. */
  send<Name extends MessageName>(name: Name, message: Partial<Fields<Name>>, id?: number): void {
    void this.#stdout.write(encodeFrame(name, message, { id }));
    void this.#stdout.flush();
  }

  async flushed(): Promise<void> {
    await this.#stdout.flush();
  }

  answered(id: number | undefined, answer: boolean): void {
    this.#questions.get(id)?.(answer);
    this.#questions.delete(id);
  }

  // Properties, not methods, so that a handler can destructure them.
  readonly notify = (message: string, level: string = "info"): void => this.send("Notify", { level, message });

  readonly setStatus = (status: string): void => this.send("Notify", { status, statusSet: true });

  readonly sendUserMessage = (arg: string): void => this.send("HostRequest", { method: "send_user_message", arg });

  readonly confirm = (question: string | Question): Promise<boolean> => {
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const arg = JSON.stringify(typeof question === "string" ? { message: question } : question);
    this.#questions.set(++this.#lastId, resolve);
    this.send("HostRequest", { method: "confirm", arg }, this.#lastId);
    return promise;
  };
}
