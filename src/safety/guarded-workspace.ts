import { basename, relative, resolve } from "node:path";
import type { Denial } from "../core/approval.ts";
import type { Access } from "../core/tool.ts";
import type { ExecRequest, ExecResult, SearchRequest, SearchResult, Workspace } from "../core/workspace.ts";
import { decodeFile } from "../util/encoding.ts";
import { PhiError } from "../util/errors.ts";
import { isWithin, realPath } from "../util/paths.ts";
import type { MountNamespace } from "../workspace/namespace.ts";
import { closedPathNote } from "./permissions/closed-paths.ts";
import { isCredential } from "./permissions/filesystem-policy.ts";
import type { Permission, PermissionRules } from "./permissions/permission-rules.ts";
import { escapeGlob } from "./permissions/rule-syntax.ts";
import type { Files, Sandbox } from "./sandbox/sandbox.ts";
import { isDotenv } from "./secrets/environment.ts";
import type { Secrets } from "./secrets/secrets.ts";

/** What one approved call may do beyond the mode. */
type Grant = { path: string } | { command: string; by: "rule" | "person" };

export interface GuardDeps {
  base: Workspace;
  namespace?: MountNamespace;
  permissions: PermissionRules;
  secrets: Secrets;
  /** Loads the secrets in git's config and in `.env` files, on first use. */
  loadSecrets: () => Promise<void>;
  /** The variables that package managers read, and that commands get without their secret. */
  withheldLogins: () => string[];
  network: boolean;
  /** A policy closes the network, whatever allows a command. */
  offline: boolean;
  /** Whether somebody can approve a command. */
  attended: boolean;
  /** Gives nothing where commands run with no sandbox of phi's. */
  openSandbox: () => Promise<Sandbox> | undefined;
  commandQueue?: (run: () => Promise<ExecResult>) => Promise<ExecResult>;
  onDenial: (denial: Denial) => void;
  onNote: (note: string) => void;
}

/** Enforces the permissions on a workspace, whoever uses it: a tool, a hook or `--verify`. */
export class GuardedWorkspace {
  readonly workspace: Workspace;
  readonly #deps: GuardDeps;
  readonly #stopped = new Set<string>();
  #opening?: Promise<Sandbox>;
  #sandbox?: Sandbox;
  #warming?: Promise<unknown>;

  constructor(deps: GuardDeps) {
    this.#deps = deps;
    this.workspace = this.#view();
  }

  widenedFor(access: Exclude<Access, { kind: "external" }>, by: "rule" | "person"): Workspace {
    return this.#view(access.kind === "command" ? { command: access.command, by } : { path: this.#real(access.path) });
  }

  /** The path by which phi finds a file, which differs for those that commands made in their own `/tmp`. */
  locate(path: string): string {
    const { base, permissions } = this.#deps;
    return (permissions.mode !== "full" && this.#sandbox?.locate(resolve(base.cwd, path))) || path;
  }

  /** Between runs. True if a process is still running in the sandbox. */
  async rest(options: { thorough: boolean }): Promise<boolean> {
    return (await this.#sandbox?.rest(options)) ?? false;
  }

  /** Whether the sandbox stopped this command before, so that an approval might let it through. */
  wasStopped(command: string): boolean {
    return this.#stopped.has(command);
  }

  /** Ends what commands left running, and undoes what they may not leave behind. */
  async endRun(): Promise<void> {
    await this.workspace.endProcesses();
    await this.#sandbox?.sweep();
  }

  /** Starts the sandbox for commands with no further rights. If that fails, the first of them reports it. */
  warmUp(): void {
    if (this.#warming) return;
    const { permissions, network, offline, openSandbox, loadSecrets } = this.#deps;
    const rights = { writes: permissions.mode === "workspace", network: network && !offline };
    const opening = permissions.mode === "full" ? undefined : (this.#opening ??= openSandbox());
    this.#warming = Promise.allSettled([loadSecrets(), opening?.then((sandbox) => sandbox.connect(rights))]);
  }

  #view(grant?: Grant): Workspace {
    const { base, commandQueue = (run) => run() } = this.#deps;
    return {
      cwd: base.cwd,
      env: base.env,
      tempDir: () => base.tempDir(),
      read: (path) => this.#read(this.locate(path), grant),
      write: (path, content) => this.#write(this.locate(path), content, grant),
      search: (request) => this.#search({ ...request, path: this.locate(request.path) }, grant),
      exec: (request) => commandQueue(() => this.#exec(request, grant)),
      endProcesses: async () => void (await Promise.all([this.#sandbox?.endProcesses(), base.endProcesses()])),
      dispose: () => this.#dispose(),
    };
  }

  #real(path: string): string {
    return realPath(resolve(this.#deps.base.cwd, path), this.#deps.namespace?.root);
  }

  #refuse(permission: Permission, tool: string, action: string): void {
    if (permission.status === "denied") {
      throw new PhiError("denied", `Cannot ${action}: the rule ${permission.rule} denies it.`);
    }
    if (permission.status !== "ask") return;
    const { target, reason, flag } = permission;
    this.#deps.onDenial(this.#deps.secrets.maskData({ tool, target, reason, flag }));
    throw new PhiError("denied", `Cannot ${action}: ${reason}. To allow it, pass ${flag}`);
  }

  #filesFor(kind: "read" | "write", path: string, grant?: Grant): Files {
    const { base, permissions } = this.#deps;
    const permission = permissions.judgeFile({ kind, path });
    if (permission.status === "ask" && grant && "path" in grant && grant.path === permission.target) return base;
    this.#refuse(permission, kind, `${kind} ${path}`);
    return (
      (permissions.mode !== "full" && permission.status === "allowedByMode" && this.#sandbox?.filesFor(path)) || base
    );
  }

  async #read(path: string, grant?: Grant): Promise<Blob> {
    // Not every read follows a tool call: the project's instructions may import a file.
    if (isDotenv(basename(this.#real(path)))) await this.#deps.loadSecrets();
    return this.#filesFor("read", path, grant).read(path);
  }

  async #write(path: string, content: string | Uint8Array, grant?: Grant): Promise<void> {
    const { secrets } = this.#deps;
    const files = this.#filesFor("write", path, grant);
    const text = secrets.isEmpty ? "" : typeof content === "string" ? content : decodeFile(content);
    for (const mask of secrets.masksIn(text)) {
      const old = await files.read(path).then(
        (file) => file.text(),
        () => "",
      );
      if (text.split(mask).length <= old.split(mask).length) continue;
      throw new PhiError(
        "denied",
        `Cannot write ${path}: ${mask} stands for a secret and is not its value. Edit only the text around it.`,
      );
    }
    await files.write(path, content);
    if (files === this.#deps.base) this.#sandbox?.accept(this.#real(path));
  }

  async #search(request: SearchRequest, grant?: Grant): Promise<SearchResult> {
    const { base, permissions } = this.#deps;
    const files = this.#filesFor("read", request.path, grant);
    const real = this.#real(request.path);
    const closed = permissions.mode === "full" ? undefined : permissions.filesystem().rules.filter(isCredential);
    const stores = closed ? [...closed.map(({ path }) => path), "/proc", "/dev"] : [];
    const beneath = stores.filter((path) => path !== real && isWithin(path, real));
    const globs = [...beneath.map(escapeGlob), ...permissions.unreadableGlobs()];
    if (globs.length === 0) return files.search(request);

    // Ripgrep matches a path below its working directory as a relative one, and `--iglob` overrules every `--glob`.
    const cwd = escapeGlob(realPath(base.cwd));
    const exclusions = globs.flatMap((glob) => [
      `**${glob}`,
      ...(isWithin(glob, cwd) ? [`/${relative(cwd, glob)}`] : []),
    ]);
    return files.search({
      ...request,
      path: real,
      args: [...request.args, ...exclusions.map((glob) => `--iglob=!${glob}`)],
    });
  }

  async #exec(request: ExecRequest, grant?: Grant): Promise<ExecResult> {
    const { base, permissions, secrets, network, openSandbox } = this.#deps;
    const { command } = request;
    await this.#deps.loadSecrets();
    const grantor = grant && "command" in grant && grant.command === command ? grant.by : undefined;
    const permission: Permission = grantor ? { status: "allowedByRule" } : await permissions.judgeCommand(command);
    this.#refuse(permission, "bash", "run the command");
    const opening = permissions.mode === "full" ? undefined : (this.#opening ??= openSandbox());
    if (!opening) return base.exec(request);

    this.#sandbox = await opening;
    const widened = permission.status === "allowedByRule";
    const rights = {
      // A rule adds the network alone. A person is told that an approval lets the command write too.
      writes: permissions.mode === "workspace" || (grantor === "person" && !permissions.policyAgainst("workspace")),
      network: (widened || network) && !this.#deps.offline,
    };
    const { approvable, notes, ...result } = await this.#sandbox.exec(request, rights).catch((error: unknown) => {
      // Or a run in which no command could start would pass for a success.
      if (error instanceof PhiError && error.kind === "no_sandbox") {
        this.#deps.onDenial({
          tool: "bash",
          target: secrets.mask(command),
          reason: error.message,
          flag: "--mode full",
        });
      }
      throw error;
    });
    const closed = closedPathNote(command, result, { ...this.#deps, env: base.env });
    if (closed) {
      notes.unshift(closed);
      this.#deps.onNote(closed);
    }
    const miss = approvable && !widened && (await permissions.nearMiss(command));
    if (miss) notes.unshift(miss);
    if (approvable && !widened && this.#deps.attended) {
      this.#stopped.add(command);
      notes.push("To ask the user for approval, run the same command again.");
    }
    return notes.length > 0 ? { ...result, notes } : result;
  }

  async #dispose(): Promise<void> {
    await this.#warming;
    const opening = this.#opening;
    this.#opening = this.#sandbox = this.#warming = undefined;
    try {
      await (await opening)?.dispose();
    } finally {
      await this.#deps.base.dispose();
    }
  }
}
