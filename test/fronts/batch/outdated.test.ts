import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { byId, promptOf, results, taskLines } from "../../support/batch.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const BATCH = ["batch", "tasks.jsonl", "--out", "out"];

/** Writes to the file that the prompt names. */
const writer = (request) =>
  request.lastResult === undefined && request.tools.some(({ name }) => name === "write")
    ? call("write", { path: /\w+\.txt/.exec(promptOf(request))[0], content: "new\n" })
    : say("{}");

/** Why each task would run. */
async function plan(box, ...flags) {
  const { stdout } = await box.phi([...BATCH, "--dry-run", "--json", ...flags]);
  return Object.fromEntries(JSON.parse(stdout).map(({ id, reason }) => [id, reason]));
}

function withTasks(tasks, server) {
  const box = project(
    { "tasks.jsonl": taskLines(tasks), "a.txt": "old\n", "b.txt": "old\n", "s.json": "{}" },
    server.env(),
  );
  box.commit();
  return box;
}

test("a result stands until a setting changes that says what was asked or how it was judged", async () => {
  await using server = modelServer(writer);
  const tasks = [
    { id: "plain", prompt: "a.txt" },
    { id: "checked", prompt: "b.txt", verify: "grep new b.txt" },
  ];
  using box = withTasks(tasks, server);
  await box.phi(BATCH);
  const both = (reason) => ({ plain: reason, checked: reason });
  const other = ["-m", "anthropic/claude-haiku-4-5"];
  expect(await plan(box, "--max-turns", "9", "--jobs", "1", "--verify-attempts", "1")).toEqual({});
  expect(await plan(box, "--verify", "false")).toEqual({ plain: "verify changed" });
  expect(await plan(box, "--protect", "a.txt", "--setup", "true")).toEqual(both("setup, protect changed"));
  expect(await plan(box, "--schema", "s.json")).toEqual(both("schema changed"));
  expect(await plan(box, "--mode", "read-only")).toEqual(both("mode changed"));
  expect(await plan(box, ...other)).toEqual({ plain: "model changed" });
  expect(await plan(box, ...other, "--retry-failed")).toEqual({});
  expect(await plan(box, "--verify", "false", "--keep-outdated")).toEqual({});

  const stricter = [...BATCH, "--verify", "false", "--verify-attempts", "1"];
  const { exitCode, stderr } = await box.phi(stricter);
  expect(stderr).toContain("Running 1 task (verify changed: 1), and skipping 1 with a result.");
  expect([exitCode, byId(box).plain.exitCode, results(box).length]).toEqual([1, 4, 2]);
  expect((await box.phi(stricter)).stderr).toContain("Running 0 tasks");
});

test("a result without hashes, as phi 0.1 wrote them, stands until its check changes", async () => {
  await using server = modelServer(writer);
  using box = withTasks([{ id: "a", prompt: "a.txt" }], server);
  await box.phi([...BATCH, "--verify", "true"]);
  box.write("out/results.jsonl", taskLines([{ ...byId(box).a, settingHashes: undefined, commit: undefined }]));
  expect(await plan(box, "--verify", "true")).toEqual({});
  expect(await plan(box, "--verify", "false")).toEqual({ a: "verify changed" });
});

test("a task runs again when its branch has moved, here or on a remote", async () => {
  await using server = modelServer(writer);
  using other = project({ "a.txt": "old\n" });
  other.commit();
  await other.shell("git tag -a v1 -m v1; git branch still");
  const commit = (await other.shell("git rev-parse HEAD")).stdout.trim();
  const url = `file://${other.dir}`;
  const places = {
    local: [other.dir],
    remote: [url],
    main: [url, "main"],
    tag: [url, "v1"],
    still: [url, "still"],
    pinned: [url, commit],
  };
  const tasks = Object.entries(places).map(([id, [repo, ref]]) => ({ id, prompt: "a.txt", repo, ref }));
  using box = withTasks(tasks, server);
  expect((await box.phi(BATCH)).exitCode).toBe(0);
  expect(await plan(box)).toEqual({});
  await other.shell("git commit -q --allow-empty -m more");
  expect(await plan(box)).toEqual({ local: "new commits", remote: "new commits", main: "new commits" });
  await box.phi(BATCH);
  expect(results(box).filter((result) => result.commit !== commit)).toHaveLength(3);

  await other.shell("git branch -qD still");
  const { exitCode, stderr } = await box.phi(BATCH);
  expect({ exitCode, stderr }).toEqual({
    exitCode: 0,
    stderr: expect.stringMatching(/may be outdated.*no branch or tag still/),
  });
});

test("in the batch's own checkout, applying and committing its patches outdates nothing, and other commits do", async () => {
  await using server = modelServer(writer);
  using box = withTasks(
    ["a", "b", "c"].map((id) => ({ id, prompt: `${id}.txt` })),
    server,
  );
  await box.phi(BATCH);
  await box.shell("git apply out/patches/a.patch; echo >> tasks.jsonl; git commit -qam applied; echo draft > s.json");
  expect(await plan(box)).toEqual({});
  box.write("b.txt", "mine\n");
  expect(await plan(box)).toEqual({ b: "patch no longer applies" });
  await box.shell("git checkout -q b.txt; git commit -qam other");
  expect(await plan(box)).toEqual({ b: "new commits", c: "new commits" });
});

test("--dry-run lists the tasks, asks the remotes, and calls no model and writes nothing", async () => {
  await using server = modelServer([]);
  using box = withTasks([{ id: "here", prompt: "x", setup: "touch ran", verify: "make test" }], server);
  const { exitCode, stdout } = await box.phi([...BATCH, "--dry-run"]);
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/^here +new +anthropic\/\S+ +\/\S+ +[\da-f]{8} +touch ran +make test$/m);
  expect([existsSync(box.path("out")), existsSync(box.path("ran"))]).toEqual([false, false]);
  const stdin = taskLines([{ id: "gone", prompt: "x", repo: `file://${box.path("nowhere")}` }]);
  expect(await box.phi(["batch", "-", "--dry-run"], { stdin })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("error: gone: Cannot reach file://"),
  });
});
