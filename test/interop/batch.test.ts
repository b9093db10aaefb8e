import { expect, test } from "bun:test";
import { byId, numbered, promptOf, results, sortedIds, taskLines } from "../support/batch.ts";
import { redisServer } from "../support/batch-redis.ts";
import { byDifficulty, LADDER, useBackend } from "../support/ladder.ts";
import { API_KEY, call, fail, modelServer, say, stall } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { until } from "../support/wait.ts";

const batch = (redis, ...flags) => ["batch", "tasks.jsonl", "--out", "out", "--queue", redis.url, ...flags];

/** The submitter has neither a key nor the model's address. */
const submitter = (tasks) => project({ "tasks.jsonl": taskLines(tasks) });

function startWorker(machine, redis, node, flags = ["--mode", "read-only"]) {
  const lease = flags.includes("--lease") ? [] : ["--lease", "2s"];
  return machine.start(["worker", "--queue", redis.url, ...lease, ...flags], { env: { PHI_NODE_ID: node } });
}

test.each([
  ["keeps its data", true],
  ["loses its data", false],
])("one result for each id after killing a worker, the submitter and a server that %s", async (_, persistent) => {
  let held;
  await using model = modelServer(async (request) => {
    await held?.promise;
    return say(promptOf(request), { delayMs: 10 });
  });
  await using redis = await redisServer({ persistent });
  const tasks = numbered(240);
  using box = submitter(tasks);
  using machine = project({}, model.env());
  const [doomed] = ["a", "b", "c"].map((node) =>
    startWorker(machine, redis, node, ["--mode", "read-only", "-j", "4", "-q"]),
  );
  /** Holds the model's answers meanwhile, so that it is sure to happen in mid-run. */
  const after = async (count, mishap) => {
    await until(() => model.requests.length >= count, 40_000);
    held = Promise.withResolvers();
    await mishap();
    expect(results(box).length).toBeLessThan(tasks.length);
    held.resolve();
  };

  const first = box.start(batch(redis));
  await until(() => results(box).some(({ node }) => node === "a"));
  await after(30, () => doomed.child.kill("SIGKILL"));
  await after(80, () => (first.child.kill("SIGKILL"), first.child.exited));
  const second = box.start(batch(redis));
  const stored = results(box).length;
  await until(() => results(box).length > stored);
  await after(130, () => redis.restart());

  const { exitCode, stderr } = await second.finished();
  expect({ exitCode, stderr }).toMatchObject({ exitCode: 0 });
  expect(sortedIds(results(box))).toEqual(sortedIds(tasks));
  expect(results(box).filter(({ id, text }) => text !== id)).toEqual([]);
  // Only work that was under way is done twice.
  if (persistent) expect(model.requests.length).toBeLessThan(tasks.length + 40);
  expect(stderr).not.toContain(redis.password);

  const summary = await box.phi(["metrics", "summary", "--by", "node", "--json"]);
  expect(
    JSON.parse(summary.stdout)
      .map(({ group }) => group)
      .sort(),
  ).toEqual(["a", "b", "c"]);
});

test("patches come back, no key goes through the queue, and a worker's ceiling holds", async () => {
  await using model = modelServer((request) =>
    request.lastResult === undefined ? call("bash", { command: promptOf(request) }) : say(request.lastResult),
  );
  await using redis = await redisServer({ persistent: true });
  using machine = project({ "a.txt": "one\n" }, model.env());
  machine.commit();
  const worker = startWorker(machine, redis, "a", ["--max-turns", "5"]);
  using box = submitter([
    { id: "edit", prompt: "printf '\\351\\n' >> a.txt" },
    { id: "wide", prompt: `touch ${machine.home.path("x")}; ls ${machine.home.dir}; env`, mode: "full" },
    { id: "away", prompt: "ls", cwd: ".." },
    { id: "endless", prompt: "ls", verify: "false", verifyAttempts: 50, maxTurns: 100 },
  ]);
  const env = { ANTHROPIC_API_KEY: "the-submitters-key-0123456789" };
  expect((await box.phi(batch(redis, "--mode", "full"), { env })).exitCode).toBe(1);

  const { edit, wide, away, endless } = byId(box);
  expect(edit).toMatchObject({ exitCode: 0, node: "a", patch: box.path("out/patches/edit.patch") });
  expect((await machine.shell(`git apply ${edit.patch} && od -An -tx1 a.txt`)).stdout).toContain("0a e9 0a");
  expect(await Bun.file(machine.home.path("x")).exists()).toBe(false);
  expect(wide.text).toContain("PATH=");
  expect(away).toMatchObject({ exitCode: 2, error: { message: ".. is outside the worker's directory." } });
  expect(endless).toMatchObject({ stopReason: "maxTurns", turns: 5 });
  const written = await redis.everythingWritten();
  expect(written).toContain("a.txt");
  for (const secret of [API_KEY, env.ANTHROPIC_API_KEY, redis.password]) expect(written).not.toContain(secret);

  worker.child.kill("SIGTERM");
  const { exitCode, stderr } = await worker.finished();
  expect(exitCode).toBe(0);
  expect(stderr).not.toContain(redis.password);
});

test("a worker that is stopped hands its task to another, and --retry-failed runs a task anew", async () => {
  await using model = modelServer([stall(), fail(400), say("Done.")]);
  await using redis = await redisServer();
  using machine = project({}, model.env());
  using box = submitter(numbered(1));
  const leaving = startWorker(machine, redis, "a", ["--mode", "read-only", "--drain", "10ms", "--lease", "10m"]);
  const first = box.start(batch(redis));
  await until(() => model.requests.length === 1);
  leaving.child.kill("SIGTERM");
  expect((await leaving.finished()).exitCode).toBe(143);
  startWorker(machine, redis, "b");
  expect((await first.finished()).exitCode).toBe(1);
  expect((await box.phi(batch(redis, "--retry-failed"))).exitCode).toBe(0);
  expect(results(box)).toMatchObject([{ node: "b", text: "Done." }]);
});

test("an interrupted batch takes its waiting tasks back", async () => {
  await using redis = await redisServer();
  using box = submitter(numbered(500));
  const { child, finished } = box.start(batch(redis));
  await until(async () => (await redis.send("LLEN", "bull:phi:wait")) === 500);
  child.kill("SIGINT");
  expect(await finished()).toMatchObject({ exitCode: 130, stderr: expect.stringContaining("No worker") });
  expect(await redis.send("LLEN", "bull:phi:wait")).toBe(0);
});

test("--budget sends no more tasks than their --max-cost could pay for", async () => {
  await using model = modelServer(() => say("Done.", { usage: { output: 1000 } }));
  await using redis = await redisServer();
  using machine = project({}, { ...model.env(), PHI_COST_PER_1K_TOKENS: "0,1" });
  startWorker(machine, redis, "a");
  using box = submitter(numbered(50));
  expect((await box.phi(batch(redis, "--budget", "10"))).stderr).toContain("--max-cost");
  expect((await box.phi(batch(redis, "--budget", "10", "--max-cost", "2"))).exitCode).toBe(3);
  expect([results(box).length, model.requests.length]).toEqual([10, 10]);
});

test("a worker with a bad key stops, and a wrong password is named but not shown", async () => {
  await using model = modelServer(() => fail(401));
  await using redis = await redisServer();
  using machine = project({}, model.env());
  const worker = startWorker(machine, redis, "a", ["--mode", "read-only", "-j", "1"]);
  using box = submitter(numbered(100));
  expect((await box.phi(batch(redis))).stderr).toContain("first 5 tasks all failed");
  expect(await worker.finished()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("first 5 tasks") });
  expect(model.requests.length).toBeLessThan(8);

  for (const login of [":hunter2@", ""]) {
    const { exitCode, stderr } = await box.phi(batch({ url: redis.url.replace(`:${redis.password}@`, login) }));
    expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringContaining("refused the login") });
    expect(stderr).not.toContain("hunter2");
  }
});

test("a worker removes results that nobody collected within a week, although no task ends", async () => {
  await using model = modelServer([]);
  await using redis = await redisServer();
  for (const [id, days] of Object.entries({ old: 8, recent: 6 })) {
    const finishedOn = String(Date.now() - days * 86_400_000);
    await redis.send("HSET", `bull:phi:${id}`, "finishedOn", finishedOn);
    await redis.send("ZADD", "bull:phi:completed", finishedOn, id);
  }
  using machine = project({}, model.env());
  startWorker(machine, redis, "a");
  await until(async () => (await redis.send("EXISTS", "bull:phi:old")) === 0);
  expect(await redis.send("ZRANGE", "bull:phi:completed", "0", "-1")).toEqual(["recent"]);
});

test("tasks that vanish from the queue are sent again", async () => {
  await using model = modelServer(() => say("Done."));
  await using redis = await redisServer();
  using box = submitter(numbered(20));
  const { finished } = box.start(batch(redis));
  await until(async () => (await redis.send("LLEN", "bull:phi:wait")) === 20);
  await redis.send("FLUSHALL");
  using machine = project({}, model.env());
  startWorker(machine, redis, "a");
  expect((await finished()).exitCode).toBe(0);
  expect(results(box)).toHaveLength(20);
});

test("a worker climbs the batch's ladder, and sends back the winner's patch and the metrics of every try", async () => {
  await using model = modelServer(byDifficulty);
  await using redis = await redisServer();
  using box = submitter(["hard", "impossible"].map((id) => ({ id, prompt: id })));
  using machine = project({ "README.md": "" });
  useBackend(machine, model);
  startWorker(machine, redis, "a", ["--model", "own/small"]);
  const { exitCode, stdout } = await box.phi(batch(redis, ...LADDER, "--json"));
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout).ladder).toMatchObject([
    { model: "own/small", tries: 2, passed: 0 },
    { model: "own/large", tries: 2, passed: 1, cost: 2 },
  ]);
  expect(box.read("out/patches/hard.patch")).toEndWith("+right by large\n");
  const { stdout: byNode } = await box.phi(["metrics", "summary", "--by", "node", "--json"]);
  expect(JSON.parse(byNode)).toMatchObject([{ group: "a", sessions: 4, estimated_cost: 2.02 }]);
});
