import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { apiServer, jsonBody, spec } from "../../support/openapi.ts";
import { project } from "../../support/phi.ts";

const TOKEN = "dummy-0123456789";
const PETS = spec({
  "/pets/{id}": { get: { operationId: "getPet", tags: ["read"] }, delete: { operationId: "deletePet" } },
  "/pets": { post: { operationId: "addPet", requestBody: jsonBody({ $ref: "pet.yaml" }) } },
});
const FILES = { "api/pets.json": JSON.stringify(PETS), "api/pet.yaml": "{type: object, required: [name]}" };
const many = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`/things${n}`, { get: { summary: `Thing ${n}` } }]));
const LARGE = JSON.stringify(
  spec({ ...many(800), "/orders/{id}": { delete: { operationId: "cancelOrder", summary: "Cancel an order" } } }),
);
const offered = (request) => request.tools.map(({ name }) => name);

test("a run calls the API with a token that it never shows", async () => {
  using api = apiServer(({ headers }) => Response.json({ name: "Rex", seen: headers.authorization }));
  await using server = modelServer([call("getPet", { id: "7" }), call("read", { path: "leak.txt" }), say("Rex")]);
  using box = project({ ...FILES, "leak.txt": TOKEN }, { ...server.env(), PETS: TOKEN });
  const flags = [
    "--openapi",
    "api/pets.json",
    "--openapi-base-url",
    api.url,
    "--openapi-header",
    "Authorization: Bearer ${PETS}",
  ];
  const { exitCode, stdout, stderr } = await box.phi(["run", "--json", ...flags, "who is pet 7?"]);

  expect(exitCode).toBe(0);
  expect(api.requests).toMatchObject([{ target: "/pets/7", headers: { authorization: `Bearer ${TOKEN}` } }]);
  expect(server.requests[1].lastResult).toStartWith(`GET ${api.url}/pets/7 → 200\n\n{"name":"Rex"`);
  expect(stdout + stderr + server.requests[2].raw).not.toContain(TOKEN);
  expect(readdirSync(box.home.path(".phi/cache/openapi"))).toHaveLength(1);
});

test("the config names several APIs, and a write needs a rule", async () => {
  using api = apiServer();
  await using server = modelServer([
    call("shop__addPet", { body: {} }),
    call("shop__addPet", { body: { name: "Rex" } }),
    call("shop__deletePet", { id: "1" }),
    say("done"),
  ]);
  const apis = {
    shop: { spec: "pets.json", baseUrl: api.url, auth: { type: "basic", username: "me", password: "${PETS}" } },
    zoo: { spec: "pets.json", baseUrl: api.url, filter: "tag:read" },
  };
  using box = project(
    { ...FILES, "api/phi.yaml": Bun.YAML.stringify({ apis }, null, 2) },
    { ...server.env(), PETS: TOKEN },
  );
  const { events } = await box.phi([
    "run",
    "--json",
    "--config",
    "api/phi.yaml",
    "--tools",
    "none",
    "--allow",
    "shop__add*",
    "go",
  ]);

  expect(offered(server.requests[0])).toEqual([
    "give_up",
    "shop__getPet",
    "shop__deletePet",
    "shop__addPet",
    "zoo__getPet",
  ]);
  expect(server.requests[1].lastResult).toContain('required property "name"');
  expect(api.requests).toMatchObject([{ method: "POST", headers: { authorization: `Basic ${btoa(`me:${TOKEN}`)}` } }]);
  expect(events.filter(({ denied }) => denied === true)).toMatchObject([{ toolName: "shop__deletePet" }]);
});

test("800 operations stay out of the request, and rules and events see the real name", async () => {
  using api = apiServer();
  await using server = modelServer([
    call("find_tools", { query: "cancel my order" }),
    call("call_tool", { name: "cancelOrder", arguments: { id: "9" } }),
    say("Cancelled."),
  ]);
  using box = project({ "api.json": LARGE }, server.env());
  const flags = ["--openapi", "api.json", "--openapi-base-url", api.url, "--allow", "cancelOrder"];
  const { exitCode, events } = await box.phi(["run", "--json", ...flags, "cancel order 9"]);

  expect(exitCode).toBe(0);
  expect(server.requests[0].bytes).toBeLessThan(8000);
  expect(server.requests[0].system).toContain('"Pets"');
  expect(server.requests[2].tools).toEqual(server.requests[0].tools);
  expect(server.requests[1].lastResult).toStartWith('{"name":"cancelOrder"');
  expect(api.requests).toMatchObject([{ method: "DELETE", target: "/orders/9" }]);
  expect(events.filter(({ type }) => type === "tool_execution_end").map(({ toolName }) => toolName)).toEqual([
    "find_tools",
    "cancelOrder",
  ]);
});

test.each([
  [["--openapi", "api/pet.yaml"], "is not an OpenAPI spec"],
  [["--openapi", "none.yaml"], "no such file"],
  [["--openapi", "api/pets.json"], "--openapi-base-url"],
  [["--openapi", "api/pets.json", "--openapi-filter", "read"], "expected id:A,B or tag:A,B"],
  [["--openapi", "api/pets.json", "--openapi-filter", "id:getPets"], "Did you mean getPet?"],
  [["--openapi", "api/pets.json", "--openapi-header", "X-Key: ${UNSET}"], "${UNSET}, which is not set"],
  [["--openapi-filter", "tag:read"], "--openapi FILE|URL"],
])("%j is exit 2, and no model is called", async (flags, cause) => {
  await using server = modelServer([]);
  using box = project(FILES, server.env());
  const { exitCode, stderr } = await box.phi(["run", ...flags, "go"]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(cause) });
});

test("phi tools needs no key, and lists what a run offers", async () => {
  await using server = modelServer([say("hi")]);
  using box = project({ "api.json": LARGE });
  const flags = ["--openapi", "api.json", "--openapi-base-url", "http://127.0.0.1:1"];
  const tools = async (...more) => JSON.parse((await box.phi(["tools", "--json", ...flags, ...more])).stdout);
  const listed = await tools();
  expect(readdirSync(box.home.path(".phi"))).toEqual(["cache"]);
  await box.phi(["run", ...flags, "hi"], { env: server.env() });

  expect(offered(listed)).toEqual(offered(server.requests[0]));
  expect(listed.deferred.count).toBe(801);
  expect((await tools("--all")).tools).toHaveLength(listed.offered.count + 801);
  expect(offered(await tools("cancel"))).toEqual(["cancelOrder"]);
  expect((await box.phi(["tools", ...flags])).stdout).toMatch(/^find_tools +\d+ +yes .*Behind find_tools: 801 tools/ms);
});

test("an operation named bash does not replace the shell", async () => {
  using api = apiServer();
  await using server = modelServer([call("bash", { command: "echo from the shell" }), say("done")]);
  using box = project({ "api.json": JSON.stringify(spec({ "/x": { get: { operationId: "bash" } } })) }, server.env());
  await box.phi(["run", "--openapi", "api.json", "--openapi-base-url", api.url, "go"]);

  expect(offered(server.requests[0]).filter((name) => name.startsWith("bash"))).toHaveLength(2);
  expect(server.requests[1].lastResult).toContain("from the shell");
  expect(api.requests).toEqual([]);
});
