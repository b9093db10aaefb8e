import { expect, test } from "bun:test";
import { readdirSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { openApiTools } from "../../../src/features/openapi/library.ts";
import { UsageError } from "../../../src/util/errors.ts";
import { apiServer, call, jsonBody, spec, toolsOf } from "../../support/openapi.ts";
import { scratch } from "../../support/scratch.ts";

const PETS = spec({
  "/pets": {
    get: { operationId: "pets/list", tags: ["pets"], summary: "List pets", description: "See [the guide](/guide)." },
  },
  "/pets/{id}": { delete: { tags: ["pets", "admin"] } },
  "/users": { post: { operationId: "addUser" } },
});
const names = (tools) => tools.map(({ name }) => name);
const load = (file, options = {}) => toolsOf({}, { spec: file, ...options });
const referring = (...refs) =>
  JSON.stringify(
    spec(Object.fromEntries(refs.map(($ref, i) => [`/${i}`, { post: { requestBody: jsonBody({ $ref }) } }]))),
  );

async function loadNoting(file, options = {}) {
  const skipped = [];
  const tools = await load(file, { onSkip: (line) => skipped.push(line), ...options });
  return { bodies: tools.map(({ parameters }) => (parameters as { properties: { body } }).properties.body), skipped };
}

test("each operation is a tool that says what it may do", async () => {
  const tools = await toolsOf(PETS, { namePrefix: "shop" });
  expect(tools.map((tool) => [tool.name, tool.description, tool.readOnly, tool.access({})])).toEqual([
    ["shop__pets_list", "List pets\nGET /pets\nSee the guide.", true, { kind: "external", destructive: false }],
    ["shop__delete_pets_id", "DELETE /pets/{id}", false, { kind: "external", destructive: true }],
    ["shop__addUser", "POST /users", false, { kind: "external", destructive: false }],
  ]);
});

test.each([
  [{ operations: ["pets/list", "delete_pets_id"] }, ["pets_list", "delete_pets_id"]],
  [{ tags: ["admin"], operations: ["addUser"] }, ["delete_pets_id", "addUser"]],
  [{ pathPrefixes: ["/pets"] }, ["pets_list", "delete_pets_id"]],
])("the filter %j", async (filter, expected) => {
  expect(names(await toolsOf(PETS, { filter }))).toEqual(expected);
});

test("a filter that matches nothing names the nearest", async () => {
  await expect(toolsOf(PETS, { filter: { tags: ["Pets"] } })).rejects.toThrow(
    "No operation has the tag Pets. Did you mean pets?",
  );
});

test("the first server is used, with its variables, relative to the spec's URL", async () => {
  const documents = {
    "/docs/3": { ...PETS, servers: [{ url: "../{v}", variables: { v: { default: "v3" } } }, { url: "/other" }] },
    "/docs/2": { swagger: "2.0", basePath: "/v2", paths: PETS.paths },
  };
  using api = apiServer(({ target }) => Response.json(documents[target] ?? {}));
  for (const path of Object.keys(documents)) await call((await load(api.url + path, { baseUrl: undefined }))[0]);
  expect(api.requests.map(({ target }) => target)).toEqual(["/docs/3", "/v3/pets", "/docs/2", "/v2/pets"]);
  await expect(toolsOf(PETS, { baseUrl: undefined })).rejects.toThrow("give a base URL");
});

test.each([
  ["YAML with a BOM and CRLF", `\uFEFF${Bun.YAML.stringify(PETS, null, 2).replaceAll("\n", "\r\n")}`],
  ["JSON with a BOM and blank lines", `\uFEFF\n\n${JSON.stringify(PETS)}\n\n`],
  ["YAML between document marks", `---\n${Bun.YAML.stringify(PETS, null, 2)}\n---\n`],
  ["JSON with brackets in its texts", JSON.stringify({ ...PETS, "x-a": "\\", "x-b": `"${"[".repeat(300)}` })],
  ["numbers for versions", JSON.stringify({ ...PETS, openapi: 3.1, info: { version: 1 } })],
])("%s loads", async (_, content) => {
  using dir = scratch({ "API.TXT": content });
  expect(names(await load(dir.path("API.TXT")))).toEqual(names(await toolsOf(PETS)));
});

test.each([
  ["", "is not an OpenAPI spec"],
  ["<!doctype html><title>Docs</title>", "is not an OpenAPI spec"],
  ['{"name": "a package"}', "is not an OpenAPI spec"],
  ["openapi: 4.0.0", "is version 4.0.0"],
  ["openapi: 3.0.0\npaths:\n  - a\n b: [", "line 4"],
  [Buffer.from("openapi: 3.0.0", "utf16le"), "save it as UTF-8"],
  [`{"openapi": "3.0.0", "x": ${"[".repeat(20_000)}${"]".repeat(20_000)}}`, "nested more than 200 deep"],
])("bad file %# is refused in one line", async (content, cause) => {
  using dir = scratch({ spec: content });
  const error = await load(dir.path("spec")).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain("\n");
});

test("a spec that is missing, too large or too slow is refused", async () => {
  using dir = scratch({ huge: "" });
  truncateSync(dir.path("huge"), 65 * 1024 * 1024);
  using api = apiServer(({ target }) =>
    target === "/slow" ? new Promise(() => {}) : new Response("", { status: 404 }),
  );
  await expect(load(dir.path("none"))).rejects.toThrow("no such file");
  await expect(load(dir.path("huge"))).rejects.toThrow("larger than 64 MiB");
  await expect(load(`${api.url}/none?token=abc`)).rejects.toThrow(
    `Cannot download ${api.url}/none: the server answered 404.`,
  );
  await expect(load(`${api.url}/slow`, { timeoutMs: 20 })).rejects.toThrow("timed out");
});

test("what multiplies without bound is refused", async () => {
  const levels = Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
  await expect(load({ text: `openapi: 3.0.0\nx-0: &a0 [a]\n${levels}` })).rejects.toThrow("alias");

  const many = (entry) => Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`/${n}`, entry]));
  const wide = { required: Array(5000).fill(0) };
  const paths = many({ post: { requestBody: jsonBody({ $ref: "#/x-wide" }) } });
  await expect(toolsOf(spec(paths, { "x-wide": wide }))).rejects.toThrow("references that multiply");
});

test("a flaw costs one operation, by name", async () => {
  const flawed = {
    dangling: { parameters: [{ $ref: "#/nowhere" }] },
    circular: { parameters: [{ $ref: "#/x-loop" }] },
    indirect: { parameters: [{ $ref: "#/x-away" }] },
    malformed: { parameters: [{ $ref: "http://[%" }] },
    nameless: { parameters: [{ in: "query" }] },
    styled: { parameters: [{ in: "query", name: "a", style: "fancy" }] },
  };
  const paths = Object.fromEntries(
    Object.entries(flawed).map(([id, rest]) => [`/${id}`, { get: { operationId: id, ...rest } }]),
  );
  const skipped = [];
  const document = spec(
    { "/gone": { $ref: "#/nowhere" }, "/null": null, ...paths, ...PETS.paths },
    { "x-loop": { $ref: "#/x-loop" }, "x-away": { $ref: "away.yaml" } },
  );
  expect(await toolsOf(document, { onSkip: (line) => skipped.push(line) })).toHaveLength(3);
  expect(skipped.map((line) => line.match(/operation (\S+):/)[1])).toEqual([...Object.keys(flawed), "/gone"]);
});

test("a spec may span files that refer to each other", async () => {
  using dir = scratch({
    "my api (é)/spec.yaml": "openapi: 3.1.0\npaths: {/pets: {$ref: paths/pets.yaml}}\nx-name: {type: string}",
    "my api (é)/paths/pets.yaml":
      "post: {requestBody: {content: {application/json: {schema: {$ref: '../all types.yaml#/Pet'}}}}}",
    "my api (é)/all types.yaml": "Pet: {properties: {name: {$ref: 'spec.yaml#/x-name'}, mother: {$ref: '#/Pet'}}}",
  });
  expect(await loadNoting(dir.path("my api (é)/spec.yaml"))).toEqual({
    bodies: [{ properties: { name: { type: "string" }, mother: {} } }],
    skipped: [],
  });
});

test("a file's references stay in its folder unless more is allowed", async () => {
  using host = apiServer(() => new Response("type: integer"));
  using dir = scratch({ "api/in.yaml": "type: string", "api-other/out.yaml": "type: number" });
  symlinkSync(dir.path("api-other/out.yaml"), dir.path("api/link.yaml"));
  const outside = [
    "../api-other/out.yaml",
    "link.yaml",
    `file://${dir.path("api-other/out.yaml")}`,
    `${host.url}/a.yaml`,
  ];
  const file = dir.write("api/spec.json", referring("in.yaml", ...outside));
  expect(await loadNoting(file)).toEqual({
    bodies: [{ type: "string" }],
    skipped: outside.map(() => expect.stringContaining("outside the spec's folder")),
  });
  expect(host.requests).toEqual([]);
  expect((await loadNoting(file, { allowRefs: [dir.path("api-other"), host.url] })).bodies).toHaveLength(5);
});

test("a download's references stay on its origin", async () => {
  using dir = scratch({ "local.yaml": "type: number" });
  using other = apiServer();
  const files = {
    "/spec": new Response(referring("in.yaml", other.url, "away.yaml")),
    "/local": new Response(referring(`file://${dir.path("local.yaml")}`)),
    "/in.yaml": new Response("type: string"),
    "/away.yaml": Response.redirect(other.url),
  };
  using host = apiServer(({ target }) => files[target]);
  expect((await loadNoting(`${host.url}/spec`)).bodies).toEqual([{ type: "string" }]);
  expect(other.requests).toEqual([]);
  await expect(load(`${host.url}/local`)).rejects.toThrow("local file");
});

test("the cache is used until any file of the spec changes", async () => {
  using dir = scratch({ "a/spec.json": referring("pet.yaml"), "a/pet.yaml": "type: string" });
  const body = async (folder = "a") =>
    (await loadNoting(dir.path(folder, "spec.json"), { cacheDir: dir.path("cache") })).bodies[0];
  const entry = () => statSync(dir.path("cache", readdirSync(dir.path("cache"))[0]));
  expect(await Promise.all([body(), body(), body()])).toEqual(Array(3).fill({ type: "string" }));
  const { ino } = entry();
  expect(await body()).toEqual({ type: "string" });
  expect([entry().ino, statSync(dir.path("cache")).mode & 0o777]).toEqual([ino, 0o700]);

  dir.write("a/pet.yaml", "type: number");
  expect(await body()).toEqual({ type: "number" });
  dir.write("b/spec.json", referring("pet.yaml"));
  dir.write("b/pet.yaml", "type: boolean");
  expect(await body("b")).toEqual({ type: "boolean" });
  dir.write("b/spec.json", referring("#/info"));
  expect(await body("b")).toEqual({ description: "Pets" });
});

test("the cache grants no reference that this run may not follow", async () => {
  using dir = scratch({ "api/spec.json": referring("../out.yaml"), "out.yaml": "type: string" });
  const cacheDir = dir.path("cache");
  await load(dir.path("api/spec.json"), { cacheDir, allowRefs: [dir.dir] });
  await expect(load(dir.path("api/spec.json"), { cacheDir })).rejects.toThrow("outside the spec's folder");
});

test("a cache that is damaged or cannot be written changes nothing, and it does not grow without end", async () => {
  using dir = scratch({ file: "" });
  const cacheDir = dir.path("cache");
  const expected = JSON.stringify(await toolsOf(PETS, { cacheDir }));
  const [entry] = readdirSync(cacheDir);
  truncateSync(dir.path("cache", entry), statSync(dir.path("cache", entry)).size - 20);
  expect(JSON.stringify(await toolsOf(PETS, { cacheDir }))).toBe(expected);
  expect(JSON.stringify(await toolsOf(PETS, { cacheDir: dir.path("file/cache") }))).toBe(expected);
  for (let n = 0; n < 40; n++) await openApiTools({ spec: { text: `openapi: 3.0.${n}` }, cacheDir });
  expect(readdirSync(cacheDir)).toHaveLength(32);
});
