import { expect, test } from "bun:test";
import { join } from "node:path";
import { compileJsonSchema } from "../../src/util/validation.ts";
import { act, expectSuccess, recipe, releaseServer } from "../support/act.ts";
import { githubServer, TOKEN } from "../support/github.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { GITHUB_SPEC } from "../support/openapi-queries.ts";
import { jsonLines } from "../support/phi.ts";
import { answer, branch, finding } from "../support/review.ts";

const SARIF_SCHEMA = join(import.meta.dir, "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
const MAINTAINER = { login: "maintainer" };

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
  await using server = modelServer([
    first,
    answer(),
    ...edit("one"),
    ...edit("two"),
    answer(finding({ line: 22 })),
    say("Hello."),
  ]);
  using box = await branch(server);
  await using forge = await githubServer(box.dir);
  const review = "phi review --result ~/r.json; phi post ~/r.json --number 1";
  const propose =
    "phi run go --worktree --patch ~/p.patch --result ~/r.json; phi post ~/r.json --pull-request --branch phi/b";
  expect(await box.shell(["set -e", review, review, propose, propose].join(";"), { env: forge.env })).toMatchObject({
    exitCode: 0,
  });

  // The action makes requests of its own. Here a comment asks it for a review of GitHub's merge commit.
  const merge = "git switch -qd main && git merge -q --no-ff topic -m merge";
  await box.shell(`${merge} && git push -q ${forge.gitDir} HEAD:refs/pull/1/merge && git switch -q main`);
  await using release = releaseServer();
  const mentioned = (task, ref) =>
    act(
      box,
      recipe("github-mention.yml")
        .replace("task: answer", `task: ${task}`)
        .replace("with: { persist", `with: { ref: "${ref}", fetch-depth: 2, persist`),
      {
        event: "issue_comment",
        payload: {
          issue: { number: 1, pull_request: {}, comments: 1 },
          comment: { id: 7, body: "@phi", user: MAINTAINER },
          sender: MAINTAINER,
        },
        token: TOKEN,
        env: {
          ...server.env(),
          GITHUB_API_URL: forge.url,
          GITHUB_REPOSITORY: "acme/app",
          GITHUB_SERVER_URL: release.url,
          REMOTE: `file://${forge.gitDir}`,
        },
      },
    );
  expect(await mentioned("review", "main")).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("The checkout is not the pull request"),
  });
  const job = await mentioned("review", "refs/pull/1/merge");
  expectSuccess(job);
  expect(job.stdout).not.toContain("Fetching the history");
  expect(forge.inline.at(-1)).toMatchObject({ line: 22 });
  expectSuccess(await mentioned("answer", "main"));

  const spec = await Bun.file(GITHUB_SPEC).json();
  const verdicts = await Promise.all(forge.requests.map((request) => judge(request, spec)));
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
}, 120_000);
