import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { act, expectSuccess, recipe, releaseServer, ROOT } from "../support/act.ts";
import { giteaServer } from "../support/gitea.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { answer, branch, finding } from "../support/review.ts";
import { until } from "../support/wait.ts";

const WORKFLOWS = readdirSync(join(ROOT, "docs/recipes")).filter((file) => file.startsWith("github-"));
const FIX = [call("edit", { path: "sum.sh", old_text: "-", new_text: "+" }), say("Add in sum.sh\n\nIt subtracted.")];
const OFFLINE_NPM = { npm_config_offline: "true", npm_config_update_notifier: "false", npm_config_audit: "false" };

function brokenProject() {
  const manifest = { name: "sum", version: "1.0.0", scripts: { test: "sh test/sum.sh" } };
  const box = project({
    "package.json": JSON.stringify(manifest),
    "package-lock.json": JSON.stringify({ lockfileVersion: 3, packages: { "": manifest } }),
    "sum.sh": "echo $(($1 - $2))\n",
    "test/sum.sh": '[ "$(sh sum.sh 2 3)" = 5 ]\n',
  });
  box.commit();
  return box;
}

test("the workflows pass actionlint, and the action's scripts shellcheck", async () => {
  const workflows = await $`actionlint ${WORKFLOWS} 2>&1`.cwd(join(ROOT, "docs/recipes")).nothrow().text();
  const scripts = await $`shellcheck -x -e SC1091,SC2153 * 2>&1`.cwd(join(ROOT, "scripts/action")).nothrow().text();
  expect(workflows + scripts).toBe("");
});

test("no checkout keeps a token, and no script holds an expression", () => {
  const jobs = WORKFLOWS.flatMap((file) => Object.values(Bun.YAML.parse(recipe(file)).jobs));
  const { runs } = Bun.YAML.parse(readFileSync(join(ROOT, "action.yml"), "utf8"));
  for (const step of [...jobs, runs].flatMap(({ steps }) => steps)) {
    expect(step.run ?? "").not.toContain("${{");
    if (step.uses?.startsWith("actions/checkout")) expect(step.with["persist-credentials"]).toBe(false);
  }
});

test.each([
  ["a fork", "other/app", "someone"],
  ["Dependabot", "acme/app", "dependabot[bot]"],
])("the review skips a pull request from %s, which has no secrets", async (_, full_name, login) => {
  using box = brokenProject();
  const payload = { pull_request: { head: { repo: { full_name } } }, sender: { login } };
  const env = { GITHUB_REPOSITORY: "acme/app" };
  const ran = await act(box, recipe("github-review.yml"), { event: "pull_request", payload, env, token: "dummy" });
  expect(ran).toMatchObject({ exitCode: 0, stdout: expect.not.stringContaining("Set up job") });
});

describe("the action, run by act against Gitea", () => {
  let gitea;
  let release;
  let repositories = 0;
  beforeAll(async () => {
    [gitea, release] = [await giteaServer(), releaseServer()];
  });
  afterAll(() => Promise.all([gitea, release].map((server) => server[Symbol.asyncDispose]())));

  /** Pushes the project to a new repository. */
  async function hosted(box, model) {
    const { full_name: repo, clone_url: remote } = await gitea.api("POST /user/repos", {
      name: `app-${++repositories}`,
    });
    const push = (ref) =>
      box.shell(`git push -q ${remote.replace("//", `//acme:${gitea.token}@`)} ${ref}`).then(expectSuccess);
    await push("main");
    // Until Gitea has taken in the push, which it does in the background, it has no list of pull requests.
    await until(() => gitea.api(`GET /repos/${repo}/pulls`).catch(() => false));
    await box.shell(`git remote add origin ${remote}`);
    const { ANTHROPIC_API_KEY: _key, ...modelEnv } = model.env();
    const env = {
      ...{
        GITHUB_SERVER_URL: release.url,
        GITHUB_API_URL: `${gitea.url}/api/v1`,
        GITHUB_REPOSITORY: repo,
        REMOTE: remote,
      },
      ...modelEnv,
      ...OFFLINE_NPM,
    };
    const api = (route, body) => gitea.api(route.replace(" ", ` /repos/${repo}`), body);
    return {
      ...{ repo, push, api },
      run: (workflow, event, payload, more = {}) =>
        act(box, workflow, { event, payload, token: gitea.token, ...more, env: { ...env, ...more.env } }),
      /** Gitea works out a pull request's commits in the background. */
      openPull: async () => {
        await push("topic");
        await until(() => api("POST /pulls", { title: "Topic", head: "topic", base: "main" }).catch(() => false));
      },
    };
  }

  test("a review lands on the right lines, and a second push updates it", async () => {
    const second = answer(finding({ line: 21, title: "Still wrong" }), finding({ line: 1, title: "New" }));
    await using model = modelServer([
      answer(finding({ suggestion: "fixed" }), finding({ line: 22, title: "Odd" })),
      second,
      second,
    ]);
    using box = await branch(model);
    const { repo, push, api, run, openPull } = await hosted(box, model);
    await openPull();
    async function review() {
      const sha = (await box.shell("git rev-parse HEAD")).stdout.trim();
      await until(async () => (await api("GET /pulls/1/commits?limit=1"))[0]?.sha === sha);
      const pull = { number: 1, base: { ref: "main" }, head: { ref: "topic", sha, repo: { full_name: repo } } };
      expectSuccess(
        await run(
          recipe("github-review.yml"),
          "pull_request",
          { pull_request: pull },
          { env: { GITHUB_REF: "refs/pull/1/head" } },
        ),
      );
      const reviews = (await Promise.all([1, 2, 3].map((page) => api(`GET /pulls/1/reviews?page=${page}`)))).flat();
      const comments = await Promise.all(reviews.map(({ id }) => api(`GET /pulls/1/reviews/${id}/comments`)));
      const inOrder = comments.flat().sort((a, b) => a.id - b.id);
      return inOrder.map(({ path, diff_hunk: hunk, body }) => [
        path,
        hunk.trimEnd().split("\n").at(-1),
        body.split("\n")[2],
      ]);
    }

    expect(await review()).toEqual([
      ["a.txt", "+changed", "**Warning:** Wrong"],
      ["a.txt", " line 22", "**Warning:** Odd"],
    ]);
    expect(release.paths).toContain("/OWNER/phi/releases/download/v1.0.0/SHA256SUMS");

    box.write("a.txt", `top\n${box.read("a.txt")}`);
    await box.shell("git commit -qam more");
    await push("topic");
    const updated = [
      ["a.txt", "+changed", "**Warning:** Still wrong"],
      ["a.txt", " line 22", "**No longer reported by the latest review.**"],
      ["a.txt", "+top", "**Warning:** New"],
    ];
    expect(await review()).toEqual(updated);
    expect(await review()).toEqual(updated);
    expect(await api("GET /issues/1/comments")).toMatchObject([{ body: expect.stringContaining("Still wrong") }]);
  }, 120_000);

  test("a fix becomes one pull request that passes its tests, with a phi that was built once", async () => {
    await using model = modelServer(FIX);
    using box = brokenProject();
    const { api, run } = await hosted(box, model);
    const job = await run(recipe("github-fix.yml"), "workflow_dispatch", {}, { ref: "main" });
    expectSuccess(job);
    expect(job.stdout.match(/Building phi/g)).toHaveLength(1);
    expect(readdirSync(box.home.path("store/phi-fix")).sort()).toEqual(["changes.patch", "report.html", "result.json"]);
    expect(box.home.read("store/env-run")).not.toContain(gitea.token);
    expect(box.home.read("store/env-post")).toContain(gitea.token);

    const env = { GITEA_TOKEN: gitea.token, GITHUB_API_URL: `${gitea.url}/api/v1` };
    const again = () => box.shell("phi post ~/store/phi-fix/result.json --pull-request --branch phi/fix/main", { env });
    expectSuccess(await again());
    const [pull] = await api("GET /pulls");
    expect(pull).toMatchObject({
      number: 1,
      title: "Add in sum.sh",
      body: expect.stringMatching(/It subtracted[^]*`npm test`.* passes\.\n\n<sub>.*Cost: \$/),
    });
    expectSuccess(
      await box.shell(`git fetch -q origin ${pull.head.ref} && git checkout -q FETCH_HEAD && sh test/sum.sh`),
    );

    await api("PATCH /pulls/1", { state: "closed" });
    expect(await again()).toMatchObject({ exitCode: 0, stdout: `${pull.html_url}\n` });
  }, 120_000);

  test("a project whose tests pass costs nothing, and gets no pull request", async () => {
    await using model = modelServer([]);
    using box = brokenProject();
    await box.shell("sed -i s/-/+/ sum.sh && git commit -qam fix");
    const { run } = await hosted(box, model);
    const job = await run(recipe("github-fix.yml"), "workflow_dispatch", {});
    expectSuccess(job);
    expect(job.stdout).toContain("There is nothing to propose: no file changed.");
  });

  test("a comment is answered if it mentions phi and its author may write", async () => {
    await using model = modelServer([say("Line 20 is fine.")]);
    using box = await branch(model);
    const { api, run, openPull } = await hosted(box, model);
    await openPull();
    await api("POST /issues/1/comments", { body: "It looks odd." });
    const comment = async (login, body, sender = login) => {
      const issue = { number: 1, title: "$(touch ~/ran)", pull_request: {}, comments: 2 };
      const payload = { issue, comment: { id: 7, body, user: { login } }, sender: { login: sender } };
      const job = await run(recipe("github-mention.yml"), "issue_comment", payload, {
        env: { GITHUB_REF: "refs/heads/main" },
      });
      expectSuccess(job);
      return job.stdout;
    };
    expect(await comment("stranger", "@phi, why?")).toContain("stranger has no write access");
    expect(await comment("acme", "@phi, why?", "stranger")).toContain("stranger has no write access");
    expect(await comment("acme", "@philip, why?")).toContain("does not mention @phi");
    await comment("acme", "Why, @Phi?");
    expect(model.requests[0].messages[0].text).toMatch(/It looks odd[^]*Why, @Phi\?[^]*\+changed/);
    expect(await api("GET /issues/1/comments")).toMatchObject([
      { body: "It looks odd." },
      { body: expect.stringContaining("> Line 20 is fine.") },
    ]);
    expect(existsSync(box.home.path("ran"))).toBe(false);
  }, 120_000);

  test("triage hands its label to the next step, with no checkout", async () => {
    await using model = modelServer([
      call("respond_json", { label: "bug", priority: "low", summary: "<b>", missing: [] }),
    ]);
    using box = brokenProject();
    const { run } = await hosted(box, model);
    const workflow = recipe("github-triage.yml").replace("run: gh ", "run: echo gh ");
    const job = await run(workflow, "issues", { issue: { number: 3, title: "It crashes", body: "`date`" } });
    expectSuccess(job);
    expect(job.stdout).toMatch(/gh issue edit 3 --repo \S+ --add-label bug/);
    expect(job.stdout).toMatch(/phi: completed[^]*&lt;b&gt;/);
    expect(model.requests[0].messages[0].text).toContain("`date`");
  });

  test("the fix for an issue gets a branch of its own, in a job that installed phi for its other steps", async () => {
    await using model = modelServer([call("give_up", { reason: "Lost." }), ...FIX]);
    using box = brokenProject();
    const { api, run } = await hosted(box, model);
    const inputs = { task: "fix", verify: "sh test/sum.sh", tries: 2, post: "pull-request", artifact: "none" };
    const steps = [
      { uses: "OWNER/phi@main", with: { "install-only": true } },
      { run: "phi tasks" },
      { uses: "actions/checkout@v5" },
      { uses: "OWNER/phi@main", with: inputs, env: { ANTHROPIC_API_KEY: "dummy-model-key" } },
    ];
    const workflow = JSON.stringify({ on: "issues", jobs: { solve: { "runs-on": "ubuntu-24.04", steps } } });
    const payload = { issue: { number: 12, title: "Sums are wrong" } };
    expectSuccess(await run(workflow, "issues", payload, { env: { GITHUB_REF: "refs/heads/main" } }));
    expect(model.requests[0].messages[0].text).toContain("Sums are wrong");
    expect(await api("GET /pulls")).toMatchObject([{ head: { ref: "phi/solve-12/main" }, base: { ref: "main" } }]);
  });

  test("a job that fails keeps its artifact and fails the step, and a binary with the wrong checksum never runs", async () => {
    await using model = modelServer(() => say("Done."));
    await using tampered = releaseServer({ tampered: true });
    using box = brokenProject();
    const { api, run } = await hosted(box, model);
    const workflow = recipe("github-fix.yml").replace(
      "max-cost: 3",
      `args: "--verify-attempts 1 --append-system 'Be $brief'"`,
    );
    expect(await run(workflow, "workflow_dispatch", {})).toMatchObject({ exitCode: 1 });
    expect(JSON.parse(box.home.read("store/phi-fix/result.json")).exitCode).toBe(4);
    expect(model.requests[0].system).toContain("Be $brief");
    expect(await api("GET /pulls")).toEqual([]);

    const job = await run(workflow, "workflow_dispatch", {}, { env: { GITHUB_SERVER_URL: tampered.url } });
    expect(job).toMatchObject({ exitCode: 1, stdout: expect.stringContaining("does not have the checksum") });
  });
});

describe("the GitLab template, run by gitlab-ci-local", () => {
  async function runJob(box, model, job, variables = {}) {
    await using release = releaseServer();
    box.write("template.yml", readFileSync(join(ROOT, "templates/gitlab-ci.yml")));
    box.write(".gitlab-ci.yml", recipe("gitlab-ci.yml").replace(/\{ project.*/, "local: template.yml"));
    const all = { ...model.env(), ...OFFLINE_NPM, PHI_RELEASE_URL: release.url, ...variables };
    const flags = Object.entries(all).map(([name, value]) => $.escape(`--variable=${name}=${String(value)}`));
    const program = `${process.execPath} ${join(import.meta.dir, "node_modules/gitlab-ci-local/dist/index.js")}`;
    const start = "git add -A && git commit -qm ci && git remote add origin http://127.0.0.1:1/acme/app.git";
    return await box.shell(
      `${start} && ${program} ${job} --manual fix --force-shell-executor --shell-isolation ${flags.join(" ")}`,
    );
  }

  test("leaves a Code Quality report", async () => {
    await using model = modelServer([answer(finding())]);
    using box = await branch(model);
    const base = (await box.shell("git rev-parse main")).stdout.trim();
    expectSuccess(
      await runJob(box, model, "review", {
        CI_PIPELINE_SOURCE: "merge_request_event",
        CI_MERGE_REQUEST_DIFF_BASE_SHA: base,
      }),
    );
    expect(JSON.parse(box.read("phi-out/code-quality.json"))).toEqual([
      {
        ...{
          description: "Wrong. It breaks.",
          check_name: "phi-review",
          severity: "major",
          fingerprint: expect.any(String),
        },
        location: { path: "a.txt", lines: { begin: 20, end: 20 } },
      },
    ]);
  });

  test("leaves a patch that makes the tests pass", async () => {
    await using model = modelServer(FIX);
    using box = brokenProject();
    expectSuccess(await runJob(box, model, "fix", { PHI_ARGS: "--append-system 'Be * brief'" }));
    expect(model.requests[0].system).toContain("Be * brief");
    expectSuccess(await box.shell("! sh test/sum.sh && git apply phi-out/changes.patch && sh test/sum.sh"));
  });
});
