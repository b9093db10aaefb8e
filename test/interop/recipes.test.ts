import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const RECIPES = join(import.meta.dir, "../../docs/recipes");
const WORKFLOWS = ["github-review.yml", "github-fix.yml", "github-triage.yml"];

const recipe = (file) => Bun.YAML.parse(readFileSync(join(RECIPES, file), "utf8"));
const steps = (file) => Object.values(recipe(file).jobs).flatMap((job) => job.steps);
const github = (job) => steps(`github-${job}.yml`).find(({ run }) => run?.includes("phi run")).run;
const gitlab = (job) => recipe("gitlab-ci.yml")[job].script.join("\n");

describe.each(WORKFLOWS)("%s", (file) => {
  test("passes actionlint", async () => {
    const { stdout, exitCode } = await $`actionlint ${join(RECIPES, file)}`.nothrow().quiet();
    expect({ exitCode, problems: stdout.toString() }).toEqual({ exitCode: 0, problems: "" });
  });

  test("keeps no token in the checkout, and puts no expression into a script", () => {
    for (const step of steps(file)) {
      expect(step.run ?? "").not.toContain("${{");
      if (step.uses?.startsWith("actions/checkout")) expect(step.with["persist-credentials"]).toBe(false);
    }
  });
});

/** A project whose last commit broke its test, with the variables that the runners set. */
async function checkout(server) {
  const manifest = { name: "sum", version: "1.0.0", scripts: { test: "sh test/sum.sh" } };
  const box = project({
    "package.json": JSON.stringify(manifest),
    "package-lock.json": JSON.stringify({ lockfileVersion: 3, packages: { "": manifest } }),
    "sum.sh": "echo $(($1 + $2))\n",
    "test/sum.sh": '[ "$(sh sum.sh 2 3)" = 5 ]\n',
  });
  box.commit();
  box.write("sum.sh", "echo $(($1 - $2))\n");
  await box.shell("git commit -qam subtract");
  const issue = { title: "$(touch ran) It crashes", body: "`touch ran`" };
  const env = {
    ...server.env(),
    BASE: "HEAD~",
    CI_MERGE_REQUEST_DIFF_BASE_SHA: "HEAD~",
    GITHUB_EVENT_PATH: box.home.write("event.json", JSON.stringify({ issue })),
    RUNNER_TEMP: box.home.dir,
    npm_config_offline: "true",
    npm_config_update_notifier: "false",
  };
  return { ...box, job: (script) => box.shell(`set -e\n${script}`, { env }) };
}

test.each([
  ["GitHub", github, "~/review.md"],
  ["GitLab", gitlab, "review.md"],
])("%s: the review gets the diff", async (_service, script, output) => {
  await using server = modelServer([say("sum.sh:1 subtracts.")]);
  using box = await checkout(server);
  expect(await box.job(`${script("review")}\ncat ${output}`)).toMatchObject({ stdout: "sum.sh:1 subtracts.\n" });
  expect(JSON.stringify(server.requests[0].messages)).toContain("+echo $(($1 - $2))");
});

test.each([
  ["GitHub", github, "~/fix/fix.patch"],
  ["GitLab", gitlab, "fix.patch"],
])("%s: the fix leaves a patch that makes the test pass", async (_service, script, patch) => {
  await using server = modelServer([call("edit", { path: "sum.sh", old_text: "-", new_text: "+" }), say("Fixed.")]);
  using box = await checkout(server);
  const applied = await box.job(`${script("fix")}\ngit checkout .\ngit apply --index ${patch}\nsh test/sum.sh`);
  expect(applied).toMatchObject({ exitCode: 0 });
});

test.each([
  ["GitHub", github, "label.json", { label: "bug" }],
  ["GitLab", gitlab, "risk.json", { risk: "high", reason: "It subtracts." }],
])("%s: triage gives a value that fits the schema", async (_service, script, output, value) => {
  const answer = ({ tools }) =>
    tools.some(({ name }) => name === "respond_json") ? call("respond_json", value) : say(JSON.stringify(value));
  await using server = modelServer(answer);
  using box = await checkout(server);
  expect(await box.job(`${script("triage")}\ntest ! -e ran`)).toMatchObject({ exitCode: 0 });
  expect(JSON.parse(box.read(output))).toEqual(value);
});
