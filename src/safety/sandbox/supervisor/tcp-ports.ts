import { fstatSync } from "node:fs";
import { O_CLOEXEC, requireCall, systemCall } from "../../../workspace/kernel.ts";
import { AF_UNIX, type InternetAddress, localAddressOf, SOCK_STREAM, withPort } from "./addresses.ts";
import { Descriptor } from "./call.ts";
import { allListeners, type Listener, listenersAt } from "./listeners.ts";

const ANY_PORT = 0;

/**
 * Two sockets can be bound to one port as long as neither listens, so jobs also take an abstract Unix socket's name for
 * it. Gives nothing if another job has that.
 */
function lockPort(port: number): Descriptor | undefined {
  const lock = new Descriptor(requireCall("socket", AF_UNIX, SOCK_STREAM | O_CLOEXEC, 0));
  const address = Buffer.from([AF_UNIX, 0, 0, ...Buffer.from(`phi-port-${port}`)]);
  if (systemCall("bind", lock.fd, address, address.length) === 0) return lock;
  lock[Symbol.dispose]();
}

/**
 * Knows the TCP sockets on which commands listen. On the machine's own loopback, a server whose port is taken gets
 * another, and the commands' connections follow it there, so that jobs can run the same tests side by side.
 */
export class OwnPorts {
  /** By inode. */
  readonly #listening = new Set<number>();
  readonly #ports = new Set<number>();
  /** The port that was asked for, by the inode of a socket that got another. */
  readonly #moved = new Map<number, number>();
  /** The latest bind, until a socket listens. A server may bind the port again for IPv6 before that. */
  #binding?: { asked: number; port: number; lock?: Descriptor };

  has({ inode }: Listener): boolean {
    return this.#listening.has(inode);
  }

  /** Whether a connection to the address would reach a command's socket, and could reach no other. */
  servesAlone(address: InternetAddress): boolean {
    const listeners = listenersAt(address);
    return listeners.length > 0 && listeners.every((one) => this.has(one));
  }

  hasListenedOn(port: number): boolean {
    return this.#ports.has(port);
  }

  /** Binds the socket, and returns the port that it got. */
  bind(socket: Descriptor, address: Buffer, asked: number): number {
    const bytes = withPort(address, this.#portInUseFor(asked) ?? this.#reserve(asked));
    requireCall("bind", socket.fd, bytes, bytes.length);
    const { port } = localAddressOf(socket.fd) as InternetAddress;
    if (this.#binding?.asked === asked) this.#binding.port = port;
    if (port !== asked) this.#moved.set(fstatSync(socket.fd).ino, asked);
    return port;
  }

  /** Takes in a socket that has begun to listen, and returns the port by which commands know it. */
  add(inode: number, { port }: InternetAddress): number {
    this.#listening.add(inode);
    this.#ports.add(port);
    this.#endBinding();
    return this.#moved.get(inode) ?? port;
  }

  /** The port that a connection to this machine is to go to. */
  portFor({ host, port }: InternetAddress): number {
    const moved = this.#moved.values().some((asked) => asked === port) ? listenersAt({ host }) : [];
    return moved.find(({ inode }) => this.#moved.get(inode) === port)?.port ?? port;
  }

  #portInUseFor(asked: number): number | undefined {
    const own = allListeners().find((one) => this.has(one) && (this.#moved.get(one.inode) ?? one.port) === asked);
    return own?.port ?? (this.#binding?.asked === asked ? this.#binding.port : undefined);
  }

  #reserve(asked: number): number {
    this.#endBinding();
    // First the lock, which another job gives up only once it listens.
    const lock = lockPort(asked);
    const port = lock && !allListeners().some((one) => one.port === asked) ? asked : ANY_PORT;
    this.#binding = { asked, port, lock };
    return port;
  }

  #endBinding(): void {
    this.#binding?.lock?.[Symbol.dispose]();
    this.#binding = undefined;
  }
}
