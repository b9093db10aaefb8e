import { resolve } from "node:path";
import type { Access } from "../../core/tool.ts";
import { once } from "../../util/async.ts";
import { UsageError } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { isWithin, listPaths, realPath } from "../../util/paths.ts";
import { oneLine } from "../../util/text.ts";
import {
  type FilesystemPolicy,
  filesystemPolicy,
  isCredential,
  ruleAt,
  storeAround,
  type WorkspaceRoot,
} from "./filesystem-policy.ts";
import { closeHome } from "./home.ts";
import { readingsOf } from "./other-spellings.ts";
import {
  absoluteGlob,
  allowFlag,
  escapeGlob,
  hasWildcard,
  isFor,
  matchesCommand,
  matchesPath,
  matchesText,
  pathsMatching,
  type Rule,
} from "./rule-syntax.ts";
import type { ShellScript } from "./shell.ts";

export const MODES = ["read-only", "workspace", "full"] as const;

export type Mode = (typeof MODES)[number];

export function isWider(mode: Mode, than: Mode): boolean {
  return MODES.indexOf(mode) > MODES.indexOf(than);
}

/** The part of a policy file that neither a rule nor a person's approval can lift. */
export interface Ceiling {
  file: string;
  mode?: Mode;
  network?: boolean;
  /** If present, these are the only allow rules, and nobody is asked for approval. */
  allow?: readonly string[];
}

export interface NeedsApproval {
  status: "ask";
  /** Why the mode does not permit the call. */
  reason: string;
  flag: string;
  /** The command, or the real path. */
  target?: string;
  destructive?: boolean;
}

export type Permission =
  /** A rule allows more than the mode does. */
  { status: "allowedByMode" | "allowedByRule" } | { status: "denied"; rule: string } | NeedsApproval;

export interface PermissionOptions extends WorkspaceRoot {
  /** `workspace` by default. */
  mode?: Mode;
  /** Rules, such as `bash(npm install *)`. */
  allow?: readonly string[];
  deny?: readonly string[];
  /** Further deny rules, which other agents' settings gave. */
  inheritedDeny?: readonly string[];
  policies?: readonly Ceiling[];
  tempDir: () => string;
  /** Whether commands can be held to what a mode permits. */
  confines: (mode: Mode) => boolean;
}

type FileAccess = Extract<Access, { path: string }>;

/** The mode and the rules: says what a call may do, and does nothing. */
export class PermissionRules {
  #mode: Mode;
  readonly filesystem: () => FilesystemPolicy;
  /** Enough to judge a path in the workspace, which spares a look at the home folder. */
  readonly #ownRules: () => FilesystemPolicy;
  readonly #options: PermissionOptions;
  readonly #allow: readonly Rule[];
  readonly #deny: readonly Rule[];
  /** Rules are relative to the real working directory, as the paths that they are tried on are real. */
  readonly #place: () => WorkspaceRoot;

  constructor(options: PermissionOptions) {
    const { mode = "workspace", allow = [], deny = [], inheritedDeny = [], policies = [] } = options;
    this.#mode = policies.reduce((least, { mode: most }) => (most && isWider(least, most) ? most : least), mode);
    this.#ownRules = once(() => filesystemPolicy(options));
    this.filesystem = once(() => closeHome(this.#ownRules(), options, this.#allowedReads()));
    this.#options = options;
    this.#allow = allow.flatMap((text) => readingsOf(text, "allow"));
    this.#deny = [...deny, ...inheritedDeny].flatMap((text) => readingsOf(text, "deny"));
    this.#place = once(() => ({ cwd: realPath(options.cwd), env: options.env }));
  }

  get mode(): Mode {
    return this.#mode;
  }

  set mode(mode: Mode) {
    const policy = this.policyAgainst(mode);
    if (policy) throw new UsageError(`The policy in ${policy.file} does not permit the mode ${mode}.`);
    this.#mode = mode;
  }

  policyAgainst(mode: Mode): Ceiling | undefined {
    return this.#options.policies?.find(({ mode: most }) => most && isWider(mode, most));
  }

  hasAllowRule(tool: string): boolean {
    return rulesFor(this.#allow, tool).length > 0;
  }

  /** The absolute globs that a search must leave out. */
  unreadableGlobs(): string[] {
    return rulesFor(this.#deny, "read").flatMap(({ argument }) => (argument ? this.#deniedGlobs(argument) : []));
  }

  /** For a tool that names no path or command. `needs` is absent if it needs no approval. */
  judgeCall(tool: string, args: unknown, needs?: { destructive?: boolean }): Permission {
    const denial = ruleForCall(this.#deny, tool, args);
    if (denial) return { status: "denied", rule: denial.text };
    if (ruleForCall(this.#allow, tool, args)) return { status: "allowedByRule" };
    if (!needs || this.mode === "full") return { status: "allowedByMode" };
    return { status: "ask", reason: "it may change things outside this job", flag: allowFlag(tool), ...needs };
  }

  /** `tool` is absent for a file that no tool named, such as the target of a redirection. */
  judgeFile({ kind, path }: FileAccess, tool: string = ""): Permission {
    const place = this.#place();
    const real = this.#realPath(path);
    const denial = this.#denialOf({ kind, path }, tool);
    if (denial) return { status: "denied", rule: denial.text };

    const objection = this.mode === "full" ? undefined : this.#objectionTo(kind, real);
    const policy = objection && kind === "write" && this.policyAgainst("workspace");
    if (policy) return { status: "denied", rule: `mode: read-only of ${policy.file}` };
    const grants = ({ argument }: Rule): boolean => {
      const glob = argument && absoluteGlob(argument, place);
      if (!glob) return !objection?.guarded;
      // `write(**)` is not meant to open git's hooks, nor `read(~/**)` the SSH keys.
      return matchesPath(glob, real) && (!objection?.guarded || isWithin(glob, escapeGlob(objection.guarded)));
    };
    if (this.#allow.some((rule) => appliesTo(rule, tool, kind) && grants(rule))) return { status: "allowedByRule" };
    if (!objection) return { status: "allowedByMode" };
    const flag = allowFlag(kind, { path: real, cwd: place.cwd });
    const destructive = kind === "write" && !isWithin(real, place.cwd);
    return { status: "ask", reason: objection.reason, flag, target: real, destructive };
  }

  /** Without `byTool`, the command is the user's own, such as `--verify`, to which deny rules do not apply. */
  async judgeCommand(command: string, byTool?: string): Promise<Permission> {
    const [own, tool] = [byTool === undefined, byTool ?? "bash"];
    const isConfined = (): boolean => this.mode === "full" || this.#options.confines(this.mode);
    const policy = this.policyAgainst("full");
    if (policy && !isConfined()) return { status: "denied", rule: `mode: ${policy.mode} of ${policy.file}` };
    // With no sandbox, nothing would keep an allowed command from writing.
    const allow = this.mode === "read-only" && !isConfined() ? [] : rulesFor(this.#allow, tool);
    const deny = own ? [] : rulesFor(this.#deny, tool);
    if (allow.length > 0 || (!own && this.#deny.length > 0)) {
      const script = (await import("./shell.ts")).readScript(command);
      const hits = ({ argument }: Rule): boolean =>
        !argument || script.readings.some((part) => matchesCommand(argument, part));
      const denial = deny.find(hits);
      if (denial) return { status: "denied", rule: denial.text };
      const files = script.files.map((file) => this.judgeFile(file));
      const inHome = (path: string): string => path.replace(/^(?:~|\$HOME)(?=\/)/, () => userHome(this.#options.env));
      const opened = own ? [] : [...script.files, ...script.operands];
      const pathDenial = opened.map(({ kind, path }) => this.#denialOf({ kind, path: inHome(path) })).find(Boolean);
      if (pathDenial) return { status: "denied", rule: pathDenial.text };
      const isExact = ({ argument }: Rule): boolean =>
        !argument || (!hasWildcard(argument) && matchesText(argument, command.trim()));
      const unruled = await this.#partsWithoutRule(allow, script);
      if (allow.some(isExact) || (script.understood && unruled?.length === 0 && files.every(isPermitted))) {
        return { status: "allowedByRule" };
      }
    }
    if (isConfined()) return { status: "allowedByMode" };
    const flag = `${this.mode === "read-only" ? "--mode workspace " : ""}${allowFlag(tool, { command })}`;
    return { status: "ask", reason: "there is no sandbox to run it in", flag, target: command };
  }

  /** For a command that was not allowed by a rule: what kept the rules from applying, if there are any. */
  async nearMiss(command: string): Promise<string | undefined> {
    const allow = rulesFor(this.#allow, "bash");
    if (allow.length === 0) return undefined;
    const unruled = await this.#partsWithoutRule(allow, (await import("./shell.ts")).readScript(command));
    const rules = listPaths([...new Set(allow.map(({ text }) => text))]);
    if (!unruled) return `No allow rule matches this command. The rules are ${rules}.`;
    const parts = unruled.map((part) => `\`${oneLine(part, 80)}\``);
    const cause =
      parts.length > 0 ? `none matches ${listPaths(parts)}` : "it has a redirection or syntax that none covers";
    return `The allow rules (${rules}) did not apply, because ${cause}. Run the allowed part on its own.`;
  }

  async #partsWithoutRule(allow: readonly Rule[], script: ShellScript): Promise<string[] | undefined> {
    const { partsWithoutRule } = await import("./allowed-parts.ts");
    return partsWithoutRule(allow, script, (folder) => isWithin(this.#realPath(folder), this.#place().cwd));
  }

  /** What allow rules open for commands too. A wildcard stands for the paths that match now, outside credential stores. */
  #allowedReads(): string[] {
    return rulesFor(this.#allow, "read").flatMap(({ tool, argument }) => {
      if (!argument) return tool === "read" ? userHome(this.#options.env) : [];
      const glob = absoluteGlob(argument, this.#place());
      const isNamed = (store: string | undefined): boolean => !store || isWithin(realPath(glob), escapeGlob(store));
      return pathsMatching(glob).filter((path) => isNamed(storeAround(this.#ownRules().rules, realPath(path))));
    });
  }

  #realPath(path: string): string {
    return realPath(resolve(this.#options.cwd, path), this.#options.namespace?.root);
  }

  #denialOf({ kind, path }: FileAccess, tool: string = ""): Rule | undefined {
    const spellings = once(() => [this.#realPath(path), resolve(this.#place().cwd, path)]);
    const covers = (glob: string): boolean => spellings().some((spelling) => matchesPath(glob, spelling));
    return this.#deny.find(
      (rule) => appliesTo(rule, tool, kind) && (!rule.argument || this.#deniedGlobs(rule.argument).some(covers)),
    );
  }

  /** A deny rule holds for the file, under whichever name it is reached. */
  #deniedGlobs(pattern: string): string[] {
    const glob = absoluteGlob(pattern, this.#place());
    return [...new Set([glob, realPath(glob)])];
  }

  /** `guarded` is a place that only a rule which names it can open. */
  #objectionTo(kind: FileAccess["kind"], real: string): { reason: string; guarded?: string } | undefined {
    const { rules } = this.#ownRules();
    const store = storeAround(rules, real);
    if (store) return { reason: "it may hold credentials", guarded: store };
    const rule = ruleAt(rules, real);
    if (kind === "read") {
      const isClosed = !rule && isCredential(ruleAt(this.filesystem().rules, real));
      const isOwn = (): boolean => isWithin(real, this.#options.tempDir());
      return isClosed && !isOwn() ? { reason: "the home folder is closed" } : undefined;
    }

    const inWorkspace = rule?.access === "write" && !rule.shellOnly;
    // Case-insensitive, as a file system may be, and at any depth, for repositories inside this one.
    const below = inWorkspace && /^.*?\/\.(?:git|phi)(?=\/|$)/is.exec(real.slice(rule.path.length));
    const guarded = below ? rule.path + below[0] : (rule?.shellOnly || rule?.access === "protected") && rule.path;
    if (guarded) return { reason: "git or phi may run what is written there", guarded };
    if (inWorkspace && this.mode === "workspace") return undefined;
    if (isWithin(real, this.#options.tempDir())) return undefined;
    return { reason: inWorkspace ? "the mode is read-only" : "it is outside the workspace" };
  }
}

/** With a pattern, `write` and `read` stand for every tool that writes or reads. */
function appliesTo(rule: Rule, tool: string, kind: FileAccess["kind"]): boolean {
  return isFor(rule, tool) || (!!rule.argument && rule.tool === kind);
}

function isPermitted({ status }: Permission): boolean {
  return status === "allowedByMode" || status === "allowedByRule";
}

function rulesFor(rules: readonly Rule[], tool: string): Rule[] {
  return rules.filter((rule) => isFor(rule, tool));
}

function ruleForCall(rules: readonly Rule[], tool: string, args: unknown): Rule | undefined {
  return rulesFor(rules, tool).find(({ argument }) => !argument || matchesText(argument, JSON.stringify(args)));
}
