import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { MAX_RESULT_BYTES } from "../../../src/util/text.ts";
import { apiServer, call, jsonBody, spec, toolsOf } from "../../support/openapi.ts";

/** The request that the only operation of `document` makes. */
async function sent(document, args) {
  using api = apiServer();
  const [tool] = await toolsOf(document, { baseUrl: api.url });
  await call(tool, args);
  return api.requests[0];
}

const withParameter = (path, parameter) =>
  spec({ [path]: { get: { parameters: [{ name: "c", schema: {}, ...parameter }] } } });
const withBody = (type, media) => spec({ "/x": { post: { requestBody: { content: { [type]: media } } } } });
const formOf = ({ body, headers }) => new Response(body, { headers }).formData();
const VALUES = ["a b", ["a", "b,c"], { R: 1, G: 2 }];

test.each([
  ["path", "simple", false, ["/a%20b", "/a,b%2Cc", "/R,1,G,2"]],
  ["path", "simple", true, ["/a%20b", "/a,b%2Cc", "/R=1,G=2"]],
  ["path", "label", false, ["/.a%20b", "/.a,b%2Cc", "/.R,1,G,2"]],
  ["path", "label", true, ["/.a%20b", "/.a.b%2Cc", "/.R=1.G=2"]],
  ["path", "matrix", false, ["/;c=a%20b", "/;c=a,b%2Cc", "/;c=R,1,G,2"]],
  ["path", "matrix", true, ["/;c=a%20b", "/;c=a;c=b%2Cc", "/;R=1;G=2"]],
  ["query", undefined, undefined, ["/?c=a%20b", "/?c=a&c=b%2Cc", "/?R=1&G=2"]],
  ["query", "form", false, ["/?c=a%20b", "/?c=a,b%2Cc", "/?c=R,1,G,2"]],
  ["query", "spaceDelimited", false, ["/?c=a%20b", "/?c=a%20b%2Cc", "/?c=R%201%20G%202"]],
  ["query", "pipeDelimited", false, ["/?c=a%20b", "/?c=a%7Cb%2Cc", "/?c=R%7C1%7CG%7C2"]],
  ["query", "deepObject", true, ["/?c=a%20b", "/?c%5B0%5D=a&c%5B1%5D=b%2Cc", "/?c%5BR%5D=1&c%5BG%5D=2"]],
  ["header", "simple", false, ["a b", "a,b,c", "R,1,G,2"]],
  ["header", "simple", true, ["a b", "a,b,c", "R=1,G=2"]],
])("a %s parameter of style %s, explode %p", async (place, style, explode, expected) => {
  const document = withParameter(place === "path" ? "/{c}" : "/", { in: place, style, explode });
  const requests = await Promise.all(VALUES.map((c) => sent(document, { c })));
  expect(requests.map(({ target, headers }) => (place === "header" ? headers.c : target))).toEqual(expected);
});

test("a parameter with JSON content is sent as JSON", async () => {
  const document = withParameter("/", {
    in: "query",
    schema: undefined,
    content: { "application/json": { schema: {} } },
  });
  expect((await sent(document, { c: { a: [1] } })).target).toBe(`/?c=${encodeURIComponent('{"a":[1]}')}`);
});

test("any text arrives whole, in its own place", async () => {
  using api = apiServer();
  const document = spec({ "/pets/{id}/toys": { get: { parameters: [{ name: "q", in: "query", schema: {} }] } } });
  const [tool] = await toolsOf(document, { baseUrl: `${api.url}/v1/` });
  const text = fc.string({ unit: fc.constantFrom(..."a/\\?#%&=+ .{}$é😀\n", "%2e") });
  const arrives = async (rest, q) => {
    const id = `x${rest.replaceAll(".", "x.")}`;
    await call(tool, { id, q });
    const url = new URL(api.requests.at(-1).target, api.url);
    expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "v1", "pets", id, "toys"]);
    expect([...url.searchParams]).toEqual([["q", q]]);
  };
  await fc.assert(fc.asyncProperty(text, text, arrives), { seed: 1 });
});

test.each(["", ".", "..", "a/../b", "..\\b"])("the path value %p is refused", async (c) => {
  await expect(sent(withParameter("/pets/{c}", { in: "path" }), { c })).rejects.toThrow("c is part of the path");
});

test("values that share a name each reach their own place", async () => {
  const string = { type: "string" };
  const parameters = ["id", "body"].map((name) => ({ name, in: "query", schema: string }));
  const put = { parameters, requestBody: jsonBody({ type: "object", properties: { id: string } }) };
  const document = spec({ "/pets/{id}": { parameters: [{ name: "id", in: "path", schema: string }], put } });
  const request = await sent(document, { id: "1", query_id: "2", body: "3", _request_body: { id: "4" } });
  expect(request).toMatchObject({ method: "PUT", target: "/pets/1?id=2&body=3", body: '{"id":"4"}' });
});

test("a body may be a bare array", async () => {
  const request = await sent(withBody("application/vnd.pets+json", { schema: { type: "array" } }), { body: [1, 2] });
  expect(request).toMatchObject({ body: "[1,2]", headers: { "content-type": "application/vnd.pets+json" } });
});

test("a misplaced argument is refused, not dropped", async () => {
  await expect(sent(withBody("application/json", {}), { name: "Rex" })).rejects.toThrow("name");
});

test("a form body follows its encoding", async () => {
  const schema = { properties: { tags: {}, meta: {}, csv: {} } };
  const encoding = { meta: { style: "deepObject" }, csv: { explode: false } };
  const body = { tags: ["a", "b"], meta: { x: { y: 1 } }, csv: [1, 2], other: { k: "&" } };
  const request = await sent(withBody("application/x-www-form-urlencoded", { schema, encoding }), { body });
  expect([...(await formOf(request))]).toEqual([
    ["tags", "a"],
    ["tags", "b"],
    ["meta[x][y]", "1"],
    ["csv", "1,2"],
    ["other", '{"k":"&"}'],
  ]);
});

test("a multipart body has files and fields", async () => {
  const schema = { properties: { files: { type: "array", items: { type: "string", format: "binary" } }, meta: {} } };
  const body = { files: ["one", "two"], meta: { a: 1 } };
  const form = await formOf(await sent(withBody("multipart/form-data", { schema }), { body }));
  expect(await Promise.all(form.getAll("files").map((file) => (file as File).text()))).toEqual(["one", "two"]);
  expect(form.get("meta")).toBe('{"a":1}');
});

test("any other body is sent as text", async () => {
  const request = await sent(withBody("application/xml", { schema: { type: "object" } }), { body: "<a/>" });
  expect(request).toMatchObject({ body: "<a/>", headers: { "content-type": "application/xml" } });
});

test("Swagger 2.0 has its own words for lists, bodies and files", async () => {
  const swagger = (parameters) => ({ swagger: "2.0", paths: { "/x": { post: { parameters } } } });
  const formats = [undefined, "ssv", "tsv", "pipes", "multi"];
  const lists = formats.map((collectionFormat, i) => ({ name: `p${i}`, in: "query", type: "array", collectionFormat }));
  const args = Object.fromEntries(lists.map(({ name }) => [name, [1, 2]]));
  expect(
    await sent(swagger([...lists, { name: "pet", in: "body", schema: {} }]), { ...args, body: { a: 1 } }),
  ).toMatchObject({
    target: "/x?p0=1,2&p1=1%202&p2=1%092&p3=1%7C2&p4=1&p4=2",
    body: '{"a":1}',
  });
  const upload = await sent(swagger([{ name: "photo", in: "formData", type: "file", required: true }]), {
    body: { photo: "hi" },
  });
  expect((await formOf(upload)).get("photo")).toBeInstanceOf(File);
});

async function resultOf(respond, options = {}) {
  using api = apiServer(respond);
  const [tool] = await toolsOf(spec({ "/x": { get: {} } }), { baseUrl: api.url, ...options });
  const { text, isError } = await call(tool);
  return { text: text.replace(api.url, ""), isError, bytes: Buffer.byteLength(text) };
}

test("the result gives the request, the status and the body", async () => {
  expect(await resultOf(() => new Response("hi"))).toMatchObject({ text: "GET /x → 200\n\nhi", isError: false });
  expect(await resultOf(() => new Response("no", { status: 404 }))).toMatchObject({
    text: "GET /x → 404\n\nno",
    isError: true,
  });
  expect(
    (await resultOf(() => new Response(new Uint8Array(9), { headers: { "content-type": "application/zip" } }))).text,
  ).toEndWith("[binary data of type application/zip]");
});

test("a long body is cut between characters, and an endless one is let go", async () => {
  expect((await resultOf(() => new Response("ééé"), { maxResponseBytes: 5 })).text).toEndWith("\n\néé... [truncated]");
  expect((await resultOf(() => new Response("ééé"), { maxResponseBytes: 6 })).text).toEndWith("\n\nééé");
  const endless = new ReadableStream({
    pull: async (stream) => Bun.sleep(1).then(() => stream.enqueue("x".repeat(9999))),
  });
  expect((await resultOf(() => new Response(endless))).bytes).toBe(MAX_RESULT_BYTES);
});

test("a network failure is an error result, and an abort ends the call", async () => {
  const stop = new AbortController();
  const api = apiServer(() => new Promise(() => stop.abort(new Error("stopped"))));
  const [tool] = await toolsOf(spec({ "/x": { get: {} } }), { baseUrl: api.url });
  await expect(call(tool, {}, stop.signal)).rejects.toThrow("stopped");
  api[Symbol.dispose]();
  expect(await call(tool)).toEqual({ text: expect.stringContaining("/x failed: "), isError: true });
});
