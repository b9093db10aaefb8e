// Builds the previous release from git's history, lets it store things as a user would, and opens them with this build.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { byId, promptOf, taskLines } from "../support/batch.ts";
import { call, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";

const RELEASE = "1e8f0fb";
const ROOT = join(import.meta.dir, "../..");
const isInHistory = (await $`git cat-file -e ${RELEASE}`.cwd(ROOT).nothrow().quiet()).exitCode === 0;

describe.if(isInHistory)("the previous release (needs a clone with its history)", () => {
  const release = scratch();
  afterAll(() => release[Symbol.dispose]());
  beforeAll(async () => {
    await $`git archive ${RELEASE} | tar -xC ${release.dir}`.cwd(ROOT);
    const bun = (args) => $`${process.execPath} ${args.split(" ")}`.cwd(release.dir).quiet();
    await bun("install --frozen-lockfile --ignore-scripts");
    await bun(`build --compile --format=esm --outfile=old-phi ${(await manifest()).bin.phi}`);
  }, 300_000);

  const manifest = () => Bun.file(release.path("package.json")).json();
  const old = (box, args, options) => box.shell(`${release.path("old-phi")} ${args}`, options);
  /** What a command prints with `--json`: in the release, and now. */
  async function bothJson(box, args) {
    const before = JSON.parse((await old(box, `${args} --json`)).stdout);
    const { stdout, stderr } = await box.shell(`phi ${args} --json`);
    expect(stderr).toBe("");
    return [before, JSON.parse(stdout)];
  }

  test.each(PROTOCOL_NAMES.filter((name) => !/vertex|bedrock/.test(name)))(
    "a session over %s is shown whole and goes on",
    async (protocol) => {
      await using server = modelServer([
        call("read", { path: "a.txt" }, { thinking: "It may be in a.txt." }),
        say("It says lamps."),
        say("Still lamps."),
      ]);
      using box = project({ "a.txt": "lamps\n" }, server.env(protocol));
      expect(await old(box, "run 'What is in it?' --session first")).toMatchObject({ exitCode: 0 });
      const [before, now] = await bothJson(box, "sessions show first");
      expect(before.messages).toHaveLength(4);
      expect(now).toMatchObject(before);

      expect(await box.phi(["run", "--continue", "And now?"])).toMatchObject({ exitCode: 0, stdout: "Still lamps.\n" });
      const sent = JSON.stringify(server.requests[2].messages);
      expect(sent).toMatch(/What is in it\?.*lamps.*It says lamps\..*And now\?/);
    },
  );

  test("a session with a check and a patch is replayed, reported, and goes on with its metrics", async () => {
    await using server = modelServer([
      call("edit", { path: "a.txt", old_text: "old", new_text: "new" }),
      say("Fixed."),
      say("Nothing more to do."),
    ]);
    using box = project({ "a.txt": "old\n" }, server.env());
    box.commit();
    const job = "--session fix --verify 'grep -q new a.txt' --patch ~/fix.patch";
    expect(await old(box, `run 'Fix it' ${job}`)).toMatchObject({ exitCode: 0 });
    const replayed = await box.shell("git checkout -q a.txt && phi replay fix --strict");
    expect([replayed.exitCode, box.read("a.txt")]).toEqual([0, "new\n"]);
    await box.shell("phi sessions show fix --report ~/report.html");
    expect(box.home.read("report.html")).toContain("Fixed.");
    expect(await box.shell(`phi run 'More?' ${job}`)).toMatchObject({ exitCode: 0 });
    expect(JSON.parse((await box.shell("phi metrics show fix --json")).stdout).total_turns).toBe(3);
  });

  test("lists and metrics have the same figures, and an export of that time is imported", async () => {
    await using server = modelServer(({ lastResult }) => (lastResult === undefined ? call("ls", {}) : say("Done.")));
    using box = project({}, server.env());
    await old(box, "run go --session a --meta team=web");
    await old(box, "run go --session b --meta team=api --max-turns 1");
    for (const args of [
      "sessions list",
      "metrics list",
      "metrics show a",
      "metrics summary --by team",
      "metrics compare a b",
      "metrics export",
    ]) {
      const [before, now] = await bothJson(box, args);
      expect(JSON.stringify(before)).toMatch(/"(a|web)"/);
      expect(now).toMatchObject(before);
    }
    await old(box, "metrics export all.json");
    const imported = await box.shell("PHI_HOME=~/other phi metrics import all.json");
    expect(imported).toMatchObject({ exitCode: 0, stdout: "Imported 2 sessions.\n" });
  });

  test("a trusted project stays trusted until its config changes", async () => {
    await using server = modelServer([say("Done.")]);
    const files = { ".phi/config.yaml": "appendSystem: Speak of lamps.\n", ".mcp.json": '{"mcpServers": {}}' };
    using box = project(files, server.env());
    cpSync(release.path("docs/examples/extension-guard"), box.path(".phi/extensions/guard"), { recursive: true });
    await old(box, "trust");
    expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 0 });
    expect(JSON.stringify(server.requests[0].body)).toMatch(/Speak of lamps/);
    expect(server.requests[0].tools.map(({ name }) => name)).toContain("count_todos");
    box.write(".phi/config.yaml", "mode: full\n");
    expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 2 });
  });

  test("a batch goes on where it stopped, with its results, patches and spending", async () => {
    await using server = modelServer((request) => {
      if (request.tools.every(({ name }) => name !== "write")) return say("{}");
      const path = /\w+\.txt/.exec(promptOf(request))[0];
      return request.lastResult === undefined ? call("write", { path, content: "new\n" }) : say("Done.");
    });
    const tasks = [
      { id: "src/plain", prompt: "Write a.txt" },
      { id: 2, prompt: "Write b.txt", ref: "main", verify: "grep new b.txt", timeout: "5m", protect: ["README.md"] },
      { id: "labelled", prompt: "Answer", tools: ["none"], schema: { type: "object" }, meta: { size: 3 } },
    ];
    using box = project({ "README.md": "" }, server.env());
    box.commit();
    box.home.write("tasks.jsonl", taskLines(tasks));
    const batch = "batch ~/tasks.jsonl --out out";
    expect(await old(box, batch)).toMatchObject({ exitCode: 0 });
    const before = byId(box);

    box.home.write("tasks.jsonl", taskLines([...tasks, { id: "later", prompt: "Write c.txt" }]));
    expect(await box.shell(`phi ${batch} --budget 0.000001`)).toMatchObject({ exitCode: 3 });
    const { exitCode, stderr } = await box.shell(`phi ${batch} && git apply out/patches/*`);
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: expect.stringContaining("1 task, and skipping 3") });
    expect(byId(box)).toEqual({ ...before, later: expect.objectContaining({ exitCode: 0 }) });
    expect(["a.txt", "b.txt", "c.txt"].map(box.read)).toEqual(["new\n", "new\n", "new\n"]);
  });

  test("every command, flag and config key of its reference is still there", async () => {
    const names = async (root) => {
      const sections = (await Bun.file(join(root, "docs/reference.md")).text()).split(/^(?=#+ )/m);
      const { properties } = await Bun.file(join(root, "schemas/config.schema.json")).json();
      const commands = sections.flatMap((section) => {
        const command = /^### (phi.*)/.exec(section)?.[1];
        const flags = Array.from(section.matchAll(/^\| `(?:-\w, )?(--[\w-]+)/gm), ([, flag]) => `${command} ${flag}`);
        return command ? [command, ...flags] : [];
      });
      return new Set([...commands, ...Object.keys(properties)]);
    };
    const before = await names(release.dir);
    expect(before).toContain("phi run --verify");
    expect([...before.difference(await names(ROOT))]).toEqual([]);
  });

  test.each(["basic", "callbacks", "custom-tool", "low-level-loop", "persistence", "structured-output", "sub-agent"])(
    "its example %s prints the same with this library",
    async (name) => {
      await using server = modelServer(() => say("Sells lamps."));
      async function printedWith(library) {
        const env = { ANTHROPIC_API_KEY: "dummy-key", ANTHROPIC_BASE_URL: server.url };
        using box = project({ "README.md": "" }, env);
        cpSync(release.path(`docs/examples/${name}.ts`), box.home.path("main.ts"));
        mkdirSync(box.home.path("node_modules"));
        symlinkSync(library, box.home.path("node_modules/phi"));
        symlinkSync(join(library, "node_modules/zod"), box.home.path("node_modules/zod"));
        const { exitCode, stdout, stderr } = await box.shell(`${process.execPath} --no-install ~/main.ts`);
        expect(exitCode === 0 ? "" : stderr).toBe("");
        // Times and token counts vary.
        return (stdout + stderr).replace(/[\d.,]+ ?(m?s|k? tokens)\b|\$[\d.]+/g, "");
      }
      expect(await printedWith(ROOT)).toBe(await printedWith(release.dir));
    },
  );

  const recipe = (file) => Bun.YAML.parse(release.read(`docs/recipes/${file}.yml`));
  const github = (job) => recipe(`github-${job}`).jobs[job].steps.find(({ run }) => run?.includes("phi run")).run;
  const gitlab = (job) => recipe("gitlab-ci")[job].script.join("\n");
  const answer = (value) => (request) =>
    request.tools.some(({ name }) => name === "respond_json")
      ? call("respond_json", value)
      : say(JSON.stringify(value));
  const FIX = [call("write", { path: "state", content: "mended\n" }), say("Fixed.")];

  test.each([
    ["review", "GitHub", [say("It is broken.")], "grep broken ~/review.md"],
    ["review", "GitLab", [say("It is broken.")], "grep broken review.md"],
    ["fix", "GitHub", FIX, "git checkout . && git apply ~/fix/fix.patch && npm test"],
    ["fix", "GitLab", FIX, "git checkout . && git apply fix.patch && npm test"],
    ["triage", "GitHub", answer({ label: "bug" }), `jq -e '.label == "bug"' label.json`],
    ["triage", "GitLab", answer({ risk: "low", reason: "Small." }), `jq -e '.risk == "low"' risk.json`],
  ])("its %s recipe for %s works with this build", async (job, service, script, check) => {
    await using server = modelServer(script);
    const files = {
      "package.json": '{"scripts": {"test": "sh test/run"}}',
      "test/run": "grep mended state",
      state: "mended\n",
    };
    using box = project({ ...files, "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}' });
    box.commit();
    const env = {
      ...server.env(),
      ...{ BASE: "HEAD~", CI_MERGE_REQUEST_DIFF_BASE_SHA: "HEAD~", RUNNER_TEMP: box.home.dir },
      ...{ npm_config_offline: "true", npm_config_update_notifier: "false" },
      GITHUB_EVENT_PATH: box.home.write("event.json", '{"issue": {"title": "It crashes", "body": ""}}'),
    };
    const step = service === "GitHub" ? github(job) : gitlab(job);
    const ran = await box.shell(`set -e; echo broken > state; git commit -qam break\n${step}\n${check}`, { env });
    expect(ran.exitCode === 0 ? "" : ran.stderr || "failed").toBe("");
  });
});
