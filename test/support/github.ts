import { $ } from "bun";
import { scratch } from "./scratch.ts";

export const TOKEN = "dummy-forge-token";
const BOT = { login: "github-actions[bot]", type: "Bot" };
const PAGE = 2;

/** Git's own server, which speaks CGI. */
async function serveGit(request, root) {
  const { pathname, search } = new URL(request.url);
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "phi" },
    ...{ REQUEST_METHOD: request.method, PATH_INFO: pathname, QUERY_STRING: search.slice(1) },
    CONTENT_TYPE: request.headers.get("content-type") ?? "",
    GIT_PROTOCOL: request.headers.get("git-protocol") ?? "",
  };
  const output = Buffer.from(
    await Bun.spawn(["git", "http-backend"], { env, stdin: await request.blob(), stderr: "ignore" }).stdout.bytes(),
  );
  const end = output.indexOf("\r\n\r\n");
  const headers = output
    .toString("latin1", 0, end)
    .split("\r\n")
    .map((line) => line.split(": ") as [string, string]);
  return new Response(output.subarray(end + 4), { headers });
}

/**
 * As much of GitHub as `phi post` uses, on loopback, for the repository acme/app: a bare copy of the project in `dir`.
 * The token is one of Actions, pages are short, and pull request 1 is `topic` into `main`. `intercept(request, act)` may
 * answer in its place, before or after the request has taken effect.
 */
export async function githubServer(dir, intercept = (_request, act) => act()) {
  const store = scratch();
  const gitDir = store.path("acme/app.git");
  const git = async (...args) => (await $`git ${args}`.cwd(gitDir).env({ PATH: process.env.PATH }).text()).trim();
  await $`git clone -q --bare ${dir} ${gitDir}`.env({ PATH: process.env.PATH });
  const state = { comments: [], inline: [], pulls: [], requests: [], gitFaults: [] };
  let lastId = 1;

  const add = (list, fields) => {
    const item = { id: ++lastId, number: lastId, user: BOT, html_url: `${url}/item/${lastId}`, ...fields };
    list.push(item);
    return item;
  };
  const edit = (list, id, fields) =>
    Object.assign(
      list.find((item) => item.id === Number(id)),
      fields,
    );
  const head = async (ref) => ({ ref, sha: await git("rev-parse", ref), repo: { full_name: "acme/app" } });
  async function files() {
    const names = (await git("diff", "--name-only", "main...topic")).split("\n");
    const patchOf = async (name) => (await git("diff", "main...topic", "--", name)).replace(/^[^]*?\n(?=@@)/, "");
    return Promise.all(names.map(async (filename) => ({ filename, patch: await patchOf(filename) })));
  }

  const routes = {
    "GET /user": () => Response.json({ message: "Resource not accessible by integration" }, { status: 403 }),
    "GET ": () => ({ clone_url: `${url}/acme/app.git`, default_branch: "main" }),
    "GET /collaborators/(\\w+)/permission": (_body, name) => ({ permission: name === "maintainer" ? "write" : "read" }),
    "GET /issues/1/comments": () => state.comments,
    "POST /issues/1/comments": (body) => add(state.comments, body),
    "PATCH /issues/comments/(\\d+)": (body, id) => edit(state.comments, id, body),
    "GET /pulls/1": async () => ({
      number: 1,
      state: "open",
      title: "Topic",
      html_url: url,
      head: await head("topic"),
      base: await head("main"),
    }),
    "GET /pulls/1/files": files,
    "GET /pulls/1/comments": () => state.inline,
    "POST /pulls/1/reviews": ({ comments }) => ({ comments: comments.map((comment) => add(state.inline, comment)) }),
    "PATCH /pulls/comments/(\\d+)": (body, id) => edit(state.inline, id, body),
    "GET /pulls": (_body, _id, query) => state.pulls.filter((pull) => `acme:${pull.head.ref}` === query.get("head")),
    "POST /pulls": async (body) => add(state.pulls, { ...body, state: "open", head: await head(body.head) }),
    "PATCH /pulls/(\\d+)": (body, id) => edit(state.pulls, id, body),
  };

  async function answer({ method, path, query, body }) {
    const line = `${method} ${path.replace(/^\/repos\/acme\/app/, "")}`;
    const route = Object.keys(routes).find((pattern) => RegExp(`^${pattern}$`).test(line));
    if (!route) return Response.json({ message: "Not Found" }, { status: 404 });
    const value = await routes[route](body, RegExp(route).exec(line)[1], query);
    if (!Array.isArray(value)) return value instanceof Response ? value : Response.json(value);
    const page = Number(query.get("page") ?? 1);
    const next = new URLSearchParams({ ...Object.fromEntries(query), page: String(page + 1) });
    const headers = value.length > page * PAGE ? { link: `<${url}${path}?${next}>; rel="next"` } : {};
    return Response.json(value.slice((page - 1) * PAGE, page * PAGE), { headers });
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(incoming) {
      const { pathname: path, searchParams: query } = new URL(incoming.url);
      const isGit = path.includes(".git/");
      const login = isGit ? `Basic ${btoa(`x-access-token:${TOKEN}`)}` : `Bearer ${TOKEN}`;
      if (incoming.headers.get("authorization") !== login) {
        return Response.json({ message: "Bad credentials" }, { status: 401 });
      }
      if (isGit) return state.gitFaults.pop() ?? serveGit(incoming, store.dir);
      const text = await incoming.text();
      const request = { method: incoming.method, path, query, body: text ? JSON.parse(text) : undefined };
      state.requests.push(request);
      return intercept(request, () => answer(request));
    },
  });
  const url = server.url.origin;
  return {
    ...state,
    url,
    gitDir,
    git,
    env: { GITHUB_API_URL: url, GITHUB_REPOSITORY: "acme/app", GITHUB_TOKEN: TOKEN },
    async [Symbol.asyncDispose]() {
      await server.stop(true);
      store[Symbol.dispose]();
    },
  };
}
