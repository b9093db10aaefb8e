import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { job, ONE_ATTEMPT, passesInClone, PATCH, PLACES, repository, sh } from "../support/jobs.ts";
import { modelServer } from "../support/model-server/index.ts";
import { fail, stall } from "../support/model-server/script.ts";
import { project } from "../support/phi.ts";
import { bash } from "../support/safety.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/wait.ts";

const FILES = { "a.txt": "a\n", "b.txt": "b\n", "test.sh": "grep -q fixed a.txt\n" };
const VERIFY = ["--verify", "sh test.sh", "--protect", "test.sh", ...ONE_ATTEMPT];
const OUTAGE = fail(503, { headers: { "retry-after": "0" } });

test("a step that is started again after an outage has the fix in its patch", async () => {
  using box = await repository(FILES);
  const flags = [...VERIFY, ...PATCH, "--retries", "0"];
  expect((await job(box, ["echo fixed > a.txt", OUTAGE], flags)).exitCode).toBe(75);
  expect(await job(box, [], flags)).toMatchObject({ exitCode: 0, changed: ["a.txt"] });
  expect(await passesInClone(box, "sh test.sh")).toBe(true);
  // That job is over, so the next starts from what it left.
  expect((await job(box, ["echo more > b.txt"], flags)).changed).toEqual(["b.txt"]);
});

describe.each(Object.entries(PLACES))("%s", (_, place) => {
  test("the patch of a continued session holds both halves", async () => {
    using box = await repository(FILES);
    expect((await job(box, ["echo first > b.txt", "true"], [...PATCH, "--max-turns", "2"], place)).exitCode).toBe(3);
    const second = await job(box, ["cat b.txt; echo fixed > a.txt"], ["-c", ...VERIFY, ...PATCH], place);
    expect(second.requests[1].lastResult).toContain("first");
    expect(second).toMatchObject({ exitCode: 0, changed: ["a.txt", "b.txt"] });
    expect(await passesInClone(box, "sh test.sh && grep -q first b.txt")).toBe(true);
  });

  test.each([[["-c"]], [["-c", "--fork"]], [["-c", "--if-failing"]]])(
    "a gutted test is still a violation with %j",
    async (flags) => {
      using box = await repository(FILES);
      expect((await job(box, ["echo true > test.sh"], VERIFY, place)).exitCode).toBe(4);
      expect((await job(box, [], [...flags, ...VERIFY], place)).error.message).toBe(
        "Protected files were changed: test.sh.",
      );
    },
  );

  test("what the user changes between runs is theirs", async () => {
    using box = await repository(FILES);
    await job(box, ["echo first > b.txt"], PATCH, place);
    await sh(box, "echo '# mine' >> test.sh");
    expect(await job(box, ["echo fixed > a.txt"], ["-c", ...VERIFY, ...PATCH], place)).toMatchObject({
      exitCode: 0,
      changed: ["a.txt", "b.txt"],
    });
  });

  test("the work of a run that was killed is found again", async () => {
    using box = await repository(FILES);
    using temp = scratch();
    await using server = modelServer([bash("echo first > b.txt"), stall()]);
    const { child, finished } = box.start(["run", ...place.flags, ...PATCH, "go"], {
      env: { ...server.env(), ...place.env, TMPDIR: temp.dir },
    });
    await until(() => server.requests.length === 2);
    child.kill("SIGKILL");
    await finished();
    expect((await job(box, ["echo fixed > a.txt"], ["-c", ...PATCH], place)).changed).toEqual(["a.txt", "b.txt"]);
  });
});

test("outside a repository too, a gutted test is still a violation with -c", async () => {
  using box = project(FILES);
  expect((await job(box, ["echo true > test.sh"], VERIFY)).exitCode).toBe(4);
  expect((await job(box, [], ["-c", ...VERIFY])).exitCode).toBe(4);
});

test("after a run has removed the repository, the next says how to get it back", async () => {
  using box = await repository(FILES);
  const { sessionId } = await job(box, ["echo true > test.sh; rm -rf .git"], VERIFY);
  expect(await job(box, [], VERIFY)).toMatchObject({
    exitCode: 2,
    error: { message: expect.stringContaining(`phi undo ${sessionId}`) },
  });
});

test("a patch that the user has applied is a part of the next run's start", async () => {
  using box = await repository(FILES);
  await job(box, ["echo first > b.txt"], ["--worktree", ...PATCH]);
  await sh(box, "git apply ~/out.patch");
  expect((await job(box, ["echo fixed > a.txt"], ["-c", "--worktree", ...PATCH])).changed).toEqual(["a.txt"]);
  await sh(box, "git apply ~/out.patch");
  await job(box, ["echo last >> b.txt"], ["-c"]);
  expect(box.read("b.txt")).toBe("first\nlast\n");
});

test("a session whose work is still in a copy goes on in one", async () => {
  using box = await repository(FILES);
  await job(box, ["echo first > b.txt"], ["--worktree"]);
  const { patch } = await job(box, ["echo last >> b.txt"], ["-c"]);
  expect(box.read("b.txt")).toBe("b\n");
  expect(readFileSync(patch, "utf8")).toContain("+first\n+last");
});

test("states are the owner's alone, and go after two weeks unless they hold what is nowhere else", async () => {
  using box = await repository(FILES, "echo draft > draft.txt");
  const ids = [];
  for (const [command, flags] of [
    ["echo 1 > a.txt", []],
    ["rm draft.txt", []],
    ["echo 2 > b.txt", ["--worktree", ...PATCH]],
  ]) {
    ids.push((await job(box, [command], flags)).sessionId);
  }
  expect(await sh(box, "stat -c %a ~/.phi/states")).toBe("700\n");
  await sh(box, "rm ~/out.patch; touch -d '15 days ago' ~/.phi/states/.pruned ~/.phi/states/*/*");
  await job(box, ["true"]);
  expect(await sh(box, "ls ~/.phi/states/*")).toBe(`${ids[1]}\n`);
  expect(box.home.read(`.phi/patches/${ids[2]}.patch`)).toContain("+2");
});
