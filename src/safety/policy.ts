import { resolve } from "node:path";
import { once } from "../core/async.ts";
import type { Access } from "../core/tool.ts";
import { didYouMean } from "../core/validation.ts";
import { isWithin, realPath } from "../workspace/paths.ts";
import {
  absoluteGlob,
  allowFlag,
  escapeGlob,
  hasWildcard,
  isFor,
  matchesCommand,
  matchesPath,
  matchesText,
  parseRule,
  type Rule,
} from "./rules.ts";
import type { ShellScript } from "./shell.ts";
import { type Layout, layoutOf, type Place, storeAround, zoneAt } from "./zones.ts";

export const MODES = ["read-only", "workspace", "full"] as const;

export type Mode = (typeof MODES)[number];

export interface NeedsApproval {
  status: "ask";
  /** Why the mode does not permit the call. */
  reason: string;
  flag: string;
  /** The command, or the real path. */
  target?: string;
  destructive?: boolean;
}

export type Verdict =
  /** `permitted` by the mode, or `granted` more than that by a rule. */
  { status: "permitted" | "granted" } | { status: "denied"; rule: string } | NeedsApproval;

export interface PolicyOptions extends Place {
  mode?: Mode;
  allow?: readonly string[];
  deny?: readonly string[];
  tempDir: () => string;
  /** Whether commands can be held to what a mode permits. */
  confines: (mode: Mode) => boolean;
}

type FileAccess = Extract<Access, { path: string }>;

const PERMITTED: Verdict = { status: "permitted" };
const GRANTED: Verdict = { status: "granted" };

/** The mode and the rules: says what a call may do, and does nothing. */
export class Policy {
  mode: Mode;
  readonly layout: () => Layout;
  readonly #options: PolicyOptions;
  readonly #allow: readonly Rule[];
  readonly #deny: readonly Rule[];
  /** Rules are relative to the real working directory, as the paths that they are tried on are real. */
  readonly #place: () => Place;

  constructor(options: PolicyOptions) {
    this.mode = options.mode ?? "workspace";
    this.layout = once(() => layoutOf(options));
    this.#options = options;
    this.#allow = (options.allow ?? []).map(parseRule);
    this.#deny = (options.deny ?? []).map(parseRule);
    this.#place = once(() => ({ cwd: realPath(options.cwd), env: options.env }));
  }

  hasAllowRule(tool: string): boolean {
    return rulesFor(this.#allow, tool).length > 0;
  }

  /** A warning for each deny rule that fits none of these tools, but nearly. */
  misspellings(tools: readonly string[]): string[] {
    const known = [...tools, "read", "write", "bash"];
    return this.#deny.flatMap((rule) => {
      const advice = known.some((tool) => isFor(rule, tool)) ? "" : didYouMean(rule.tool, known);
      return advice ? `The deny rule ${rule.text} fits no tool.${advice}` : [];
    });
  }

  /** The absolute globs that a search must leave out. */
  unreadableGlobs(): string[] {
    return rulesFor(this.#deny, "read").flatMap(({ argument }) => (argument ? this.#deniedGlobs(argument) : []));
  }

  /** For a tool that names no path or command. `needs` is absent if it needs no approval. */
  judgeCall(tool: string, args: unknown, needs?: { destructive?: boolean }): Verdict {
    const denial = ruleForCall(this.#deny, tool, args);
    if (denial) return { status: "denied", rule: denial.text };
    if (ruleForCall(this.#allow, tool, args)) return GRANTED;
    if (!needs || this.mode === "full") return PERMITTED;
    return { status: "ask", reason: "it may change things outside this job", flag: allowFlag(tool), ...needs };
  }

  judgeFile(tool: string, { kind, path }: FileAccess): Verdict {
    const place = this.#place();
    const real = realPath(resolve(this.#options.cwd, path));
    // With a pattern, `write` and `read` stand for every tool that writes or reads.
    const applies = (rule: Rule): boolean => isFor(rule, tool) || (!!rule.argument && rule.tool === kind);
    const spellings = [real, resolve(place.cwd, path)];
    const covers = (glob: string): boolean => spellings.some((spelling) => matchesPath(glob, spelling));
    const denial = this.#deny.find(
      (rule) => applies(rule) && (!rule.argument || this.#deniedGlobs(rule.argument).some(covers)),
    );
    if (denial) return { status: "denied", rule: denial.text };

    const objection = this.mode === "full" ? undefined : this.#objectionTo(kind, real);
    const grants = ({ argument }: Rule): boolean => {
      const glob = argument && absoluteGlob(argument, place);
      if (!glob) return !objection?.guarded;
      // `write(**)` is not meant to open git's hooks, nor `read(~/**)` the SSH keys.
      return matchesPath(glob, real) && (!objection?.guarded || isWithin(glob, escapeGlob(objection.guarded)));
    };
    if (this.#allow.some((rule) => applies(rule) && grants(rule))) return GRANTED;
    if (!objection) return PERMITTED;
    const flag = allowFlag(kind, { path: real, cwd: place.cwd });
    const destructive = kind === "write" && !isWithin(real, place.cwd);
    return { status: "ask", reason: objection.reason, flag, target: real, destructive };
  }

  /** Deny rules are for the model's commands. One of the user's `own`, such as `--verify`, is judged without them. */
  async judgeCommand(tool: string, command: string, own: boolean = false): Promise<Verdict> {
    const [allow, deny] = [rulesFor(this.#allow, tool), own ? [] : rulesFor(this.#deny, tool)];
    if (allow.length > 0 || (!own && this.#deny.length > 0)) {
      const script = (await import("./shell.ts")).readScript(command);
      const hits = ({ argument }: Rule): boolean =>
        !argument || script.readings.some((part) => matchesCommand(argument, part));
      const denial = deny.find(hits);
      if (denial) return { status: "denied", rule: denial.text };
      const files = script.files.map((file) => this.judgeFile("", file));
      const deniedFile = files.find(({ status }) => status === "denied");
      if (deniedFile && !own) return deniedFile;
      const isExact = ({ argument }: Rule): boolean =>
        !argument || (!hasWildcard(argument) && matchesText(argument, command.trim()));
      if (allow.some(isExact) || (allowsEveryPart(allow, script) && files.every(({ status }) => status !== "ask"))) {
        return GRANTED;
      }
    }
    if (this.mode === "full" || this.#options.confines(this.mode)) return PERMITTED;
    return {
      status: "ask",
      reason: "there is no sandbox to run it in",
      flag: allowFlag(tool, { command }),
      target: command,
    };
  }

  /** A deny rule holds for the file, under whichever name it is reached. */
  #deniedGlobs(pattern: string): string[] {
    const glob = absoluteGlob(pattern, this.#place());
    return [...new Set([glob, realPath(glob)])];
  }

  /** `guarded` is a place that only a rule which names it can open. */
  #objectionTo(kind: FileAccess["kind"], real: string): { reason: string; guarded?: string } | undefined {
    const { zones } = this.layout();
    const store = storeAround(zones, real);
    if (store) return { reason: "it may hold credentials", guarded: store };
    if (kind === "read") return undefined;

    const zone = zoneAt(zones, real);
    // In any case, since a file system may ignore it, and at any depth, for repositories inside this one.
    const below =
      zone?.kind === "workspace" ? /^.*?\/\.(?:git|phi)(?=\/|$)/is.exec(real.slice(zone.path.length)) : null;
    const guarded =
      below && zone ? zone.path + below[0] : zone?.kind === "git" || zone?.kind === "kept" ? zone.path : undefined;
    if (guarded) return { reason: "git or phi may run what is written there", guarded };
    if (zone?.kind === "workspace" && this.mode === "workspace") return undefined;
    if (isWithin(real, this.#options.tempDir())) return undefined;
    return { reason: zone?.kind === "workspace" ? "the mode is read-only" : "it is outside the workspace" };
  }
}

function rulesFor(rules: readonly Rule[], tool: string): Rule[] {
  return rules.filter((rule) => isFor(rule, tool));
}

function ruleForCall(rules: readonly Rule[], tool: string, args: unknown): Rule | undefined {
  for (const rule of rules) {
    if (isFor(rule, tool) && (!rule.argument || matchesText(rule.argument, JSON.stringify(args)))) return rule;
  }
}

function allowsEveryPart(rules: readonly Rule[], { understood, commands }: ShellScript): boolean {
  const isAllowed = (part: string): boolean => rules.some(({ argument = "*" }) => matchesCommand(argument, part));
  return understood && commands.length > 0 && commands.every(isAllowed);
}
