import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { hasPort, networkViewOf, type Profile, type SandboxKind } from "../sandbox/profile.ts";
import { allListeners } from "../sandbox/supervisor/listeners.ts";
import { withProxy } from "./client-env.ts";
import type { HostProxy, ProxyOptions } from "./proxy.ts";
import { splice } from "./splice.ts";

/** On a private loopback any port is free. This one is above those that Linux hands out. */
const PRIVATE_PROXY_PORT = 61_128;

/**
 * Phi's end of the ways out of one sandbox: the proxy, and under bubblewrap the allowed ports. There the helper listens
 * on the private loopback and hands the listening socket over, so that no traffic passes through the helper.
 */
export class Gateway {
  /** What the sandbox is to be started with. */
  readonly profile: Profile;
  readonly #isPrivate: boolean;
  readonly #proxy?: HostProxy;
  readonly #servers = new Map<number, Server[]>();
  readonly #sockets = new Set<Socket>();

  private constructor(profile: Profile, isPrivate: boolean, proxy?: HostProxy) {
    this.profile = profile;
    this.#isPrivate = isPrivate;
    this.#proxy = proxy;
  }

  static async open(kind: SandboxKind, profile: Profile, options: Omit<ProxyOptions, "hosts">): Promise<Gateway> {
    const { hosts, ports, env } = profile;
    const isPrivate = networkViewOf(kind, profile) === "private";
    if (hosts.length === 0) return new Gateway(profile, isPrivate);

    const proxy = new (await import("./proxy.ts")).HostProxy({ ...options, hosts });
    const server = isPrivate ? undefined : createServer().listen(0, "127.0.0.1");
    if (server) await once(server, "listening");
    const port = server ? (server.address() as AddressInfo).port : PRIVATE_PROXY_PORT;
    const proxied: Profile = { ...profile, env: withProxy(env, port), ports: [...ports, [port, port]] };
    const gateway = new Gateway(proxied, isPrivate, proxy);
    if (server) gateway.#serve(port, server, (socket) => proxy.accept(socket));
    return gateway;
  }

  /**
   * The ports on which the helper is yet to listen. Of the allowed ones, only those with a service behind them are
   * taken, and the others stay free for tests.
   */
  portsToOpen(): number[] {
    if (!this.#isPrivate) return [];
    const served = allListeners().flatMap(({ port }) => (hasPort(this.profile.ports, port) ? port : []));
    const wanted = new Set(this.#proxy ? [PRIVATE_PROXY_PORT, ...served] : served);
    for (const port of new Set(this.#servers.keys()).difference(wanted)) this.#stop(port);
    const fresh = [...wanted.difference(this.#servers)];
    for (const port of fresh) this.#servers.set(port, []);
    return fresh;
  }

  /** Takes over a socket on which the helper began to listen. */
  adopt(port: number, server: Server): void {
    const proxy = port === PRIVATE_PROXY_PORT ? this.#proxy : undefined;
    if (!this.#servers.has(port)) server.close();
    else this.#serve(port, server, (socket) => (proxy ? proxy.accept(socket) : this.#relay(socket, port)));
  }

  close(): void {
    for (const port of this.#servers.keys()) this.#stop(port);
    for (const socket of this.#sockets) socket.destroy();
    this.#proxy?.close();
  }

  #serve(port: number, server: Server, onConnection: (socket: Socket) => void): void {
    this.#servers.getOrInsert(port, []).push(server);
    server.unref().on("connection", (socket) => onConnection(this.#track(socket)));
  }

  #stop(port: number): void {
    for (const server of this.#servers.get(port) ?? []) server.close();
    this.#servers.delete(port);
  }

  #relay(inside: Socket, port: number): void {
    splice(inside, this.#track(connect({ host: "localhost", port, autoSelectFamily: true })));
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    socket.allowHalfOpen = true;
    socket.on("error", () => socket.destroy()).on("close", () => this.#sockets.delete(socket));
    return socket.setNoDelay().unref();
  }
}
