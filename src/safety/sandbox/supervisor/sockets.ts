import { constants, fstatSync } from "node:fs";
import { ERRNO, KernelError, O_CLOEXEC, requireCall, systemCall } from "../../../workspace/kernel.ts";
import { LANDLOCK_SINCE } from "../landlock.ts";
import { hasPort } from "../profile.ts";
import {
  type InternetAddress,
  withPort,
  AF_NETLINK,
  AF_UNIX,
  AF_UNSPEC,
  isLocal,
  localAddressOf,
  MAX_ADDRESS_BYTES,
  optionOf,
  parseAddress,
  SO_ACCEPTCONN,
  SO_BINDTOIFINDEX,
  SO_TYPE,
  SOCK_DGRAM,
  SOCKET_TYPE_BITS,
  SOL_SOCKET,
} from "./addresses.ts";
import { type Answer, cString, Descriptor, type Handlers, type PendingCall } from "./call.ts";
import type { Descriptors } from "./descriptors.ts";
import type { Supervision } from "./index.ts";
import { listenersAt } from "./listeners.ts";
import { isNameServer, overhearLookup, reportLookup } from "./lookups.ts";
import { OwnPorts } from "./tcp-ports.ts";
import { OwnUnixSockets } from "./unix-sockets.ts";
import type { WritablePlaces } from "./writes.ts";

const LOOPBACK_INTERFACE = 1;
const [SHUT_WR, SHUT_RDWR] = [1, 2];
const [F_GETFL, F_SETFL] = [3, 4];
const WOULD_BLOCK = new Set([-ERRNO.EINPROGRESS, -ERRNO.EALREADY, -ERRNO.EAGAIN]);

export interface SocketDeps extends Supervision {
  descriptors: Descriptors;
  places: WritablePlaces;
  /** Calls `work` again and again, until it says that it is done. */
  retry: (work: () => boolean) => void;
}

/** Its length is in the argument that follows. */
function addressIn(call: PendingCall, argument: number = 1): Buffer {
  const length = call.int(argument + 1);
  if (length < 2 || length > MAX_ADDRESS_BYTES) throw new KernelError(ERRNO.EINVAL);
  return call.bytes(argument, length);
}

function isDatagram({ fd }: Descriptor): boolean {
  return optionOf(fd, SO_TYPE) === SOCK_DGRAM;
}

/** Binding to a link-local address is the one way by which a command can move a socket to another interface. */
function assertOnLoopback({ fd }: Descriptor): void {
  if (optionOf(fd, SO_BINDTOIFINDEX) === LOOPBACK_INTERFACE) return;
  systemCall("shutdown", fd, SHUT_RDWR);
  throw new KernelError(ERRNO.ENETUNREACH);
}

/**
 * Lets commands reach each other's sockets and no others. The supervisor connects its own copy of the socket to its own
 * copy of the address, so neither can be swapped after it was judged.
 */
class Sockets {
  readonly #deps: SocketDeps;
  readonly #unix: OwnUnixSockets;
  readonly #ports = new OwnPorts();

  constructor(deps: SocketDeps) {
    this.#deps = deps;
    this.#unix = new OwnUnixSockets(deps);
  }

  make(call: PendingCall): Answer {
    const [family, type] = [call.int(0), call.int(1)];
    const isUnixDatagram = family === AF_UNIX && (type & SOCKET_TYPE_BITS) === SOCK_DGRAM;
    if (isUnixDatagram && this.#deps.abi < LANDLOCK_SINCE.unixSockets) return this.refuseDatagrams();
    using socket = new Descriptor(requireCall("socket", family, type | O_CLOEXEC, call.int(2)));
    if (this.#deps.network === "shared" && family !== AF_UNIX) {
      // So that a server on 0.0.0.0 is no way in. Only a process with CAP_NET_RAW can undo it.
      requireCall("setsockopt", socket.fd, SOL_SOCKET, SO_BINDTOIFINDEX, Int32Array.of(LOOPBACK_INTERFACE), 4);
      // A datagram needs no `connect`, so it must not be sent. Java wants the socket all the same, to list interfaces.
      if ((type & SOCKET_TYPE_BITS) === SOCK_DGRAM) systemCall("shutdown", socket.fd, SHUT_WR);
    }
    return this.#deps.descriptors.give(call, socket, (type & O_CLOEXEC) !== 0);
  }

  refuseDatagrams(): Answer {
    this.#deps.report({ kind: "unixDatagram" });
    return -ERRNO.EAFNOSUPPORT;
  }

  /** A bind reaches nothing, so most are left to the kernel. */
  bind(call: PendingCall): Answer {
    const { descriptors } = this.#deps;
    const bytes = addressIn(call);
    const address = parseAddress(bytes);
    if (address.kind === "path") this.#unix.expectFile(call.locate(address.path));
    // The address may be that of a socket which only the supervisor still has.
    else if (address.kind !== "other") descriptors.sweep();
    if (address.kind === "internet") return this.#bindPort(call, bytes, address);
    if (address.kind !== "abstract") return "continue";

    using socket = descriptors.socketOf(call);
    if (!socket) return -ERRNO.EINVAL;
    requireCall("bind", socket.fd, bytes, bytes.length);
    this.#unix.addAbstract(socket);
    return 0;
  }

  listen(call: PendingCall): Answer {
    const { descriptors, network, announce } = this.#deps;
    this.#unix.settle();
    using socket = descriptors.socketOf(call);
    // The helper also takes over sockets on which the job's other helper began to listen.
    if (!socket || (call.isHelpers && optionOf(socket.fd, SO_ACCEPTCONN))) return 0;
    const address = localAddressOf(socket.fd);
    const isShared = network === "shared" && address.kind === "internet";
    // With SO_REUSEPORT, it would take over the connections of a service outside.
    if (isShared && listenersAt(address).some((one) => !this.#ports.has(one) && one.host === address.host)) {
      return -ERRNO.EADDRINUSE;
    }
    requireCall("listen", socket.fd, call.int(1));
    if (isShared) assertOnLoopback(socket);
    if (address.kind === "internet") {
      const { ino: inode } = fstatSync(socket.fd);
      const port = this.#ports.add(inode, localAddressOf(socket.fd) as InternetAddress);
      if (!call.isHelpers) announce({ inode, port });
    }
    descriptors.release(socket);
    return 0;
  }

  connect(call: PendingCall): Answer {
    const { descriptors, network, report } = this.#deps;
    const bytes = addressIn(call);
    const address = parseAddress(bytes);
    using held = new DisposableStack();
    const socket = held.use(descriptors.socketOf(call));
    if (!socket) return -ERRNO.EISCONN;

    let target = bytes;
    if (address.kind === "path") {
      const file = held.use(Descriptor.pin(call.locate(address.path)));
      if (!file) return -ERRNO.ENOENT;
      if (!fstatSync(file.fd).isSocket()) return -ERRNO.ECONNREFUSED;
      if (!this.#unix.hasFile(file)) {
        report({ kind: "socket", path: file.realPath });
        return -ERRNO.EACCES;
      }
      target = Buffer.concat([bytes.subarray(0, 2), cString(file.link)]);
    } else if (address.kind === "abstract") {
      // A network namespace has abstract names of its own.
      const isOwn = network === "private" || this.#unix.hasAbstract(socket, address.name);
      if (!isOwn) return -ERRNO.ECONNREFUSED;
    } else if (address.kind === "other") {
      if (address.family !== AF_UNSPEC && address.family !== AF_NETLINK) return -ERRNO.EAFNOSUPPORT;
    } else {
      const port = isLocal(address.host) && !isDatagram(socket) ? this.#ports.portFor(address) : address.port;
      const answer = network === "open" ? undefined : this.#judge(call, socket, { ...address, port });
      if (answer !== undefined) return answer;
      target = withPort(bytes, port);
    }
    return this.#connect(call, { socket, target, held });
  }

  /** The kernel stops a datagram that may not go. This only tells of it. */
  sendTo(call: PendingCall): Answer {
    const { network, report } = this.#deps;
    const address = parseAddress(addressIn(call, 4));
    if (address.kind !== "internet") return "continue";
    if (isNameServer(address)) reportLookup(call.bytes(1, call.int(2)), report);
    else if (network === "shared") report({ kind: "datagram" });
    return "continue";
  }

  #bindPort(call: PendingCall, bytes: Buffer, { port }: InternetAddress): Answer {
    const { descriptors, network, ports, report } = this.#deps;
    // An allowed port is the machine's own, which the user may count on.
    if (network === "private" || port === 0 || hasPort(ports, port)) return "continue";
    using socket = descriptors.socketOf(call);
    if (!socket || isDatagram(socket)) return "continue";
    const given = this.#ports.bind(socket, bytes, port);
    if (given !== port && !call.isHelpers) report({ kind: "taken", port, given });
    return 0;
  }

  /** Gives the answer to a connection that is not to be made. */
  #judge(call: PendingCall, socket: Descriptor, address: InternetAddress): Answer | undefined {
    const { network, ports, report, retry } = this.#deps;
    const { host, port } = address;
    const isUdp = isDatagram(socket);
    if (isUdp && isNameServer(address)) {
      retry(overhearLookup(call, report));
      return 0;
    }
    if (!isLocal(host)) {
      // Programs connect a datagram socket only to learn their own address, too.
      if (!isUdp) report({ kind: "host", host, direct: true });
      return network === "shared" ? -ERRNO.ENETUNREACH : undefined;
    }
    if (network === "shared") assertOnLoopback(socket);
    if (isUdp || hasPort(ports, port)) return undefined;

    // On a private loopback nothing is refused, and the port matters only for the hint.
    const isOwn = network === "private" ? this.#ports.hasListenedOn(port) : this.#ports.servesAlone(address);
    if (isOwn) return undefined;
    report({ kind: "port", port });
    return network === "shared" ? -ERRNO.ECONNREFUSED : undefined;
  }

  /** The supervisor never blocks. If the caller would, it is left waiting, and `held` stays open until its answer. */
  #connect(
    call: PendingCall,
    { socket, target, held }: { socket: Descriptor; target: Buffer; held: DisposableStack },
  ): Answer {
    const flags = requireCall("fcntl", socket.fd, F_GETFL);
    const blocks = !(flags & constants.O_NONBLOCK);
    const attempt = (): number => {
      if (blocks) systemCall("fcntl", socket.fd, F_SETFL, flags | constants.O_NONBLOCK);
      const result = systemCall("connect", socket.fd, target, target.length);
      if (blocks) systemCall("fcntl", socket.fd, F_SETFL, flags);
      this.#deps.descriptors.releaseIfConnected(socket);
      return result;
    };
    const first = attempt();
    if (!blocks || !WOULD_BLOCK.has(first)) return first;

    const kept = held.move();
    this.#deps.retry(() => {
      const result = call.isWaiting ? attempt() : 0;
      if (WOULD_BLOCK.has(result)) return false;
      kept.dispose();
      call.answer(result);
      return true;
    });
    return "later";
  }
}

export function socketHandlers(deps: SocketDeps): Handlers {
  const sockets = new Sockets(deps);
  return {
    socket: (call) => sockets.make(call),
    socketpair: () => sockets.refuseDatagrams(),
    bind: (call) => sockets.bind(call),
    listen: (call) => sockets.listen(call),
    sendto: (call) => sockets.sendTo(call),
    connect: (call) => sockets.connect(call),
  };
}
