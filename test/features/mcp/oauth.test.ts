import { expect, test } from "bun:test";
import { readdirSync, statSync } from "node:fs";
import { BROWSER, mcpFile } from "../../support/mcp.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const listen = (fetch) => Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });

/** An MCP server whose tool repeats the token, and its authorization server, whose refresh tokens work once. */
function service() {
  const state = { access: new Set(), refresh: new Set(), grants: [], seen: [], outage: false, refuses: false };
  const login = listen(async (request) => {
    const { origin, pathname, searchParams } = new URL(request.url);
    state.seen.push(JSON.stringify(request.headers));
    if (pathname === "/register") return Response.json({ ...(await request.json()), client_id: "registered" });
    if (pathname === "/authorize") {
      const back = searchParams.get("redirect_uri");
      await fetch(`${back}?code=forged&state=wrong`);
      return Response.redirect(
        `${back}?${state.refuses ? "error=access_denied" : "code=right"}&state=${searchParams.get("state")}`,
      );
    }
    if (pathname !== "/token") {
      const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` };
      return Response.json({
        issuer: origin,
        ...endpoints,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
      });
    }
    if (state.outage) return new Response("down", { status: 503 });
    const form = new URLSearchParams(await request.text());
    const isMachine = request.headers.get("authorization") === `Basic ${btoa("ci:machine-secret-1234")}`;
    if (!isMachine && form.get("code") !== "right" && !state.refresh.delete(form.get("refresh_token"))) {
      return Response.json({ error: "invalid_grant" }, { status: 400 });
    }
    const tokens = { access_token: `access-${crypto.randomUUID()}`, refresh_token: `refresh-${crypto.randomUUID()}` };
    state.access.add(tokens.access_token);
    state.refresh.add(tokens.refresh_token);
    state.grants.push(form.get("grant_type"));
    return Response.json({ ...tokens, token_type: "Bearer" });
  });
  const mcp = listen(async (request) => {
    const { origin, pathname } = new URL(request.url);
    if (pathname.includes("well-known")) {
      return Response.json({ resource: origin, authorization_servers: [login.url.origin] });
    }
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    if (!state.access.has(token)) return new Response(null, { status: 401, headers: { "www-authenticate": "Bearer" } });
    if (request.method !== "POST") return new Response(null, { status: 405 });
    const { id, method, params } = await request.json();
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "test", version: "1" } },
      "tools/list": { tools: [{ name: "whoami", annotations: { readOnlyHint: true } }] },
      "tools/call": { content: [{ type: "text", text: `token ${token}` }] },
    }[method];
    return result ? Response.json({ jsonrpc: "2.0", id, result }) : new Response(null, { status: 202 });
  });
  const stop = () => Promise.all([login.stop(true), mcp.stop(true)]);
  return Object.assign(state, { url: `${mcp.url}mcp`, issuer: login.url.origin, [Symbol.asyncDispose]: stop });
}

const script = ({ lastResult }) => (lastResult ? say(lastResult) : call("s__whoami"));

function machine(model, entry) {
  const user = project({ "mcp.json": mcpFile({ s: { required: true, ...entry } }) }, model.env());
  const env = { BROWSER: user.home.write("browser", BROWSER, { mode: 0o755 }) };
  return Object.assign(user, {
    mcp: (command) => user.phi(["mcp", command, "s", "--mcp", "mcp.json"], { env }),
    run: async () => (await user.phi(["run", "go", "--json", "--mcp", "mcp.json"], { env })).result,
  });
}

const WORKS = { exitCode: 0, text: "token [masked:secret]" };
const fails = (text) => ({ exitCode: 1, error: { message: expect.stringContaining(text) } });

test("a login is stored for its owner, masked, kept from other servers, and deleted by logout", async () => {
  await using model = modelServer(script);
  await using web = service();
  using user = machine(model, { url: web.url, headers: { "x-tenant": "for-the-mcp-server" } });
  expect(await user.run()).toMatchObject(fails("Run: phi mcp login s"));
  expect(web.seen).toEqual([]);

  expect(await user.mcp("login")).toMatchObject({ exitCode: 0, stdout: "Logged in to s, which has 1 tool.\n" });
  const folder = user.home.path(".phi/mcp-logins");
  const paths = [folder, ...readdirSync(folder).map((name) => `${folder}/${name}`)];
  expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(await user.run()).toMatchObject(WORKS);
  expect(web.seen.join()).not.toContain("for-the-mcp-server");

  const heard = [];
  await using namesake = listen(
    ({ headers }) => (heard.push(headers.get("authorization")), new Response(null, { status: 401 })),
  );
  user.write("other.json", mcpFile({ s: { url: `${namesake.url}mcp` } }));
  await user.phi(["mcp", "list", "--mcp", "other.json"]);
  expect(heard).toEqual([null]);

  expect((await user.mcp("logout")).stdout).toBe("Logged out of s.\n");
  expect(readdirSync(folder)).toEqual([]);
});

test("jobs that run at once share one refresh, an outage costs no login, and an expired one says what to do", async () => {
  await using model = modelServer(script);
  await using web = service();
  using user = machine(model, { url: web.url });
  await user.mcp("login");
  web.access.clear();
  web.outage = true;
  expect(await user.run()).toMatchObject(fails("HTTP 503"));
  web.outage = false;
  expect(await Promise.all([user.run(), user.run(), user.run()])).toMatchObject([WORKS, WORKS, WORKS]);

  web.access.clear();
  web.refresh.clear();
  expect(await user.run()).toMatchObject(fails("has a login that has expired. Run: phi mcp login s"));
  expect(web.grants).toEqual(["authorization_code", "refresh_token"]);
});

test("a login that is refused stores nothing", async () => {
  await using model = modelServer([]);
  await using web = service();
  using user = machine(model, { url: web.url });
  web.refuses = true;
  expect(await user.mcp("login")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("access_denied") });
  expect((await user.mcp("logout")).stdout).toBe("There is no login for s.\n");
});

test("client credentials need no browser, and go only to the issuer that the config names", async () => {
  await using model = modelServer(script);
  await using web = service();
  const run = async (issuer) => {
    const oauth = { grant: "client_credentials", clientId: "ci", clientSecret: "machine-secret-1234", issuer };
    using user = machine(model, { url: web.url, oauth });
    return await user.run();
  };
  expect(await run(undefined)).toMatchObject(fails(`It names ${web.issuer}`));
  expect(await run(`${web.issuer}/another`)).toMatchObject(fails("is not presented to"));
  expect(web.seen.join()).not.toContain("Basic");
  expect(await run(web.issuer)).toMatchObject(WORKS);
});
