import { readFileSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import { orUndefined } from "../../util/errors.ts";
import type { PortRange } from "./profile.ts";

const MAX_CONNECTIONS = 1024;
const LOOPBACKS = ["127.0.0.1", "::1"];
const LISTENING = /^ *\d+: \w+:(\w{4}) \w+:0000 0A /gm;

export type RelayMessage = { type: "relay"; id: number } & (
  | { event: "open"; port: number }
  | { event: "data"; bytes: Uint8Array }
  /** `taken` lets the sender read on, so that a slow reader holds back a fast writer. */
  | { event: "taken" | "end" | "close" }
);

function isAllowed(ranges: readonly PortRange[], port: number): boolean {
  return ranges.some(([first, last]) => first <= port && port <= last);
}

/** The allowed ports that have a service behind them. The others stay free for tests to listen on. */
export function servedPorts(ranges: readonly PortRange[]): number[] {
  const tables = ["tcp", "tcp6"].map((name) => orUndefined(() => readFileSync(`/proc/net/${name}`, "latin1"))).join("");
  const ports = [...tables.matchAll(LISTENING)].map(([, hex = ""]) => Number.parseInt(hex, 16));
  return [...new Set(ports)].filter((port) => isAllowed(ranges, port));
}

/** One end of the tunnel from bubblewrap's private loopback to the machine's, which runs over the helper's channel. */
export class Relay {
  readonly #send: (message: RelayMessage) => void;
  readonly #allowed: readonly PortRange[];
  readonly #sockets = new Map<number, Socket>();
  readonly #servers = new Map<number, Server[]>();
  #opened = 0;

  /** `allowed` are the ports that the other end may have this one connect to. */
  constructor(send: (message: RelayMessage) => void, allowed: readonly PortRange[] = []) {
    this.#send = send;
    this.#allowed = allowed;
  }

  /** Listens on these ports and no others. */
  async listen(ports: readonly number[]): Promise<void> {
    for (const [port, servers] of this.#servers) {
      if (ports.includes(port)) continue;
      for (const server of servers) server.close();
      this.#servers.delete(port);
    }
    const fresh = ports.filter((port) => !this.#servers.has(port));
    await Promise.all(fresh.flatMap((port) => LOOPBACKS.map((host) => this.#serve(port, host))));
  }

  receive(message: RelayMessage): void {
    const { id } = message;
    const socket = this.#sockets.get(id);
    if (message.event === "open") this.#connect(id, message.port);
    else if (message.event === "data") {
      socket?.write(message.bytes, () => this.#send({ type: "relay", id, event: "taken" }));
    } else if (message.event === "taken") socket?.resume();
    else if (message.event === "end") socket?.end();
    else socket?.destroySoon();
  }

  close(): void {
    for (const socket of this.#sockets.values()) socket.destroy();
  }

  /** A failure is no error: the machine may have no IPv6, or a command may have taken the port. */
  #serve(port: number, host: string): Promise<unknown> {
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      const id = ++this.#opened;
      this.#send({ type: "relay", id, event: "open", port });
      this.#carry(id, socket);
    });
    this.#servers.set(port, [...(this.#servers.get(port) ?? []), server]);
    return new Promise((resolve) => server.on("error", resolve).listen(port, host, () => resolve(undefined)));
  }

  #connect(id: number, port: number): void {
    if (isAllowed(this.#allowed, port) && this.#sockets.size < MAX_CONNECTIONS) {
      this.#carry(id, connect({ host: "localhost", port, allowHalfOpen: true, autoSelectFamily: true }));
    } else {
      this.#send({ type: "relay", id, event: "close" });
    }
  }

  #carry(id: number, socket: Socket): void {
    this.#sockets.set(id, socket);
    socket.setNoDelay().unref();
    socket.on("data", (bytes: Buffer) => {
      socket.pause();
      this.#send({ type: "relay", id, event: "data", bytes });
    });
    socket.on("end", () => this.#send({ type: "relay", id, event: "end" }));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.#sockets.delete(id);
      this.#send({ type: "relay", id, event: "close" });
    });
  }
}
