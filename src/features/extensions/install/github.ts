import * as z from "zod";
import { messageOf, PhiError, UsageError } from "../../../util/errors.ts";
import { httpFetch, readWhole } from "../../../util/http.ts";
import { decodeText } from "../../../util/text.ts";
import { type Env, parseObject } from "../../../util/types.ts";
import { type PluginSource, sourceName } from "./source.ts";

export const PUBLIC_SERVER = "https://github.com";
const MAX_DOWNLOAD_BYTES = 256 * 1024 * 1024;
const PLATFORM = `_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.tar.gz`;

const assetSchema = z.object({
  name: z.string(),
  browser_download_url: z.url(),
  url: z.url().optional(),
  digest: z.string().nullish(),
});
const releaseSchema = z.object({ tag_name: z.string().min(1), assets: z.array(assetSchema).default([]) });

type Asset = z.output<typeof assetSchema>;

export interface Release {
  tag: string;
  /** The archive for this machine, if there is one. */
  archive?: Asset;
  checksums?: Asset;
}

function baseUrl(env: Env, name: string, fallback: string): string {
  const url = env[name]?.trim() || fallback;
  if (!URL.canParse(url)) throw new UsageError(`${name} is not a URL: ${url}`);
  return url.replace(/\/+$/, "");
}

function pickAssets({ tag_name: tag, assets }: z.output<typeof releaseSchema>, repo: string): Release {
  const version = tag.replace(/^v/i, "");
  const fitting = assets.filter(({ name }) => name.endsWith(PLATFORM));
  const exact = fitting.find(({ name }) => name === `${repo}_${version}${PLATFORM}`);
  if (!exact && fitting.length > 1) {
    const names = fitting.map(({ name }) => name).join(", ");
    throw new PhiError("plugin", `The release ${tag} of ${repo} has several archives for this machine: ${names}.`);
  }
  const checksums = assets.find(({ name }) => name === "checksums.txt" || name === `checksums_${version}.txt`);
  return { tag, archive: exact ?? fitting[0], checksums };
}

/** github.com, or the server that `GITHUB_SERVER_URL` names, as it does in GitHub Actions. */
export class GitHub {
  readonly server: string;
  readonly #api: string;
  readonly #token: string | undefined;
  readonly #signal: AbortSignal;

  constructor(env: Env, signal: AbortSignal) {
    this.server = baseUrl(env, "GITHUB_SERVER_URL", PUBLIC_SERVER);
    const api = this.server === PUBLIC_SERVER ? "https://api.github.com" : `${this.server}/api/v3`;
    this.#api = baseUrl(env, "GITHUB_API_URL", api);
    this.#token = env.GITHUB_TOKEN?.trim() || env.GH_TOKEN?.trim();
    this.#signal = signal;
  }

  /** The pinned release or the latest. Undefined if there is none. */
  async release(source: PluginSource): Promise<Release | undefined> {
    const which = source.ref ? `tags/${encodeURIComponent(source.ref)}` : "latest";
    const url = `${this.#api}/repos/${source.owner}/${source.repo}/releases/${which}`;
    const body = await this.#get(url, "application/vnd.github+json");
    if (!body) return undefined;
    const parsed = releaseSchema.safeParse(parseObject(decodeText(body)));
    if (!parsed.success) throw new PhiError("plugin", `${url} did not answer with a release of ${sourceName(source)}.`);
    return pickAssets(parsed.data, source.repo);
  }

  /** Throws unless the archive matches GitHub's digest and the release's checksums, where there are any. */
  async download(archive: Asset, checksums: Asset | undefined): Promise<Buffer> {
    const bytes = await this.#asset(archive);
    const actual = Bun.SHA256.hash(bytes, "hex");
    if (archive.digest?.startsWith("sha256:") && archive.digest !== `sha256:${actual}`) {
      throw new PhiError("plugin", `${archive.name} does not match the digest that the server lists for it.`);
    }
    if (!checksums) return bytes;
    const lines = decodeText(await this.#asset(checksums)).split("\n");
    // sha256sum marks a file that it read in binary mode with a star.
    const [expected] = lines.map((line) => line.trim().split(/\s+\*?/)).find(([, name]) => name === archive.name) ?? [];
    if (!expected) throw new PhiError("plugin", `${checksums.name} does not list ${archive.name}.`);
    if (expected.toLowerCase() !== actual) {
      throw new PhiError("plugin", `${archive.name} does not match its checksum in ${checksums.name}.`);
    }
    return bytes;
  }

  async #asset({ name, url, browser_download_url: publicUrl }: Asset): Promise<Buffer> {
    // Only the API serves the assets of a private repository.
    const bytes = await this.#get((this.#token && url) || publicUrl, "application/octet-stream");
    if (!bytes) throw new PhiError("plugin", `The release lists ${name}, but the server does not have it.`);
    return bytes;
  }

  /** Undefined for a 404. */
  async #get(url: string, accept: string): Promise<Buffer | undefined> {
    const { origin, protocol } = new URL(url);
    const named = [this.server, this.#api].some((base) => new URL(base).origin === origin);
    const headers = {
      accept,
      "x-github-api-version": "2022-11-28",
      ...(named && this.#token && { authorization: `Bearer ${this.#token}` }),
    };
    try {
      if (!/^https?:$/.test(protocol)) throw new Error("it is not an HTTP address");
      const response = await httpFetch(url, { headers, signal: this.#signal });
      if (response.ok) return await readWhole(response, MAX_DOWNLOAD_BYTES);
      await response.body?.cancel();
      if (response.status === 404) return undefined;
      const hint = [401, 403, 429].includes(response.status) ? `; ${this.#token ? "check" : "set"} GITHUB_TOKEN` : "";
      throw new Error(`HTTP ${response.status}${hint}`);
    } catch (error) {
      // Such as an interruption, which has an exit code of its own.
      if (error instanceof PhiError) throw error;
      throw new PhiError("plugin", `Cannot get ${url}: ${messageOf(error).replace(/\.$/, "")}.`, { cause: error });
    }
  }
}
