import { existsSync } from "node:fs";
import { scratch } from "./scratch.ts";

export const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;

/** A `.tar.gz` of `entries`: path → text, or path → `{ type, link }` for what no library will write. */
export function tarball(entries) {
  const blocks = Object.entries(entries).flatMap(([path, entry]) => {
    const { type = "0", link = "", text = "" } = typeof entry === "string" ? { text: entry } : entry;
    const body = Buffer.from(text);
    const header = Buffer.alloc(512);
    const fields = { 0: path, 100: "0000644", 124: body.length.toString(8), 148: " ".repeat(8), 156: type, 157: link };
    for (const [at, value] of Object.entries({ ...fields, 257: "ustar", 263: "00" })) header.write(value, Number(at));
    header.write(
      `${header
        .reduce((sum, byte) => sum + byte)
        .toString(8)
        .padStart(6, "0")}\0`,
      148,
    );
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return Bun.gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

/**
 * GitHub on loopback. Its API has an origin of its own, as has the storage that downloads are redirected to. Git
 * reaches the repositories through the `insteadOf` in `env`. `respond` may answer any request first.
 */
export function fakeGitHub() {
  const repositories = scratch();
  const releases = new Map();
  const requests = [];
  const serve = (name, handle) =>
    Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request) {
        const path = new URL(request.url).pathname;
        requests.push({ server: name, path, token: request.headers.get("authorization") });
        return (
          (await github.respond?.(name, path)) ?? handle(path.split("/").slice(1)) ?? new Response("", { status: 404 })
        );
      },
    });
  const storage = serve(
    "storage",
    ([repo, tag, name]) => new Response(releases.get(repo).find((r) => r.tag === tag).assets[name]),
  );
  const toStorage = (parts) => Response.redirect(`${storage.url}${parts.slice(-3).join("/")}`);
  const web = serve("web", toStorage);
  const api = serve("api", (parts) => {
    if (parts[0] === "assets") return toStorage(parts);
    const [, , repo, , , tag] = parts;
    const release = releases.get(repo)?.findLast((each) => !tag || each.tag === tag);
    if (!release) return undefined;
    const assets = Object.keys(release.assets).map((name) => {
      const path = `assets/${repo}/${release.tag}/${name}`;
      const digest = `sha256:${Bun.SHA256.hash(release.assets[name], "hex")}`;
      return { name, digest, url: `${api.url}${path}`, browser_download_url: `${web.url}${path}` };
    });
    return Response.json({ tag_name: release.tag, assets });
  });

  const github = {
    requests,
    respond: undefined,
    storageUrl: storage.url.origin,
    env: {
      GITHUB_SERVER_URL: web.url.origin,
      GITHUB_API_URL: api.url.origin,
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.file://${repositories.dir}/.insteadOf`,
      GIT_CONFIG_VALUE_0: web.url.href,
    },
    /** Publishes `acme/<repo>` with an archive of `entries` and its checksum. `edit` may change the assets. */
    release(repo, tag, entries, edit = (assets) => assets) {
      const name = `${repo}_${tag.replace(/^v/, "")}_${PLATFORM}.tar.gz`;
      const archive = tarball(entries);
      const sum = Bun.SHA256.hash(archive, "hex").toUpperCase();
      const assets = edit(
        { [name]: archive, "checksums.txt": `${"0".repeat(64)}  other.zip\r\n${sum} *${name}\r\n` },
        name,
      );
      releases.set(repo, [...(releases.get(repo) ?? []), { tag, assets }]);
    },
    async commit(repo, files, tag?) {
      const cwd = repositories.path(`acme/${repo}.git`);
      const fresh = !existsSync(cwd);
      for (const [path, text] of Object.entries(files)) repositories.write(`acme/${repo}.git/${path}`, text);
      const git = (...args) =>
        Bun.$`git -c user.name=test -c user.email=test@example.com ${args}`
          .cwd(cwd)
          .env({ PATH: process.env.PATH, HOME: repositories.dir })
          .quiet();
      if (fresh) await git("init");
      await git("add", ".");
      await git("commit", "-m", "change");
      if (tag) await git("tag", tag);
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([storage, web, api].map((server) => server.stop(true)));
      repositories[Symbol.dispose]();
    },
  };
  return github;
}
