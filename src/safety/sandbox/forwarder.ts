import { connect, type Server } from "node:net";
import { splice } from "../network/splice.ts";
import type { Supervisor } from "./supervisor/index.ts";
import { allListeners, type Listener } from "./supervisor/listeners.ts";

/**
 * Commands that were allowed the network have a sandbox apart from the others. This leads connections from the other
 * sandbox to the servers in this one: the other's helper listens on their ports, and this one accepts.
 */
export class Forwarder {
  readonly #supervisor: Supervisor;
  readonly #servers = new Map<number, Server[]>();
  #filesOffered = 0;

  constructor(supervisor: Supervisor) {
    this.#supervisor = supervisor;
  }

  /** The ports on which the other helper is yet to listen, and the Unix sockets that it has yet to hear of. */
  offer(anew: boolean): { ports: number[]; files: string[] } {
    this.prune({ all: anew });
    const files = this.#supervisor.servers.files.slice(anew ? 0 : this.#filesOffered);
    this.#filesOffered = (anew ? 0 : this.#filesOffered) + files.length;
    return { ports: [...new Set(this.#served().keys()).difference(this.#servers)], files };
  }

  adopt(port: number, server: Server): void {
    this.#servers.getOrInsert(port, []).push(server);
    server.on("connection", (socket) => {
      const target = this.#served().get(port);
      if (!target) return void socket.destroy();
      splice(socket, connect({ host: target.host, port: target.port }));
    });
  }

  /** Frees the ports of servers that have ended, or all ports. */
  prune({ all = false }: { all?: boolean } = {}): void {
    const kept = all || this.#servers.size === 0 ? new Map() : this.#served();
    for (const port of new Set(this.#servers.keys()).difference(kept)) {
      for (const server of this.#servers.get(port) ?? []) server.close();
      this.#servers.delete(port);
    }
  }

  /** By the port that commands know each by. */
  #served(): Map<number, Listener> {
    const { ports } = this.#supervisor.servers;
    return new Map(allListeners().flatMap((one) => (ports.has(one.inode) ? [[ports.get(one.inode)!, one]] : [])));
  }
}
