import { mkdirSync } from "node:fs";
import { dirname, relative } from "node:path";
import { messageOf, PhiError } from "../../core/errors.ts";
import { phiHome } from "../../core/files.ts";
import type { ExecRequest, ExecResult, Workspace } from "../../core/workspace.ts";
import { ifPresent, listPaths, realPath, statOf } from "../../workspace/paths.ts";
import { findRepository } from "../repository.ts";
import { isWritable, type Layout, type Place, type Zone, zoneAt } from "../zones.ts";
import { Connection } from "./connection.ts";
import { hintsFor, landlockLimits } from "./hints.ts";
import { Keeper } from "./keeper.ts";
import { sweepNested } from "./nested.ts";
import type { Area, PortRange, Profile } from "./profile.ts";
import { candidatesFor } from "./support.ts";

const RESTORED = (paths: string): string =>
  `Restored ${paths}: only with --mode full may a command change git's hooks and config, or phi's project files.`;
/** A file that the user asked for there must not vanish unannounced. */
const TMP_IS_PRIVATE =
  "What commands put in /tmp is private to this job and goes when it ends. With --add-dir /tmp it would stay.";
/** File times lag the clock by up to this. */
const CLOCK_TICK_MS = 10;

export type Files = Pick<Workspace, "read" | "write" | "search">;

/** What a command may do besides reading, and writing in its temporary folder. */
export interface Rights {
  writes: boolean;
  network: boolean;
}

export interface SandboxOptions extends Place {
  layout: () => Layout;
  ports: readonly PortRange[];
  /** Has the environment and the temporary folder for commands. */
  base: Workspace;
  /** Gets the notes that are added to results, and those that no result is left to carry. */
  onNote: (note: string) => void;
}

function areasOf({ zones }: Layout, writes: boolean): Area[] {
  const writable = writes ? "write" : "read";
  const access: Record<Zone["kind"], Area["access"]> = {
    gitCredential: "concealed",
    credential: "none",
    readable: "read",
    workspace: writable,
    git: writable,
    kept: "kept",
  };
  return zones.map(({ path, kind }) => ({ path, access: access[kind] }));
}

/** A job's confined helpers: one for each set of rights, started at the first command that needs it. */
export class Sandbox {
  readonly #options: SandboxOptions;
  readonly #opening = new Map<string, Promise<Connection>>();
  readonly #open = new Set<Connection>();
  #keeper?: Keeper;
  #running = 0;
  #toldOfTmp = false;
  #writingSince?: number;

  constructor(options: SandboxOptions) {
    this.#options = options;
  }

  async connect(rights: Rights): Promise<Connection> {
    const key = `${rights.writes} ${rights.network}`;
    const opening = this.#opening.getOrInsertComputed(key, () => this.#start(rights));
    const connection = await opening;
    if (connection.isOpen) return connection;
    if (this.#open.delete(connection)) this.#opening.delete(key);
    return this.connect(rights);
  }

  /** `approvable` says that the sandbox seems to have stopped something that an approval would permit. */
  async exec(request: ExecRequest, rights: Rights): Promise<ExecResult & { approvable: boolean }> {
    const { command, timeoutMs } = request;
    const connection = await this.connect(rights);
    await connection.relayPorts();
    connection.tmp?.linkNamedIn(command);
    if (rights.writes && connection.candidate.kind !== "sandbox-exec") {
      (this.#keeper ??= this.#keeperFor(connection)).hold();
    }
    if (rights.writes) this.#writingSince ??= Date.now() - CLOCK_TICK_MS;
    let result: ExecResult;
    let restored: string[];
    this.#running++;
    try {
      result = await connection.call("exec", { command, timeoutMs }, request);
    } finally {
      this.#running--;
      restored = this.#settle();
    }
    const { profile, tmp } = connection;
    const { notes, approvable } = hintsFor(result.output, { ...profile, writes: rights.writes, hasTmp: !!tmp });
    if (!this.#toldOfTmp && tmp?.holdsNamedIn(command)) {
      this.#toldOfTmp = true;
      notes.push(TMP_IS_PRIVATE);
    }
    for (const note of notes) this.#options.onNote(note);
    return { ...result, notes: [...restored, ...notes], approvable };
  }

  /** Where this machine has the file that commands know by an absolute path, if that is somewhere else. */
  locate(path: string): string | undefined {
    return this.#open.values().next().value?.tmp?.locate(path);
  }

  /**
   * A running process could swap a path for a symlink after phi has judged it. So while there is one, files are opened
   * inside the sandbox too.
   */
  filesFor(target: string): Files | undefined {
    const busy = [...this.#open].filter((one) => one.busy);
    const connection =
      busy.find(({ profile }) =>
        profile.areas.some(({ path, access }) => access === "write" && path !== profile.tempDir),
      ) ?? busy[0];
    if (!connection) return undefined;
    connection.tmp?.linkNamedIn(target);
    return {
      read: async (path) => new Blob([await connection.call("read", { path })]),
      write: (path, content) => connection.call("write", { path, content }),
      async search(request) {
        const { path, args, signal } = request;
        const enough = new AbortController();
        const call = connection.call(
          "search",
          { path, args },
          {
            signal: signal ? AbortSignal.any([signal, enough.signal]) : enough.signal,
            onOutput(chunk: Uint8Array) {
              if (!enough.signal.aborted && request.onOutput(chunk) === false) enough.abort();
            },
          },
        );
        return call.catch((error: unknown) => {
          if (enough.signal.aborted) return { exitCode: 0, stderr: "" };
          throw error;
        });
      },
    };
  }

  /** Takes in a file that phi itself wrote, so that it is not undone as a command's doing. */
  accept(path: string): void {
    this.#keeper?.accept(path);
  }

  async endProcesses(): Promise<void> {
    await Promise.all(this.#open.values().map((connection) => connection.endProcesses()));
    this.#settle();
    await this.#sweep();
  }

  async dispose(): Promise<void> {
    await Promise.allSettled(this.#opening.values());
    await Promise.all(this.#open.values().map((connection) => connection.close()));
    try {
      this.#settle();
      await this.#sweep();
    } finally {
      this.#keeper?.dispose();
    }
  }

  async #start({ writes, network }: Rights): Promise<Connection> {
    const { base, layout, ports, onNote } = this.#options;
    const tempDir = base.tempDir();
    // Only what exists can be mounted over, and a command must not be the one to make phi's home.
    const home = realPath(phiHome(this.#options.env));
    if (isWritable(zoneAt(layout().zones, dirname(home)))) ifPresent(() => mkdirSync(home, { mode: 0o700 }));
    const areas = [...areasOf(layout(), writes), { path: tempDir, access: "write" } as const]
      // Where one area lies in another, a command may since have made a link of a folder between them.
      .filter(({ path, access }) => access !== "write" || realPath(path) === path)
      .sort((a, b) => a.path.length - b.path.length);
    const profile: Profile = { cwd: realPath(base.cwd), env: base.env, tempDir, areas, network, ports };
    const problems: string[] = [];
    for (const candidate of candidatesFor(this.#options)) {
      try {
        const connection = await Connection.open(candidate, profile);
        if (candidate.kind === "landlock") landlockLimits(profile).forEach(onNote);
        this.#open.add(connection);
        return connection;
      } catch (error) {
        problems.push(`${candidate.kind}: ${messageOf(error)}`);
      }
    }
    throw new PhiError(
      "no_sandbox",
      `No sandbox could be started (${problems.join("; ") || "there is none"}). --mode full does without.`,
    );
  }

  #keeperFor({ candidate, profile }: Connection): Keeper {
    // A mounted file is let go when the user replaces it, and a folder moves with its parent unless that is a mount too.
    const isFixed = ({ path, access }: Area): boolean =>
      access === "kept" && !!statOf(path)?.isDirectory() && profile.areas.some((area) => area.path === dirname(path));
    const mounted = candidate.kind === "bubblewrap" ? profile.areas.filter(isFixed).map(({ path }) => path) : [];
    return new Keeper(this.#options.layout(), profile.cwd, mounted);
  }

  /** Undoes changes to what is kept, and returns the note on that, if any. */
  #settle(): string[] {
    const changed = this.#keeper?.restore() ?? [];
    if (this.#running === 0 && !this.#open.values().some(({ busy }) => busy)) this.#keeper?.release();
    return this.#report(changed, RESTORED);
  }

  /** For when nothing is running. It asks git, which would cost too much after every command. */
  async #sweep(): Promise<void> {
    const [since, keeper, cwd] = [this.#writingSince, this.#keeper, realPath(this.#options.cwd)];
    this.#writingSince = undefined;
    if (since === undefined || !keeper || !findRepository(cwd)) return;
    const { env, layout } = this.#options;
    const { disarmed, changed } = await sweepNested({
      cwd,
      env,
      layout: layout(),
      since,
      isKept: (path) => keeper.keeps(path),
    });
    this.#report(disarmed, RESTORED);
    this.#report(changed, (paths) => `A command changed ${paths}. Check that before you run git here.`);
  }

  #report(paths: readonly string[], describe: (paths: string) => string): string[] {
    if (paths.length === 0) return [];
    const note = describe(listPaths(paths.map((path) => relative(realPath(this.#options.cwd), path))));
    this.#options.onNote(note);
    return [note];
  }
}
