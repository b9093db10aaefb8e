import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { byId, taskLines } from "../../support/batch.ts";
import { byDifficulty, CHECK, LADDER, useBackend } from "../../support/ladder.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const BATCH = ["batch", "tasks.jsonl", "--out", "out"];
const task = (id, more) => ({ id, prompt: id, ...more });
const modelsOf = ({ tries }) => tries.map(({ model }) => model.replace("own/", "")).join();

function withTasks(server, ...tasks) {
  const box = project({ "tasks.jsonl": taskLines(tasks) });
  useBackend(box, server);
  return box;
}

test("each task climbs only as far as it must, and the summary shows what each model did and cost", async () => {
  await using server = modelServer(byDifficulty);
  const racing = task("hard race", { tries: 2, race: true, escalate: ["own/small"] });
  using box = withTasks(server, task("easy"), task("hard"), task("impossible"), racing);
  const { exitCode, stdout } = await box.phi([...BATCH, ...LADDER]);
  expect(exitCode).toBe(1);
  expect(
    Object.values(byId(box))
      .map((each) => [each.id, each.exitCode, modelsOf(each)])
      .sort(),
  ).toEqual([
    ["easy", 0, "small"],
    ["hard race", 4, "small,small,small,small"],
    ["hard", 0, "small,large"],
    ["impossible", 4, "small,large"],
  ]);
  expect(box.read("out/patches/hard.patch")).toEndWith("+right by large\n");
  expect(existsSync(box.path("fix.txt"))).toBe(false);
  expect(stdout).toMatch(
    /^all +- +4 +\$2\.07\d*\n\nMODEL.*\nown\/small +7 +1 +\$0\.07\d*\nown\/large +2 +1 +\$2\.0+\n$/m,
  );
});

test("a spent budget ends the ladder, and the task runs again once there is more", async () => {
  await using server = modelServer(byDifficulty);
  using box = withTasks(server, task("hard"));
  expect(await box.phi([...BATCH, ...LADDER, "--tries", "2", "--budget", "0.01"])).toMatchObject({ exitCode: 3 });
  expect([byId(box).hard.stopReason, modelsOf(byId(box).hard)]).toEqual(["maxCost", "small,small"]);
  expect(await box.phi([...BATCH, ...LADDER, "--budget", "5"])).toMatchObject({ exitCode: 0 });
});

test("--compare judges each model alone in spite of a ladder in the config, and --repeat judges the ladder", async () => {
  await using server = modelServer(byDifficulty);
  using box = withTasks(server, task("hard"));
  const config = ["--config", box.home.write("ladder.yaml", "{model: own/small, escalate: [own/large]}"), ...CHECK];
  const scores = async (...flags) =>
    JSON.parse((await box.phi([...BATCH, ...config, "--json", ...flags])).stdout).comparison.models;
  expect(await scores("--compare", "own/small")).toMatchObject([{ models: ["own/small"], solveRate: 0 }]);
  expect(await scores("--repeat", "1")).toMatchObject([{ models: ["own/small → own/large"], solveRate: 1 }]);
});

test.each([
  [["--model", "own/small", "--tries", "2"], "need --verify"],
  [[...LADDER, "--escalate", "anthropic/claude-opus-4-8"], "ANTHROPIC_API_KEY"],
  [[...LADDER, "--escalate", "unpriced/large", "--budget", "1"], "--budget"],
])("%j is refused before any task runs", async (flags, cause) => {
  await using server = modelServer([]);
  using box = withTasks(server, task("easy"));
  const env = { ANTHROPIC_BASE_URL: server.url };
  const { exitCode, stderr } = await box.phi([...BATCH, ...flags], { env });
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining(cause) });
  expect(existsSync(box.path("out"))).toBe(false);
});
