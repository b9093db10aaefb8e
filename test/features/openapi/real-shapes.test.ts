import { expect, test } from "bun:test";
import { call as scriptedCall, modelServer, say } from "../../support/model-server/index.ts";
import { apiServer, call, jsonBody, spec, toolsOf } from "../../support/openapi.ts";
import { project } from "../../support/phi.ts";

test.each(["2512292042121000001", '"2512292042121000001"'])(
  "the id %s reaches the API with all its digits",
  async (id) => {
    const schema = { type: "integer", format: "int64" };
    const parameters = [
      { name: "id", in: "path", schema },
      { name: "after", in: "query", schema },
    ];
    const requestBody = jsonBody({ type: "object", properties: { ids: { type: "array", items: schema } } });
    const document = spec({ "/orders/{id}": { post: { operationId: "link", parameters, requestBody } } });
    using api = apiServer();
    await using server = modelServer([
      scriptedCall("link", `{"id":${id},"after":${id},"body":{"ids":[${id}]}}`),
      say("Done"),
    ]);
    using box = project({ "api.json": JSON.stringify(document) }, server.env());
    await box.phi(["run", "--openapi", "api.json", "--openapi-base-url", api.url, "--allow", "link", "go"]);
    expect(api.requests).toMatchObject([
      { target: "/orders/2512292042121000001?after=2512292042121000001", body: '{"ids":[2512292042121000001]}' },
    ]);
  },
);

test.each([
  [{ body: { spec: { replicas: 2 } } }, "strategic-merge-patch+json"],
  [{ body: [{ op: "remove", path: "/a" }] }, "json-patch+json"],
  [{ body: { a: null }, content_type: "application/merge-patch+json" }, "merge-patch+json"],
])("a PATCH with several content types sends %j as %s", async (args, type) => {
  const kinds = ["apply-patch+yaml", "json-patch+json", "merge-patch+json", "strategic-merge-patch+json"];
  const content = Object.fromEntries(kinds.map((kind) => [`application/${kind}`, { schema: { type: "object" } }]));
  using api = apiServer();
  const [tool] = await toolsOf(spec({ "/d": { patch: { requestBody: { content } } } }), { baseUrl: api.url });
  await call(tool, args);
  expect(api.requests).toMatchObject([
    { headers: { "content-type": `application/${type}` }, body: JSON.stringify(args.body) },
  ]);
});

test.each(["header", "query", "formData"])(
  "a token that is required in %s is not asked for beside a bearer header",
  async (place) => {
    const parameters = [
      {
        name: "token",
        in: place,
        type: "string",
        required: true,
        description: "Authentication token. Requires scope: `x`",
      },
      { name: "access_token", in: "query", type: "string", description: "The token to revoke" },
    ];
    const document = {
      swagger: "2.0",
      info: { title: "Chat", version: "1" },
      paths: { "/post": { post: { parameters } } },
    };
    using api = apiServer();
    const [tool] = await toolsOf(document, { baseUrl: api.url, auth: { type: "bearer", token: "dummy-token-0123" } });
    expect(JSON.stringify(tool.parameters).match(/"\w*token"/g)).toEqual(['"access_token"']);
    await call(tool, place === "formData" ? { body: {} } : {});
    expect(api.requests).toMatchObject([{ headers: { authorization: "Bearer dummy-token-0123" } }]);
    expect(JSON.stringify((await toolsOf(document))[0].parameters)).toContain('"token"');
  },
);

test("the model sees the headers that it needs to go on, and no others", async () => {
  const headers = {
    link: '</pets?page=2>; rel="next"',
    "x-next-cursor": "c2",
    etag: '"v1"',
    "set-cookie": "next=1",
    server: "a",
  };
  using api = apiServer(() => new Response("[]", { headers }));
  const [tool] = await toolsOf(spec({ "/pets": { get: {} } }), { baseUrl: api.url });
  const [, ...lines] = (await call(tool)).text.split("\n");
  expect(lines.sort()).toEqual(["", "[]", 'etag: "v1"', `link: ${headers.link}`, "x-next-cursor: c2"]);
});
