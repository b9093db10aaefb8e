import { fstatSync, type Stats } from "node:fs";
import { orUndefined } from "../../../util/errors.ts";
import { procFile } from "../../../util/process.ts";
import { CLOCK_TICK_MS } from "../../../workspace/kernel.ts";
import { localAddressOf, optionOf, SO_TYPE } from "./addresses.ts";
import { Descriptor } from "./call.ts";
import type { SocketDeps } from "./sockets.ts";

/** How long the kernel may take over a `bind` that it was left to make. */
const BIND_MS = 10_000;

/** Where a file system keeps no time of birth, it gives 0. */
const birthOf = ({ birthtimeMs, mtimeMs }: Stats): number => birthtimeMs || mtimeMs;
/** The time tells a file from an earlier one with the same number. */
const identityOf = (stats: Stats): string => `${stats.dev} ${stats.ino} ${birthOf(stats)}`;
/** Sockets of different types can have the same abstract name. */
const abstractKey = ({ fd }: Descriptor, name: string): string => `${optionOf(fd, SO_TYPE)} ${name}`;

/** Knows the Unix sockets that commands have bound. */
export class OwnUnixSockets {
  readonly #deps: SocketDeps;
  readonly #files = new Set<string>();
  /** The inode of each name's socket. */
  readonly #abstract = new Map<string, number>();
  readonly #expected = new Set<{ folder: Descriptor; name: string; since: number }>();

  constructor(deps: SocketDeps) {
    this.#deps = deps;
  }

  /** The command binds a path itself, with its own rights and umask. What then appears there is its own. */
  expectFile(path: string): void {
    const cut = path.lastIndexOf("/");
    const folder = orUndefined(() => Descriptor.pin(path.slice(0, cut)));
    this.settle();
    if (folder) this.#expected.add({ folder, name: path.slice(cut + 1), since: Date.now() });
  }

  hasFile(file: Descriptor): boolean {
    this.settle();
    const identity = identityOf(fstatSync(file.fd));
    if (!this.#files.has(identity)) for (const shared of this.#deps.takeSharedFiles()) this.#files.add(shared);
    return this.#files.has(identity);
  }

  addAbstract(socket: Descriptor): void {
    const address = localAddressOf(socket.fd);
    if (address.kind === "abstract") this.#abstract.set(abstractKey(socket, address.name), fstatSync(socket.fd).ino);
  }

  /** Once a socket has closed, anybody may take its name. */
  hasAbstract(client: Descriptor, name: string): boolean {
    const inode = this.#abstract.get(abstractKey(client, name));
    return inode !== undefined && !!procFile("self", "net/unix")?.includes(` ${inode} @`);
  }

  /** Looks for the files that are expected. */
  settle(): void {
    for (const expected of this.#expected) {
      const { folder, name, since } = expected;
      using file = orUndefined(() => Descriptor.pin(`${folder.link}/${name}`, { follow: false }));
      if (!file && Date.now() - since < BIND_MS) continue;
      const stats = file && fstatSync(file.fd);
      // A bind fails on a file that is there, and a command could move an older one to the name.
      const isNew = stats?.isSocket() && birthOf(stats) >= since - CLOCK_TICK_MS;
      if (file && stats && isNew && this.#deps.places.has(file)) {
        this.#files.add(identityOf(stats));
        this.#deps.announce({ file: identityOf(stats) });
      }
      folder[Symbol.dispose]();
      this.#expected.delete(expected);
    }
  }
}
