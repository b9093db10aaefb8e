import { mkdirSync, symlinkSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { findRepository } from "../../git/repository.ts";
import { orUndefined } from "../../util/errors.ts";
import { userHome } from "../../util/folders.ts";
import { isWithin, namesIn, smallText, statOf } from "../../util/paths.ts";
import type { PathRule } from "../permissions/filesystem-policy.ts";
import type { Profile } from "./profile.ts";

const TMP = "/tmp";
/** Where commands see the machine's `/tmp`. It is under `/dev` because the rest is read-only and takes no new folder. */
const MACHINE_TMP = "/dev/machine-tmp";
/** In a fuller `/tmp`, only the entries that a command, the environment or the repository names get a link. */
const MAX_LINKS = 200;
const NAMED = /(?<![\w.}/-])\/tmp\/([^\s/'"`:;,|&<>()]+)/g;

/** A rule as bubblewrap is to mount it. */
export interface Mount extends PathRule {
  /** Where it appears, if not at its own path. */
  at?: string;
}

/** The name of the entry of `/tmp` that a path lies in. */
function entryOf(path: string): string | undefined {
  return isWithin(path, TMP) ? path.split("/")[2] : undefined;
}

/** Whether a real path looks like a scratch file: in `/tmp`, under a name that the machine does not have there. */
export function isNewInTmp(path: string): boolean {
  const name = entryOf(path);
  return name !== undefined && !statOf(join(TMP, name));
}

/**
 * Under bubblewrap, a folder inside the job's temporary one is its `/tmp`. What the machine has there stays readable: by a
 * mount if its path must stay the real one, and otherwise by a link, which costs far less.
 */
export class PrivateTmp {
  readonly #profile: Profile;
  readonly #folder: string;
  readonly #mounted: Set<string>;

  /** Gives nothing if `/tmp` is part of the workspace, or is no plain folder. */
  static of(profile: Profile): PrivateTmp | undefined {
    const isFree = statOf(TMP)?.isDirectory() && !profile.rules.some(({ path }) => isWithin(TMP, path));
    return isFree ? new PrivateTmp(profile) : undefined;
  }

  private constructor(profile: Profile) {
    const paths = [...profile.rules.map(({ path }) => path), userHome(profile.env), process.execPath, import.meta.dir];
    this.#profile = profile;
    this.#folder = join(profile.tempDir, ".tmp");
    this.#mounted = new Set(
      paths.flatMap((path) => entryOf(path) ?? []).filter((name) => !statOf(join(TMP, name))?.isSymbolicLink()),
    );
  }

  /** Those that are needed besides the profile's own rules. */
  prepareMounts(): Mount[] {
    const { rules } = this.#profile;
    // An earlier sandbox may have had the folder, and bubblewrap would follow a link.
    for (const point of [this.#folder, ...[...this.#mounted].map((name) => join(this.#folder, name))]) {
      if (statOf(point)?.isSymbolicLink()) unlinkSync(point);
    }
    mkdirSync(this.#folder, { recursive: true });
    const closed = rules.filter(({ path, access }) => entryOf(path) && (access === "none" || access === "concealed"));
    return [
      { path: TMP, access: "read", at: MACHINE_TMP },
      ...closed.map((rule) => ({ ...rule, at: MACHINE_TMP + rule.path.slice(TMP.length) })),
      { path: this.#folder, access: "write", at: TMP },
      // As a mount point it cannot be swapped before the next helper starts.
      { path: this.#folder, access: "write" },
      ...[...this.#mounted]
        .map((name): Mount => ({ path: join(TMP, name), access: "read" }))
        .filter(({ path }) => !rules.some((rule) => rule.path === path)),
    ];
  }

  linkAll(): void {
    const names = namesIn(TMP);
    if (names.length <= MAX_LINKS) names.forEach((name) => this.#link(name));
    const { env, cwd } = this.#profile;
    // A worktree borrows its history and its dependencies from the checkout that it was made of.
    const gitDir = findRepository(cwd)?.gitDir;
    const lenders = gitDir && smallText(join(gitDir, "objects/info/alternates"));
    this.linkNamedIn([...Object.values(env), lenders].join(" "));
  }

  linkNamedIn(text: string): void {
    for (const [path, name = ""] of text.matchAll(NAMED)) if (statOf(path)) this.#link(name);
  }

  /** Whether `text` names something that a command has made in `/tmp`. */
  holdsNamedIn(text: string): boolean {
    return text.matchAll(NAMED).some(([path]) => this.locate(path) !== undefined);
  }

  /** Where this machine has the file that commands know by an absolute path, if that is somewhere else. */
  locate(path: string): string | undefined {
    if (isWithin(path, MACHINE_TMP)) return TMP + path.slice(MACHINE_TMP.length);
    const name = entryOf(path);
    const entry = name && !this.#mounted.has(name) ? statOf(join(this.#folder, name)) : undefined;
    return entry && !entry.isSymbolicLink() ? this.#folder + path.slice(TMP.length) : undefined;
  }

  /** What a command has made under the name stays. */
  #link(name: string): void {
    if (!this.#mounted.has(name)) orUndefined(() => symlinkSync(join(MACHINE_TMP, name), join(this.#folder, name)));
  }
}
