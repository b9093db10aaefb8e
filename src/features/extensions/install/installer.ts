import { chmodSync, realpathSync, renameSync } from "node:fs";
import { join, sep } from "node:path";
import { messageOf, PhiError, UsageError } from "../../../util/errors.ts";
import type { Env } from "../../../util/types.ts";
import { manifestIn, manifestsBelow } from "../discovery.ts";
import { type Manifest, programOf, readManifest } from "../manifest.ts";
import { unpack } from "./archive.ts";
import { clone } from "./clone.ts";
import { GitHub, PUBLIC_SERVER, type Release } from "./github.ts";
import { parseSource, pinned, type PluginSource, sourceName } from "./source.ts";
import { type InstallRecord, type Managed, type PluginStore, writeRecord } from "./store.ts";

export interface UpdatePlan {
  plugin: Managed;
  source: PluginSource;
  release?: Release;
  /** `unknown`: a clone has no version to compare. */
  status: "current" | "available" | "unknown";
}

/** By three dotted numbers. Of tags that have none, any other one counts as newer. */
function isNewer(tag: string, than: string): boolean {
  const [a, b] = [tag, than].map((text) => /^v?(\d+\.\d+\.\d+)/i.exec(text)?.[1]);
  return a && b ? Bun.semver.order(a, b) > 0 : tag !== than;
}

/** Fetches extensions from GitHub: a release's archive where there is one, else a clone. Nothing is built or run. */
export class Installer {
  readonly #store: PluginStore;
  readonly #env: Env;
  readonly #signal: AbortSignal;
  readonly #github: GitHub;

  constructor(store: PluginStore, { env, signal }: { env: Env; signal: AbortSignal }) {
    this.#store = store;
    this.#env = env;
    this.#signal = signal;
    this.#github = new GitHub(env, signal);
  }

  async install(text: string): Promise<Managed> {
    const source = parseSource(text, this.#github.server);
    const dir = this.#store.vacancy(source.repo);
    const release = await this.#github.release(source);
    using staging = this.#store.staging();
    const built = await this.#build(source, release, staging.dir);
    const namesake = (await this.#store.list()).find(({ name }) => name === built.name);
    if (namesake) throw new UsageError(`${namesake.dir} is named "${built.name}" too. Remove it first.`);
    renameSync(built.dir, dir);
    return { ...built, dir };
  }

  /** `ref` changes the pin, and may downgrade. */
  async plan(plugin: Managed, ref?: string): Promise<UpdatePlan> {
    const { spec, release_tag: installed, server = PUBLIC_SERVER } = plugin.record;
    // The same name on another server is someone else's code.
    if (server !== this.#github.server) {
      throw new UsageError(`${plugin.name} came from ${server}. Set GITHUB_SERVER_URL to that.`);
    }
    const source = pinned(spec, ref ?? spec.ref);
    const release = await this.#github.release(source);
    if (!release || (!release.archive && !installed)) return { plugin, source, status: "unknown" };
    const differs = !installed || (ref || source.ref ? release.tag !== installed : isNewer(release.tag, installed));
    return { plugin, source, release, status: differs ? "available" : "current" };
  }

  async update({ plugin, source, release, status }: UpdatePlan): Promise<Managed> {
    if (status === "current") {
      const record = { ...plugin.record, spec: source };
      if (source.ref !== plugin.record.spec.ref) writeRecord(plugin.dir, record);
      return { ...plugin, record };
    }
    if (release && !release.archive) {
      throw new PhiError("plugin", `The release ${release.tag} of ${source.repo} has no archive for this machine.`);
    }
    using staging = this.#store.staging();
    const built = await this.#build(source, release, staging.dir);
    this.#store.swap(plugin.dir, built.dir);
    return { ...built, dir: plugin.dir };
  }

  /** Makes the whole new tree below `staging`. */
  async #build(source: PluginSource, release: Release | undefined, staging: string): Promise<Managed> {
    const { server } = this.#github;
    const tree = join(staging, source.repo);
    const { archive, checksums, tag } = release ?? {};
    if (archive) await unpack({ name: archive.name, bytes: await this.#github.download(archive, checksums) }, tree);
    else await clone(source, { server, into: tree, env: this.#env, signal: this.#signal });

    const manifest = await this.#checkTree(source, tree);
    const record: InstallRecord = {
      spec: source,
      ...(archive ? { source: "release", release_tag: tag } : { source: "git" }),
      installed_at: new Date().toISOString(),
      ...(server !== PUBLIC_SERVER && { server }),
    };
    writeRecord(manifest.dir, record);
    return { ...manifest, record };
  }

  async #checkTree(source: PluginSource, tree: string): Promise<Manifest> {
    const nested = manifestsBelow(tree);
    const path = manifestIn(tree) ?? (nested.length === 1 ? nested[0] : undefined);
    try {
      if (!path) throw new Error("it has no phi.yaml, at the top or in just one folder");
      const manifest = await readManifest(path, tree);
      const program = realpathSync(programOf(manifest, this.#env));
      if (program.startsWith(realpathSync(manifest.dir) + sep)) chmodSync(program, 0o755);
      return manifest;
    } catch (error) {
      const reason = messageOf(error)
        .replace(tree + sep, "")
        .replace(/\.$/, "");
      throw new PhiError("plugin", `${sourceName(source)} is not ready to run: ${reason}.`, { cause: error });
    }
  }
}
