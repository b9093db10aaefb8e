import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { gitConfigOf } from "../../git/repository.ts";
import { once } from "../../util/async.ts";
import { tempRoot, userHome } from "../../util/folders.ts";
import { namesIn, realPath, smallText, statOf } from "../../util/paths.ts";
import type { Env } from "../../util/types.ts";
import {
  type FilesystemPolicy,
  inOrder,
  isCredential,
  isWritable,
  type PathRule,
  ruleAt,
  type WorkspaceRoot,
} from "../permissions/filesystem-policy.ts";
import type { Mount } from "../sandbox/private-tmp.ts";
import type { Profile, SandboxKind } from "../sandbox/profile.ts";
import { redactRegistryConfig, type RegistryConfig, registryConfigs } from "../secrets/registry-config.ts";
import { filesWithToken, redactGitConfig, TokenCustody } from "./git-token.ts";

/** A config file that commands need, and what they are shown in its place. */
interface StandIn extends Partial<RegistryConfig> {
  path: string;
  text: string;
}

/** As the system's config it is the weakest, so any identity of the user's or of a test's own wins. */
function fallbackGitConfig(env: Env): string {
  const quoted = (text: string): string => JSON.stringify(text);
  const identity = `[user]\n\tname = phi\n\temail = ${quoted(env.EMAIL || "phi@localhost")}\n`;
  return `${identity}[include]\n\tpath = ${quoted(env.GIT_CONFIG_SYSTEM || "/etc/gitconfig")}\n`;
}

/** Gives commands the config files of git and of package managers without the secrets in them. */
export class StandIns {
  readonly #place: WorkspaceRoot;
  readonly #gitFiles: () => { path: string; variable?: string }[];
  readonly #custodies: () => TokenCustody[];
  /** Not the job's temporary folder, where a command could change what a later one is given. */
  #folder?: string;

  constructor(place: WorkspaceRoot, filesystem: () => FilesystemPolicy) {
    const { env, namespace } = place;
    this.#place = place;
    this.#gitFiles = once(() => {
      const [global, xdg] = gitConfigOf(undefined, env).own;
      const variables = new Map([
        [global, env.GIT_CONFIG_GLOBAL ? "GIT_CONFIG_GLOBAL" : "HOME"],
        [xdg, env.XDG_CONFIG_HOME ? "XDG_CONFIG_HOME" : "HOME"],
      ]);
      const { repository, rules } = filesystem();
      return filesWithToken(repository, env)
        .filter((path) => !isCredential(ruleAt(rules, realPath(path))))
        .map((path) => ({ path, variable: variables.get(path) }));
    });
    this.#custodies = once(() =>
      this.#gitFiles().flatMap(({ path, variable }) => {
        const real = realPath(path);
        const seen = (namespace?.root ?? "") + real;
        return variable ? [] : new TokenCustody(seen, statOf(seen)?.dev === statOf(real)?.dev ? real : seen, env);
      }),
    );
  }

  /** Bubblewrap mounts a stand-in over its file. The other sandboxes close the file and point programs elsewhere. */
  applyTo(profile: Profile, kind: SandboxKind): Profile {
    const usual = realPath(tempRoot(this.#place.env));
    this.#folder ??= mkdtempSync(
      join(isWritable(ruleAt(profile.rules, usual)) ? realPath("/tmp") : usual, "phi-config-"),
    );
    const folder = mkdtempSync(join(this.#folder, "for-"));
    const write = (name: string, text: string): string => {
      writeFileSync(join(folder, name), text);
      return join(folder, name);
    };
    const env: Record<string, string | undefined> = { ...profile.env };
    env.GIT_CONFIG_SYSTEM = write("gitconfig", fallbackGitConfig(env));
    // The keys are closed, so a commit that had to be signed would fail.
    if (gitConfigOf(undefined, this.#place.env).settings.some(({ key }) => key === "commit.gpgsign")) {
      env.GIT_CONFIG_PARAMETERS = `'commit.gpgsign=false' ${env.GIT_CONFIG_PARAMETERS ?? ""}`.trim();
    }
    const rules: PathRule[] = [...profile.rules, { path: this.#folder, access: "read" }];
    const mounts: Mount[] = [];
    for (const [index, { path, text, variable }] of this.#standInsFor(profile).entries()) {
      const copy = write(String(index), text);
      if (kind === "bubblewrap") {
        rules.push({ path: realPath(path), access: "concealed" });
        mounts.push({ path: copy, access: "read", at: realPath(path) });
      } else if (variable) {
        rules.push({ path: realPath(path), access: "none" });
        const original = variable === "HOME" ? userHome(profile.env) : (profile.env[variable] ?? path);
        env[variable] = shadow(original, join(folder, variable), { path, copy });
      }
    }
    // Java takes the home folder from the user database.
    if (env.HOME !== profile.env.HOME) {
      env.JAVA_TOOL_OPTIONS = `${env.JAVA_TOOL_OPTIONS ?? ""} -Duser.home="${env.HOME}"`;
    }
    return { ...profile, env, rules: [...inOrder(rules), ...mounts] };
  }

  /** Call before a command. */
  async hold({ network }: Profile, kind: SandboxKind): Promise<void> {
    if (kind !== "bubblewrap") for (const custody of this.#custodies()) await custody.hold(!network);
  }

  /** Call once nothing is running. */
  async release(): Promise<void> {
    if (this.#folder) for (const custody of this.#custodies()) await custody.release();
  }

  async dispose(): Promise<void> {
    await this.release();
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  #standInsFor({ rules, network }: Profile): StandIn[] {
    const closed = registryConfigs(this.#place.env).filter(
      ({ path }) => ruleAt(rules, realPath(path))?.access === "none",
    );
    return [
      ...closed.map((config) => ({ ...config, text: redactRegistryConfig(smallText(config.path) ?? "") })),
      ...(network ? [] : this.#gitFiles()).map((file) => ({ ...file, text: redactGitConfig(file.path) })),
    ];
  }
}

/** Makes `mirror` look like `original`, by a link for each entry, except that `path` in it leads to `copy`. */
function shadow(original: string, mirror: string, { path, copy }: { path: string; copy: string }): string {
  const [next] = relative(original, path).split("/");
  if (!next) {
    rmSync(mirror, { force: true });
    symlinkSync(copy, mirror);
    return mirror;
  }
  if (!statOf(mirror)?.isDirectory()) {
    rmSync(mirror, { force: true });
    mkdirSync(mirror);
    for (const name of namesIn(original)) symlinkSync(join(original, name), join(mirror, name));
  }
  shadow(join(original, next), join(mirror, next), { path, copy });
  return mirror;
}
