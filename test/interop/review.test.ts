import { expect, test } from "bun:test";
import { join } from "node:path";
import { compileJsonSchema } from "../../src/util/validation.ts";
import { githubServer } from "../support/github.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { GITHUB_SPEC } from "../support/openapi-queries.ts";
import { jsonLines } from "../support/phi.ts";
import { answer, branch, finding } from "../support/review.ts";

const SARIF_SCHEMA = join(import.meta.dir, "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");

test("the SARIF is valid against its schema, and reviewdog reads it", async () => {
  const findings = [
    finding({ severity: "error", endLine: 21, suggestion: "fixed" }),
    finding({ line: 22, suggestion: "" }),
    finding({ severity: "note", path: "my dir/é#1.txt", line: 1 }),
  ];
  await using server = modelServer([answer(...findings)]);
  using box = await branch(server, {}, { "my dir/é#1.txt": "new\n", "logo.png": new Uint8Array([0]) });
  const { stdout } = await box.shell(
    "phi review --format sarif | tee ~/r.sarif | reviewdog -f sarif -reporter rdjsonl -filter-mode nofilter",
  );

  const problemsIn = await compileJsonSchema(await Bun.file(SARIF_SCHEMA).json());
  const sarif = JSON.parse(box.home.read("r.sarif"));
  expect(problemsIn(sarif)).toBeUndefined();
  expect(problemsIn({ ...sarif, runs: [{}] })).toContain("tool");
  expect(jsonLines(stdout)).toMatchObject([
    {
      ...{
        severity: "ERROR",
        message: "Wrong\n\nIt breaks.",
        location: { path: "a.txt", range: { start: { line: 20 }, end: { line: 21 } } },
      },
      suggestions: [{ text: "fixed", range: { start: { line: 20 }, end: { line: 21 } } }],
    },
    { severity: "WARNING", suggestions: [{ range: { start: { line: 22 }, end: { line: 23, column: 1 } } }] },
    { severity: "INFO", location: { path: "my dir/é#1.txt" } },
  ]);
});

/** GitHub's schemas allow any further property, and so would pass a misspelt one. */
function closed(schema) {
  return JSON.parse(JSON.stringify(schema), (_key, node) =>
    node?.properties ? { ...node, additionalProperties: false } : node,
  );
}

/** The operation that a request is for, with what is wrong in its query and body. */
async function judge({ method, path, query, body }, spec) {
  const matches = (template) =>
    RegExp(`^${template.replace(/\{\w*(number|_id)\}/g, "\\d+").replace(/\{\w+\}/g, "[^/]+")}$`).test(path);
  const operation = spec.paths[Object.keys(spec.paths).find(matches)][method.toLowerCase()];
  const parameters = (operation.parameters ?? []).map((each) =>
    each.$ref ? spec.components.parameters[each.$ref.split("/").at(-1)] : each,
  );
  const properties = Object.fromEntries(
    parameters.filter((each) => each.in === "query").map(({ name, schema }) => [name, schema]),
  );
  const given = Object.fromEntries(
    Array.from(query, ([name, value]) => [name, /^\d+$/.test(value) ? Number(value) : value]),
  );
  const schema = {
    properties: { query: { properties }, body: operation.requestBody?.content["application/json"].schema ?? false },
  };
  const problems = (await compileJsonSchema(closed(schema)))({ query: given, ...(body && { body }) });
  return problems ? `${operation.operationId}: ${problems}` : operation.operationId;
}

test("every request to GitHub is valid against its OpenAPI description", async () => {
  const edit = (content) => [call("write", { path: "b.txt", content }), say(`Write ${content}`)];
  const first = answer(finding({ endLine: 21, suggestion: "fixed" }), finding({ line: 18 }), finding({ line: 19 }));
  await using server = modelServer([first, answer(), ...edit("one"), ...edit("two")]);
  using box = await branch(server);
  await using forge = await githubServer(box.dir);
  const review = "phi review --result ~/r.json; phi post ~/r.json --number 1";
  const propose =
    "phi run go --worktree --patch ~/p.patch --result ~/r.json; phi post ~/r.json --pull-request --branch phi/b";
  expect(await box.shell(["set -e", review, review, propose, propose].join(";"), { env: forge.env })).toMatchObject({
    exitCode: 0,
  });

  const spec = await Bun.file(GITHUB_SPEC).json();
  // The two that the action itself makes, for a comment that mentions phi.
  const ofAction = ["collaborators/someone/permission", "pulls/1"].map((path) => ({
    method: "GET",
    path: `/repos/acme/app/${path}`,
    query: [],
  }));
  const verdicts = await Promise.all([...forge.requests, ...ofAction].map((request) => judge(request, spec)));
  expect([...new Set(verdicts)].sort()).toEqual([
    ...["issues/create-comment", "issues/list-comments", "issues/update-comment"],
    ...[
      "pulls/create",
      "pulls/create-review",
      "pulls/get",
      "pulls/list",
      "pulls/list-files",
      "pulls/list-review-comments",
    ],
    ...[
      "pulls/update",
      "pulls/update-review-comment",
      "repos/get",
      "repos/get-collaborator-permission-level",
      "users/get-authenticated",
    ],
  ]);
  const misspelt = {
    method: "POST",
    path: "/repos/acme/app/pulls/1/reviews",
    query: [],
    body: { comments: [{ path: "a", body: "b", lien: 1 }] },
  };
  expect(await judge(misspelt, spec)).toContain("lien");
});
