import { describe, expect, test } from "bun:test";
import { appendFileSync, existsSync } from "node:fs";
import { byId, numbered, promptOf, results, sortedIds, taskLines } from "../../support/batch.ts";
import { call, fail, modelServer, say, stall } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { until } from "../../support/wait.ts";

const BATCH = ["batch", "tasks.jsonl", "--out", "out", "--mode", "read-only"];
const echo = (request) => say(`Re: ${promptOf(request)}`);
const withTasks = (tasks, server, env = {}) =>
  project({ "tasks.jsonl": taskLines(tasks) }, { ...server.env(), ...env });

test("every task leaves its result, and one's failure stops no other", async () => {
  await using server = modelServer((request) => (promptOf(request) === "t3" ? fail(400) : echo(request)));
  using box = withTasks([...numbered(12), { id: 77, prompt: "x", meta: { team: "web", size: 3 } }], server);
  const { exitCode, stdout, stderr } = await box.phi(BATCH);
  expect(exitCode).toBe(1);
  expect(results(box)).toHaveLength(13);
  expect(byId(box).t0).toMatchObject({ type: "result", exitCode: 0, text: "Re: t0" });
  expect(byId(box).t3).toMatchObject({ exitCode: 1, error: { kind: "invalid_request" } });
  expect(byId(box)["77"].meta).toEqual({ team: "web", size: 3 });
  expect(stderr).toContain("t3: exit 1 after");
  expect(stderr).toContain("13/13: 12 done, 1 failed, $0.");
  expect(stdout).toMatch(/^done +0 +12 .*\nfailed: error +1 +1 .*\nall +- +13 /m);
  const shown = await box.phi(["metrics", "show", byId(box)["77"].sessionId, "--json"]);
  expect(JSON.parse(shown.stdout).custom).toMatchObject({ task: "77", team: "web" });
});

test("--jobs is how many run at once", async () => {
  const all = Promise.withResolvers();
  let [open, most] = [0, 0];
  await using server = modelServer(async (request) => {
    most = Math.max(most, ++open);
    if (open === 5) setTimeout(all.resolve, 100);
    await all.promise;
    open--;
    return echo(request);
  });
  using box = withTasks(numbered(15), server);
  const { exitCode, stdout } = await box.phi([...BATCH, "--jobs", "5", "--json"]);
  expect({ exitCode, most }).toEqual({ exitCode: 0, most: 5 });
  expect(JSON.parse(stdout)).toMatchObject({ exitCode: 0, tasks: 15, done: 15, failed: 0, notRun: 0 });
});

test("a task has its own model, schema, limits and directory, and the batch's key stays with its backend", async () => {
  await using server = modelServer((request) => (promptOf(request) === "loop" ? call("ls") : say('{"n": 1}')));
  await using other = modelServer([say("Other.")]);
  const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  const tasks = [
    { id: "inline", prompt: "a", schema },
    { id: "file", prompt: "b", schema: "schema.json", cwd: "sub" },
    { id: "limited", prompt: "loop", maxTurns: 2 },
    { id: "elsewhere", prompt: "c", model: "other/m" },
  ];
  using box = withTasks(tasks, server, { PHI_API_KEY: "the-batch-key-0123456789", PHI_SESSION_ID: "shared" });
  box.write("schema.json", JSON.stringify(schema));
  box.write("sub/a.txt", "");
  box.home.write(".phi/config.yaml", `providers: {other: {baseUrl: "${other.url}/v1"}}`);
  await box.phi([...BATCH, "--header", "x-gateway: private"]);
  expect(byId(box)).toMatchObject({
    inline: { exitCode: 0, output: { n: 1 } },
    file: { exitCode: 0, output: { n: 1 } },
    limited: { exitCode: 3, turns: 2 },
    elsewhere: { exitCode: 0, text: "Other." },
  });
  expect(new Set(results(box).map(({ sessionId }) => sessionId)).size).toBe(4);
  expect(server.requests.find((request) => promptOf(request) === "b").raw).toContain(box.path("sub"));
  expect(JSON.stringify(other.requests[0].headers)).not.toMatch(/the-batch-key|private/);
});

test("with no model named, the batch's key and headers still go to the default backend alone", async () => {
  await using usual = modelServer([say("Usual.")]);
  await using other = modelServer([say("Other.")]);
  const tasks = [
    { id: "usual", prompt: "a" },
    { id: "other", prompt: "b", model: "openai/gpt-5" },
  ];
  const env = { ANTHROPIC_API_KEY: "anthropic-key", OPENAI_API_KEY: "openai-key", OPENAI_BASE_URL: `${other.url}/v1` };
  using box = project({ "tasks.jsonl": taskLines(tasks) }, { ...env, PHI_API_KEY: "the-batch-key" });
  await box.phi([...BATCH, "--base-url", usual.url, "--header", "x-gateway: private"]);
  expect(usual.requests[0].headers).toMatchObject({ "x-api-key": "the-batch-key", "x-gateway": "private" });
  expect(other.requests[0].headers.authorization).toBe("Bearer openai-key");
  expect(other.requests[0].headers).not.toHaveProperty("x-gateway");
});

describe("starting again", () => {
  test("skips what is finished, unless it was edited or --retry-failed takes it", async () => {
    let broken = true;
    await using server = modelServer((request) => (broken && promptOf(request) === "b" ? fail(400) : echo(request)));
    const [a, b, c] = ["a", "b", "c"].map((id) => ({ id, prompt: id }));
    using box = withTasks([a, b, c], server);
    const again = async (...flags) => {
      const { exitCode } = await box.phi([...BATCH, ...flags]);
      expect(sortedIds(results(box))).toEqual(["a", "b", "c"]);
      return { exitCode, asked: server.requests.splice(0).map(promptOf).sort() };
    };
    expect(await again()).toEqual({ exitCode: 1, asked: ["a", "b", "c"] });
    broken = false;
    box.write("tasks.jsonl", taskLines([{ prompt: "a", id: "a" }, b, { ...c, prompt: "c2" }]));
    expect(await again()).toEqual({ exitCode: 1, asked: ["c2"] });
    expect(await again("--retry-failed")).toEqual({ exitCode: 0, asked: ["b"] });
    expect(await again("--retry-failed")).toEqual({ exitCode: 0, asked: [] });
    expect(byId(box).c.text).toBe("Re: c2");
  });

  test("after kills at random moments, gives exactly one result for each id", async () => {
    let seed = 7;
    const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
    await using server = modelServer((request) => ({ reply: { text: promptOf(request), delayMs: random(4) } }));
    const tasks = numbered(150);
    using box = project({}, server.env());
    // The second round edits every task, so that kills also fall between a new result and the removal of the old.
    for (const suffix of ["", " edited"]) {
      box.write("tasks.jsonl", taskLines(tasks.map((task) => ({ ...task, prompt: task.prompt + suffix }))));
      for (let kills = 0; kills < 6; kills++) {
        const { child } = box.start([...BATCH, "--jobs", "10"]);
        const killAt = server.requests.length + random(30);
        await until(() => server.requests.length >= killAt || child.exitCode !== null);
        await Bun.sleep(random(20));
        child.kill("SIGKILL");
        await child.exited;
      }
      expect((await box.phi(BATCH)).exitCode).toBe(0);
      expect(
        results(box)
          .map(({ text }) => text)
          .sort(),
      ).toEqual(tasks.map(({ id }) => id + suffix).sort());
    }
  });

  test("a line that was cut short is dropped, and a file that is not phi's is left alone", async () => {
    await using server = modelServer(echo);
    using box = withTasks(numbered(2), server);
    await box.phi([...BATCH, "--jobs", "1"]);
    box.write("out/results.jsonl", box.read("out/results.jsonl").slice(0, -40));
    expect((await box.phi(BATCH)).exitCode).toBe(0);
    expect(sortedIds(results(box))).toEqual(["t0", "t1"]);
    expect(server.requests.map(promptOf)).toEqual(["t0", "t1", "t1"]);

    appendFileSync(box.path("out/results.jsonl"), '{"mine": true}\n');
    const before = box.read("out/results.jsonl");
    expect(await box.phi(BATCH)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("results.jsonl:3") });
    expect(box.read("out/results.jsonl")).toBe(before);
  });

  test("a second batch cannot have the folder, and an interrupted task has no result", async () => {
    await using server = modelServer((request) => (promptOf(request) === "t1" ? stall() : echo(request)));
    using box = withTasks(numbered(2), server);
    const first = box.start(BATCH);
    await until(() => results(box).length === 1 && server.requests.length === 2);
    expect(await box.phi(BATCH)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Another phi batch") });
    first.child.kill("SIGTERM");
    expect(await first.finished()).toMatchObject({ exitCode: 143, stdout: expect.stringMatching(/not run +- +1/) });
    expect(sortedIds(results(box))).toEqual(["t0"]);
  });
});

describe("bad input", () => {
  test("is listed by line, and nothing runs", async () => {
    await using server = modelServer([]);
    const bad = [
      ['{"id": "b", "prompt": ', "JSON"],
      ['{"id": "A", "prompt": "x"}', "taken by line 1"],
      ['{"id": "../up", "prompt": "x"}', 'id: it may not start with "/" or hold ".."'],
      ['{"id": "c", "promt": "x"}', "Did you mean prompt?"],
      ['{"id": "d", "prompt": "x", "timeout": "soon"}', "timeout: expected a duration"],
      ['{"id": "e", "prompt": "x", "mode": "full"}', "A task can only narrow"],
      ['{"id": "f", "prompt": "x", "cwd": "nowhere"}', "Cannot work in"],
      ['{"id": "g", "prompt": "x", "model": "nobody/m"}', "Unknown backend"],
      ['{"id": "h", "prompt": "x", "schema": {"typ": "object"}}', "unknown keyword typ"],
      ['{"id": "i", "prompt": "x", "repo": "https://me:hunter2@127.0.0.1/r"}', "holds a login"],
    ];
    const lines = ['{"id": "a", "prompt": "x"}', "", ...bad.map(([line]) => line)];
    using box = project({ "tasks.jsonl": lines.join("\n") }, server.env());
    const { exitCode, stderr } = await box.phi(BATCH);
    expect(exitCode).toBe(2);
    for (const [index, [, reason]] of bad.entries()) {
      expect(stderr.split("\n").find((line) => line.includes(`tasks.jsonl:${index + 3}:`))).toContain(reason);
    }
    expect(stderr).not.toContain("hunter2");
    expect(existsSync(box.path("out"))).toBe(false);
  });

  test("a BOM, CRLF and blank lines are fine, from a pipe too", async () => {
    await using server = modelServer(echo);
    using box = project({}, server.env());
    const stdin = `\ufeff${taskLines(numbered(2)).replaceAll("\n", "\r\n\r\n")}  `;
    expect((await box.phi(BATCH.with(1, "-"), { stdin })).exitCode).toBe(0);
    expect(sortedIds(results(box))).toEqual(["t0", "t1"]);
    expect((await box.shell("phi batch <(cat) --out other --tools none", { stdin })).exitCode).toBe(0);
    expect(sortedIds(results(box, "other"))).toEqual(["t0", "t1"]);
  });

  test("five alike failures at the start stop the batch, and five different ones do not", async () => {
    let alike = true;
    await using server = modelServer((_, index) =>
      fail(alike ? 401 : 400, { message: alike ? `Bad key in req_${index}` : "No".padEnd(index + 3, "o") }),
    );
    using box = withTasks(numbered(20), server);
    const stopped = await box.phi([...BATCH, "--jobs", "1"]);
    expect(stopped.exitCode).toBe(1);
    expect(stopped.stderr).toMatch(/first 5 tasks all failed in the same way: .*Bad key.*--retry-failed/);
    expect(server.requests).toHaveLength(5);
    alike = false;
    await box.phi([...BATCH, "--jobs", "1"]);
    expect(results(box)).toHaveLength(20);
  });

  test("a queue that is not there is an error that leaves out the password", async () => {
    const listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
    const queue = ["--queue", `redis://:hunter2@127.0.0.1:${listener.port}`];
    listener.stop(true);
    await using server = modelServer([]);
    using box = withTasks(numbered(1), server);
    for (const args of [BATCH, ["worker"]]) {
      const { exitCode, stderr } = await box.phi([...args, ...queue]);
      expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringContaining("Cannot reach the queue") });
      expect(stderr).not.toContain("hunter2");
    }
    const { stderr } = await box.phi([...BATCH, ...queue, "--retries", "1"]);
    expect(stderr).toContain("--retries does not go through a queue");
  });
});

describe("--budget", () => {
  // A dollar for each 1,000 tokens of output, of which a reply can have 1,000.
  const priced = (server) =>
    `{model: own/m, providers: {own: {baseUrl: "${server.url}/v1", cost: {input: 0, output: 1000}, maxOutputTokens: 1000}}}`;

  test("is overshot by less than one call with 200 tasks in flight, and counts earlier starts", async () => {
    await using server = modelServer((_, index) =>
      say("Done.", { usage: { output: index < 10 ? 10 : 1000 }, delayMs: 5 }),
    );
    using box = project({ "tasks.jsonl": taskLines(numbered(200)) });
    box.home.write(".phi/config.yaml", priced(server));
    const spend = async (budget) => {
      const { exitCode, stdout } = await box.phi([...BATCH, "--jobs", "200", "--budget", budget, "--json"]);
      const { cost, done, failed } = JSON.parse(stdout);
      expect({ done, failed }).toEqual({ done: server.requests.length, failed: 0 });
      return { exitCode, cost: Number(cost.toFixed(2)) };
    };
    expect(await spend("20")).toEqual({ exitCode: 3, cost: 20.1 });
    expect(await spend("20")).toEqual({ exitCode: 3, cost: 20.1 });
    expect(await spend("500")).toEqual({ exitCode: 0, cost: 190.1 });
  });

  test("a task that it cut short is run again by the next start", async () => {
    const usage = { output: 1000 };
    await using server = modelServer(({ lastResult }) =>
      lastResult ? say("Done.", { usage }) : call("ls", {}, { usage }),
    );
    using box = project({ "tasks.jsonl": taskLines(numbered(1)) });
    box.home.write(".phi/config.yaml", priced(server));
    expect((await box.phi([...BATCH, "--budget", "1"])).exitCode).toBe(3);
    expect(results(box)).toMatchObject([{ exitCode: 3, stopReason: "maxCost", cost: 1, error: { kind: "budget" } }]);
    expect((await box.phi([...BATCH, "--budget", "3"])).exitCode).toBe(0);
    expect(results(box)).toMatchObject([{ exitCode: 0, cost: 2 }]);
  });

  test("needs a price", async () => {
    await using server = modelServer([]);
    using box = withTasks(numbered(3), server);
    const { exitCode, stderr } = await box.phi([...BATCH, "--budget", "1", "-m", "local/m", "--base-url", server.url]);
    expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringContaining("--budget needs the price") });
  });
});

test("with a backend that takes four calls at once, all tasks get through, and few calls are refused", async () => {
  let [open, refused] = [0, 0];
  await using server = modelServer(async (request) => {
    if (open === 4) return (refused++, fail(429, { headers: { "retry-after": "0" } }));
    open++;
    await until(() => refused > 0);
    await Bun.sleep(20);
    open--;
    return echo(request);
  });
  using box = withTasks(numbered(80), server);
  expect((await box.phi([...BATCH, "--jobs", "40"])).exitCode).toBe(0);
  expect(refused).toBeWithin(1, 160);
});

test("a terminal gets a bar", async () => {
  let screen = "";
  await using server = modelServer(async (request) => {
    if (promptOf(request) === "t1") await until(() => screen.includes("left"));
    return echo(request);
  });
  using box = withTasks(numbered(2), server);
  const terminal = { cols: 100, rows: 20, data: (_, bytes) => void (screen += Buffer.from(bytes).toString()) };
  const { child } = box.start(BATCH, { terminal, stdin: undefined, stdout: undefined, stderr: undefined });
  expect(await child.exited).toBe(0);
  expect(screen).toMatch(/█{10}░{10} 1\/2: 1 done, 0 failed, \$0\.\d+, about \d+s left/);
});
