import { scratch } from "./scratch.ts";
import { until } from "./wait.ts";

function freePort() {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** A real Gitea on loopback that reaches nothing else, with the users `acme` (an admin) and `stranger`. */
export async function giteaServer() {
  const resources = new AsyncDisposableStack();
  const home = resources.use(scratch());
  const port = freePort();
  const url = `http://127.0.0.1:${port}`;
  const config = home.write(
    "app.ini",
    `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${url}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = Error
`,
  );
  const options = {
    cwd: home.dir,
    env: { PATH: process.env.PATH, HOME: home.dir, USER: "git", GITEA_WORK_DIR: home.dir },
  };
  const gitea = (...args) => Bun.$`gitea --config ${config} ${args}`.cwd(options.cwd).env(options.env).text();
  await gitea("migrate");
  const tokenIn = (output) => /[\da-f]{40}/.exec(output)[0];
  const addUser = async (name, ...flags) => {
    const account = [
      "--username",
      name,
      "--email",
      `${name}@example.invalid`,
      "--random-password",
      "--must-change-password=false",
    ];
    return tokenIn(await gitea("admin", "user", "create", ...account, "--access-token", ...flags));
  };
  const adminToken = await addUser("acme", "--admin");
  // No more than the docs ask for.
  const scopes = "--scopes=write:repository,write:issue,read:user";
  const token = tokenIn(await gitea("admin", "user", "generate-access-token", "-u", "acme", "-t", "phi", scopes));
  await addUser("stranger");

  const child = Bun.spawn(["gitea", "--config", config, "web"], { ...options, stdout: "ignore" });
  resources.defer(async () => {
    child.kill("SIGKILL");
    await child.exited;
  });
  await until(() =>
    fetch(`${url}/api/healthz`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );

  async function api(route, body) {
    const [method, path] = route.split(" ");
    const headers = { authorization: `Bearer ${adminToken}`, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    if (!response.ok) throw new Error(`${route}: ${response.status} ${await response.text()}`);
    return response.json();
  }
  return { url, token, api, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}
