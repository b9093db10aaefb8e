import { relative, resolve } from "node:path";
import type { Denial } from "../core/approval.ts";
import { PhiError } from "../core/errors.ts";
import { decodeText } from "../core/text.ts";
import type { Access } from "../core/tool.ts";
import type { ExecRequest, ExecResult, SearchRequest, SearchResult, Workspace } from "../core/workspace.ts";
import { isWithin, realPath } from "../workspace/paths.ts";
import type { Policy, Verdict } from "./policy.ts";
import { escapeGlob } from "./rules.ts";
import type { Files, Sandbox } from "./sandbox/sandbox.ts";
import type { Secrets } from "./secrets.ts";
import { isCredential } from "./zones.ts";

/** What one approved call may do beyond the mode. */
type Grant = { path: string } | { command: string };

export interface GuardParts {
  base: Workspace;
  policy: Policy;
  secrets: Secrets;
  /** Adds those that take a look at files to find. */
  loadSecrets: () => void;
  network: boolean;
  /** Whether somebody can approve a command. */
  attended: boolean;
  /** Gives nothing where commands run with no sandbox of phi's. */
  openSandbox: () => Promise<Sandbox> | undefined;
  onDenial: (denial: Denial) => void;
}

/** Holds a workspace to the policy, whoever uses it: a tool, a hook or `--verify`. */
export class Guard {
  readonly workspace: Workspace;
  readonly #parts: GuardParts;
  readonly #stopped = new Set<string>();
  #opening?: Promise<Sandbox>;
  #sandbox?: Sandbox;

  constructor(parts: GuardParts) {
    this.#parts = parts;
    this.workspace = this.#view();
  }

  widenedFor(access: Exclude<Access, { kind: "external" }>): Workspace {
    return this.#view(access.kind === "command" ? access : { path: this.#real(access.path) });
  }

  /** The path by which phi finds a file, which differs for those that commands made in their own `/tmp`. */
  locate(path: string): string {
    const { base, policy } = this.#parts;
    return (policy.mode !== "full" && this.#sandbox?.locate(resolve(base.cwd, path))) || path;
  }

  /** Whether the sandbox stopped this command before, so that an approval might let it through. */
  wasStopped(command: string): boolean {
    return this.#stopped.has(command);
  }

  #view(grant?: Grant): Workspace {
    const { base } = this.#parts;
    return {
      cwd: base.cwd,
      env: base.env,
      tempDir: () => base.tempDir(),
      read: (path) => this.#read(this.locate(path), grant),
      write: (path, content) => this.#write(this.locate(path), content, grant),
      search: (request) => this.#search({ ...request, path: this.locate(request.path) }, grant),
      exec: (request) => this.#exec(request, grant),
      endProcesses: async () => void (await Promise.all([this.#sandbox?.endProcesses(), base.endProcesses()])),
      dispose: () => this.#dispose(),
    };
  }

  #real(path: string): string {
    return realPath(resolve(this.#parts.base.cwd, path));
  }

  #refuse(verdict: Verdict, tool: string, action: string): void {
    if (verdict.status === "denied") {
      throw new PhiError("denied", `Cannot ${action}: the rule ${verdict.rule} denies it.`);
    }
    if (verdict.status !== "ask") return;
    const { target, reason, flag } = verdict;
    this.#parts.onDenial(this.#parts.secrets.maskData({ tool, target, reason, flag }));
    throw new PhiError("denied", `Cannot ${action}: ${reason}. To allow it, pass ${flag}`);
  }

  #filesFor(kind: "read" | "write", path: string, grant?: Grant): Files {
    const { base, policy } = this.#parts;
    const verdict = policy.judgeFile("", { kind, path });
    if (verdict.status === "ask" && grant && "path" in grant && grant.path === verdict.target) return base;
    this.#refuse(verdict, kind, `${kind} ${path}`);
    return (policy.mode !== "full" && verdict.status === "permitted" && this.#sandbox?.filesFor(path)) || base;
  }

  async #read(path: string, grant?: Grant): Promise<Blob> {
    return this.#filesFor("read", path, grant).read(path);
  }

  async #write(path: string, content: string | Uint8Array, grant?: Grant): Promise<void> {
    const { secrets } = this.#parts;
    const files = this.#filesFor("write", path, grant);
    const text = secrets.isEmpty ? "" : typeof content === "string" ? content : decodeText(content);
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
    if (files === this.#parts.base) this.#sandbox?.accept(this.#real(path));
  }

  async #search(request: SearchRequest, grant?: Grant): Promise<SearchResult> {
    const { base, policy } = this.#parts;
    const files = this.#filesFor("read", request.path, grant);
    const real = this.#real(request.path);
    const stores =
      policy.mode === "full"
        ? []
        : [
            ...policy
              .layout()
              .zones.filter(isCredential)
              .map(({ path }) => path),
            "/proc",
            "/dev",
          ];
    const beneath = stores.filter((path) => path !== real && isWithin(path, real));
    const globs = [...beneath.map(escapeGlob), ...policy.unreadableGlobs()];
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
    const { base, policy, secrets, network, openSandbox } = this.#parts;
    const { command } = request;
    this.#parts.loadSecrets();
    const approved = grant !== undefined && "command" in grant && grant.command === command;
    const verdict: Verdict = approved ? { status: "granted" } : await policy.judgeCommand("bash", command, true);
    this.#refuse(verdict, "bash", "run the command");
    const opening = policy.mode === "full" ? undefined : (this.#opening ??= openSandbox());
    if (!opening) return base.exec(request);

    this.#sandbox = await opening;
    const granted = verdict.status === "granted";
    const rights = { writes: granted || policy.mode === "workspace", network: granted || network };
    const {
      approvable,
      notes = [],
      ...result
    } = await this.#sandbox.exec(request, rights).catch((error: unknown) => {
      // Or a run in which no command could start would pass for a success.
      if (error instanceof PhiError && error.kind === "no_sandbox") {
        this.#parts.onDenial({
          tool: "bash",
          target: secrets.mask(command),
          reason: error.message,
          flag: "--mode full",
        });
      }
      throw error;
    });
    if (approvable && !granted && this.#parts.attended) {
      this.#stopped.add(command);
      notes.push("To ask the user for approval, run the same command again.");
    }
    return notes.length > 0 ? { ...result, notes } : result;
  }

  async #dispose(): Promise<void> {
    const opening = this.#opening;
    this.#opening = this.#sandbox = undefined;
    try {
      await (await opening)?.dispose();
    } finally {
      await this.#parts.base.dispose();
    }
  }
}
