import { expect, test } from "bun:test";
import { apiServer, call, jsonBody, spec, toolsOf } from "../../support/openapi.ts";

const KEY = "dummy-key/0123456789";
const header = (name) => ({ name, in: "header", required: true, schema: { type: "string" } });
const PETS = spec({ "/pets": { get: {}, post: { requestBody: jsonBody({}) } } });
const keyed = { auth: { type: "apiKey", header: "X-Key", value: KEY } };
const redirect = (location, status = 302) => new Response(null, { status, headers: { location } });

test.each([
  [{ type: "bearer", token: KEY }, { headers: { authorization: `Bearer ${KEY}` } }],
  [{ type: "basic", username: "me", password: KEY }, { headers: { authorization: `Basic ${btoa(`me:${KEY}`)}` } }],
  [keyed.auth, { headers: { "x-key": KEY } }],
  [{ type: "apiKey", query: "key", value: KEY }, { target: `/pets?key=${encodeURIComponent(KEY)}` }],
])("%j is sent, and kept out of the result when the API echoes it", async (auth, expected) => {
  using api = apiServer((request) => Response.json(request));
  const [tool] = await toolsOf(PETS, { baseUrl: api.url, auth });
  const { text } = await call(tool);
  expect(api.requests[0]).toMatchObject(expected);
  expect(text).toContain("[masked:");
  expect(text).not.toMatch(new RegExp(`dummy-key|${btoa(`me:${KEY}`).slice(0, 12)}`));
});

test("no part of a secret survives where the body is cut", async () => {
  using api = apiServer(() => new Response(`${KEY} `.repeat(50)));
  for (const maxResponseBytes of [5, 30, 100]) {
    const [tool] = await toolsOf(PETS, { baseUrl: api.url, maxResponseBytes, ...keyed });
    expect((await call(tool)).text).not.toContain("dum");
  }
});

test("the model is not asked for a header that the user set, or that carries the request", async () => {
  using api = apiServer();
  const document = spec({
    "/x": { get: { parameters: ["X-Tenant", "X-Trace", "Host", "Authorization"].map(header) } },
  });
  const [tool] = await toolsOf(document, { baseUrl: api.url, headers: { "x-tenant": "mine" } });
  expect(tool.parameters).toMatchObject({ required: ["X-Trace"] });
  await tool.run({ "X-Trace": "1", "X-Tenant": "theirs" }, { signal: new AbortController().signal } as never);
  expect(api.requests[0].headers).toMatchObject({ "x-tenant": "mine", "x-trace": "1" });
});

test("a header that cannot be sent is refused without its value", async () => {
  const error = await toolsOf(PETS, { headers: { "X-Key": `a\n${KEY}` } }).catch((thrown) => thrown);
  expect(error.message).toBe('The API header "X-Key" has a character that HTTP does not allow.');
});

test("credentials never go to a server that the spec chose", async () => {
  using chosen = apiServer();
  const document = { ...PETS, servers: [{ url: chosen.url }] };
  await expect(toolsOf(document, { baseUrl: undefined, ...keyed })).rejects.toThrow(
    `if you trust ${chosen.url}/, give it as the base URL`,
  );

  using named = apiServer();
  const [tool] = await toolsOf(spec({ "@localhost/x": { get: { servers: document.servers } } }), {
    baseUrl: named.url,
    ...keyed,
  });
  await call(tool);
  expect([named.requests.length, chosen.requests.length]).toEqual([1, 0]);
});

test("the spec's own origin counts as named, for calls but not for the download", async () => {
  using other = apiServer();
  const document = spec({ "/a": { get: {} }, "/b": { get: { servers: [{ url: other.url }] } } });
  using api = apiServer(() => Response.json(document));
  const skipped = [];
  const tools = await toolsOf(
    {},
    { spec: `${api.url}/spec`, baseUrl: undefined, onSkip: (line) => skipped.push(line), ...keyed },
  );
  await Promise.all(tools.map((tool) => call(tool)));
  expect(api.requests.map(({ target, headers }) => [target, headers["x-key"]])).toEqual([
    ["/spec", undefined],
    ["/a", KEY],
  ]);
  expect(skipped).toEqual([expect.stringContaining("get_b: credentials go only")]);
});

test("the download has credentials only if the base URL has its origin", async () => {
  using host = apiServer(() => Response.json(PETS));
  await toolsOf({}, { spec: host.url, baseUrl: `${host.url}/v1`, ...keyed });
  await toolsOf({}, { spec: host.url, ...keyed });
  expect(host.requests.map(({ headers }) => headers["x-key"])).toEqual([KEY, undefined]);
});

test("a redirect keeps credentials within the origin, and loses them for good on leaving it", async () => {
  using other = apiServer(() => redirect(`${api.url}/back`));
  using api = apiServer(({ target }) => ({ "/pets": redirect("/moved"), "/moved": redirect(other.url) })[target]);
  const [tool] = await toolsOf(PETS, { baseUrl: api.url, ...keyed });
  expect((await call(tool)).text).toEndWith("200\n\nok");
  expect([...api.requests, ...other.requests].map(({ headers }) => headers["x-key"])).toEqual([
    KEY,
    KEY,
    undefined,
    undefined,
  ]);
});

test("a write is repeated only within the origin, and only if the redirect says so", async () => {
  using other = apiServer();
  const redirects = [redirect("/new", 307), redirect("/new", 301), redirect(other.url, 307)];
  using api = apiServer(({ target }) => (target === "/pets" ? redirects.shift() : undefined));
  const [, post] = await toolsOf(PETS, { baseUrl: api.url });
  expect((await call(post, { body: 1 })).isError).toBe(false);
  expect(api.requests[1]).toMatchObject({ method: "POST", target: "/new", body: "1" });
  expect(await call(post, { body: 1 })).toEqual({ text: expect.stringContaining("was not followed"), isError: true });
  expect((await call(post, { body: 1 })).isError).toBe(true);
  expect(other.requests).toEqual([]);
});

test("a redirect loop ends", async () => {
  using api = apiServer(() => redirect("/pets"));
  const [tool] = await toolsOf(PETS, { baseUrl: api.url });
  expect((await call(tool)).isError).toBe(true);
});
