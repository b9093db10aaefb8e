import { mkdirSync } from "node:fs";
import { dirname, relative } from "node:path";
import type { ExecRequest, ExecResult, Workspace } from "../../core/workspace.ts";
import { findRepository } from "../../git/repository.ts";
import { anySignal } from "../../util/async.ts";
import { messageOf, orUndefined, PhiError } from "../../util/errors.ts";
import { phiHome } from "../../util/folders.ts";
import { listPaths, realPath, statOf } from "../../util/paths.ts";
import { CLOCK_TICK_MS } from "../../workspace/kernel.ts";
import { StandIns } from "../credentials/stand-ins.ts";
import { type HostPattern, loopbackPorts } from "../network/hosts.ts";
import {
  type FilesystemPolicy,
  isWritable,
  type PathRule,
  restoredNote,
  ruleAt,
  type WorkspaceRoot,
} from "../permissions/filesystem-policy.ts";
import { backendsFor, type SandboxBackend } from "./backends.ts";
import { SandboxProcess } from "./connection.ts";
import { hintsFor, landlockLimits } from "./hints.ts";
import { sweepNested } from "./nested.ts";
import type { PortRange, Profile } from "./profile.ts";
import { ProtectedPaths } from "./protected-paths.ts";
import type { HelperCalls } from "./protocol.ts";
import { type Refusal, Refusals } from "./refusal.ts";
import { UndoneChanges } from "./undone.ts";

/** A file that the user asked for there must not vanish unannounced. */
const TMP_IS_PRIVATE =
  "What commands put in /tmp is private to this job and goes when it ends. With --add-dir /tmp it would stay.";

export type Files = Pick<Workspace, "read" | "write" | "search">;

/** What a command may do besides reading, and writing in its temporary folder. */
export interface Rights {
  writes: boolean;
  network: boolean;
}

export interface SandboxOptions extends WorkspaceRoot {
  filesystem: () => FilesystemPolicy;
  ports?: readonly PortRange[];
  hosts?: readonly HostPattern[];
  sharesLoopback?: boolean;
  /** Has the environment and the temporary folder for commands. */
  base: Workspace;
  /** Gets the notes that are added to results, and those that no result is left to carry. */
  onNote: (note: string) => void;
}

const keyOf = ({ writes, network }: Rights): string => `${writes} ${network}`;

function rulesFor({ rules }: FilesystemPolicy, writes: boolean): PathRule[] {
  return rules.map((rule) => (isWritable(rule) && !writes ? { ...rule, access: "read" } : rule));
}

/** A connection to a port on which nothing listens would have failed anyway. */
async function withoutIdlePorts(refusals: Refusal[]): Promise<Refusal[]> {
  if (!refusals.some(({ kind }) => kind === "port")) return refusals;
  const { allListeners } = await import("./supervisor/listeners.ts");
  const served = new Set(allListeners().map(({ port }) => port));
  return refusals.filter((refusal) => refusal.kind !== "port" || served.has(refusal.port));
}

/** A job's confined helpers: one for each set of rights, started at the first command that needs it. */
export class Sandbox {
  readonly #options: SandboxOptions;
  readonly #opening = new Map<string, Promise<SandboxProcess>>();
  readonly #open = new Set<SandboxProcess>();
  readonly #standIns: StandIns;
  readonly #undone: UndoneChanges;
  readonly #proxyRefusals = new Refusals();
  readonly #told = new Set<string>();
  #protectedPaths?: ProtectedPaths;
  #running = 0;
  #writingSince?: number;
  /** Counts the requests for a helper, so that `rest` closes none that is about to be used. */
  #connections = 0;
  #closing?: Promise<unknown>;

  constructor(options: SandboxOptions) {
    this.#options = options;
    this.#standIns = new StandIns(options, options.filesystem);
    this.#undone = new UndoneChanges(options.env);
  }

  async connect(rights: Rights): Promise<SandboxProcess> {
    this.#connections++;
    await this.#closing;
    const key = keyOf(rights);
    const opening = this.#opening.getOrInsertComputed(key, () => this.#start(rights));
    const helper = await opening;
    if (helper.isOpen) return helper;
    if (this.#open.delete(helper)) this.#opening.delete(key);
    return this.connect(rights);
  }

  /** `approvable` says that the sandbox seems to have stopped something that an approval would permit. */
  async exec(request: ExecRequest, rights: Rights): Promise<ExecResult & { notes: string[]; approvable: boolean }> {
    const { command, env, timeoutMs } = request;
    const helper = await this.connect(rights);
    await helper.openPorts();
    helper.tmp?.linkNamedIn(command);
    await this.#standIns.hold(helper.profile, helper.backend.kind);
    // In a namespace's copy, no change reaches the original, and the copy keeps these paths out of its patch.
    if (rights.writes && helper.backend.kind !== "sandbox-exec" && !this.#options.namespace) {
      (this.#protectedPaths ??= this.#protectedPathsFor(helper)).hold();
    }
    if (rights.writes) this.#writingSince ??= Date.now() - CLOCK_TICK_MS;
    let ended: HelperCalls["exec"]["result"];
    let restored: string[];
    this.#running++;
    try {
      ended = await helper.call("exec", { command, env, timeoutMs }, request);
    } finally {
      this.#running--;
      restored = await this.#settle();
    }
    const { refusals: seen, ...result } = ended;
    const { profile, tmp, supervised } = helper;
    const refusals = await withoutIdlePorts([...seen, ...this.#proxyRefusals.take()]);
    const all = hintsFor(result, refusals, { ...profile, writes: rights.writes, hasTmp: !!tmp, supervised });
    // A command that succeeds may well try the same each time, as in a check for updates.
    const hints = all.filter(({ text }) => result.exitCode !== 0 || !this.#told.has(text));
    if (!this.#told.has(TMP_IS_PRIVATE) && tmp?.holdsNamedIn(command)) hints.push({ text: TMP_IS_PRIVATE });
    const notes = hints.map(({ text }) => text);
    for (const note of notes) {
      this.#told.add(note);
      this.#options.onNote(note);
    }
    return { ...result, notes: [...restored, ...notes], approvable: all.some(({ approvable }) => approvable) };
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
    const helper =
      busy.find(({ profile }) =>
        profile.rules.some(({ path, access }) => access === "write" && path !== profile.tempDir),
      ) ?? busy[0];
    if (!helper) return undefined;
    helper.tmp?.linkNamedIn(target);
    return {
      read: async (path) => new Blob([await helper.call("read", { path })]),
      write: (path, content) => helper.call("write", { path, content }),
      async search(request) {
        const { path, args, signal } = request;
        const enough = new AbortController();
        const onOutput = (chunk: Uint8Array): void => {
          if (!enough.signal.aborted && request.onOutput(chunk) === false) enough.abort();
        };
        const call = helper.call("search", { path, args }, { signal: anySignal(signal, enough.signal), onOutput });
        return call.catch((error: unknown) => {
          if (enough.signal.aborted) return { exitCode: 0, stderr: "" };
          throw error;
        });
      },
    };
  }

  /** Takes in a file that phi itself wrote, so that it is not undone as a command's doing. */
  accept(path: string): void {
    this.#protectedPaths?.accept(path);
  }

  async endProcesses(): Promise<void> {
    await Promise.all(this.#open.values().map((helper) => helper.endProcesses()));
    await this.#settle();
  }

  /** For the end of a run. It asks git, which would cost too much after every command. */
  async sweep(): Promise<void> {
    const [since, protectedPaths, cwd] = [this.#writingSince, this.#protectedPaths, realPath(this.#options.cwd)];
    this.#writingSince = undefined;
    if (since === undefined || !protectedPaths || !findRepository(cwd)) return;
    const { env, filesystem } = this.#options;
    const { sanitized, changed } = await sweepNested({
      cwd,
      env,
      filesystem: filesystem(),
      since,
      isProtected: (path) => protectedPaths.covers(path),
    });
    this.#report(sanitized, restoredNote);
    this.#report(changed, (paths) => `A command changed ${paths}. Check that before you run git here.`);
  }

  /**
   * For the time between runs: undoes what background processes have changed, and says whether any is left. If none is,
   * the helpers exit to free their memory, and the next command starts one again.
   */
  async rest({ thorough }: { thorough: boolean }): Promise<boolean> {
    const connections = this.#connections;
    const helpers = [...this.#open].filter(({ isOpen }) => isOpen);
    const asked = helpers.map((helper) => helper.call("hasProcesses", {}, { timeoutMs: 0 }).catch(() => false));
    const isRunning =
      (await Promise.all(asked)).includes(true) || this.#running > 0 || this.#connections !== connections;
    if (!isRunning) await (this.#closing = Promise.all(helpers.map((helper) => helper.close())));
    await this.#settle();
    const since = this.#writingSince;
    if (thorough || !isRunning) await this.sweep();
    if (isRunning) this.#writingSince = since;
    return isRunning;
  }

  async dispose(): Promise<void> {
    await Promise.allSettled(this.#opening.values());
    await Promise.all(this.#open.values().map((helper) => helper.close()));
    try {
      await this.#settle();
      await this.sweep();
    } finally {
      this.#protectedPaths?.dispose();
      await this.#standIns.dispose();
    }
  }

  async #start({ writes, network }: Rights): Promise<SandboxProcess> {
    const { base, filesystem, hosts = [], sharesLoopback, onNote } = this.#options;
    const ports = [...(this.#options.ports ?? []), ...loopbackPorts(hosts)];
    const tempDir = base.tempDir();
    // Only what exists can be mounted over, and a command must not be the one to make phi's home.
    const home = realPath(phiHome(this.#options.env));
    if (isWritable(ruleAt(filesystem().rules, dirname(home)))) orUndefined(() => mkdirSync(home, { mode: 0o700 }));
    const rules = [...rulesFor(filesystem(), writes), { path: tempDir, access: "write" } as const]
      // Where one writable path lies in another, a command may since have replaced a folder between them by a link.
      .filter(({ path, access }) => access !== "write" || realPath(path) === path)
      .sort((a, b) => a.path.length - b.path.length);
    const profile: Profile = {
      cwd: realPath(base.cwd),
      env: base.env,
      tempDir,
      rules,
      network,
      ports,
      hosts,
      sharesLoopback,
    };
    const problems: string[] = [];
    for (const backend of backendsFor(this.#options)) {
      try {
        const helper = await this.#launch(backend, this.#standIns.applyTo(profile, backend.kind));
        if (backend.kind === "landlock") landlockLimits(profile).forEach(onNote);
        this.#open.add(helper);
        // A server that may write must not serve commands that may not.
        void this.#opening.get(keyOf({ writes, network: !network }))?.then(
          (other) => helper.pairWith(other),
          () => {},
        );
        return helper;
      } catch (error) {
        problems.push(`${backend.kind}: ${messageOf(error)}`);
      }
    }
    throw new PhiError(
      "no_sandbox",
      `No sandbox could be started (${problems.join("; ") || "there is none"}). --mode full does without.`,
    );
  }

  async #launch(backend: SandboxBackend, profile: Profile): Promise<SandboxProcess> {
    const { env, namespace } = this.#options;
    const { network, ports, hosts } = profile;
    if (network || ports.length + hosts.length === 0) return SandboxProcess.open(backend, profile, { namespace });
    const { Gateway } = await import("../network/gateway.ts");
    const onRefusal = (refusal: Refusal): void => this.#proxyRefusals.add(refusal);
    const gateway = await Gateway.open(backend.kind, profile, { env, onRefusal });
    return SandboxProcess.open(backend, gateway.profile, { namespace, gateway });
  }

  #protectedPathsFor({ backend, profile }: SandboxProcess): ProtectedPaths {
    // A bind mount of a file is lost on rename, and a folder moves with its parent unless that is a mount too.
    const isFixed = ({ path, access }: PathRule): boolean =>
      access === "protected" &&
      !!statOf(path)?.isDirectory() &&
      profile.rules.some((rule) => rule.path === dirname(path));
    const mounted = backend.kind === "bubblewrap" ? profile.rules.filter(isFixed).map(({ path }) => path) : [];
    return new ProtectedPaths(this.#options.filesystem(), profile.cwd, mounted);
  }

  /** Undoes changes to protected paths, and returns the note on that, if any. */
  async #settle(): Promise<string[]> {
    const changed = this.#protectedPaths?.restore((path) => this.#undone.keep(path)) ?? [];
    if (this.#running === 0 && !this.#open.values().some(({ busy }) => busy)) {
      this.#protectedPaths?.release();
      await this.#standIns.release();
    }
    const notes = this.#report(changed, restoredNote);
    const copies = this.#undone.take();
    if (copies.length > 0) this.#options.onNote(`If that change was your own, it is kept in ${listPaths(copies)}.`);
    return notes;
  }

  #report(paths: readonly string[], describe: (paths: string) => string): string[] {
    if (paths.length === 0) return [];
    const note = describe(listPaths(paths.map((path) => relative(realPath(this.#options.cwd), path))));
    this.#options.onNote(note);
    return [note];
  }
}
