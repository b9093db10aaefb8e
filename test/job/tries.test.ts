import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { runJob } from "../../src/index.ts";
import { DONE, ONE_ATTEMPT, PATCH, repository, sh } from "../support/jobs.ts";
import { modelServer } from "../support/model-server/index.ts";
import { call, fail, stall } from "../support/model-server/script.ts";
import { project } from "../support/phi.ts";
import { js, underEach } from "../support/safety.ts";
import { sleeper, until } from "../support/wait.ts";

const FILES = { "a.txt": "wrong\n", "b.txt": "b\n", ".gitignore": "deps/\n" };
const VERIFY = ["--verify", "grep -q right a.txt", ...ONE_ATTEMPT];
const [CHEAP, STRONG] = ["anthropic/claude-sonnet-5-6", "anthropic/claude-opus-5-5"];
const FIX = "echo right > a.txt";

/** Each new conversation takes the next script, of commands and steps. It learns which from its first call. */
function triesServer(scripts) {
  let started = 0;
  return modelServer(({ messages }) => {
    const replies = messages.filter(({ role }) => role === "assistant");
    const number = replies.length > 0 ? Number(replies[0].text) : started++;
    const step = scripts[number][replies.length] ?? DONE;
    const usage = { input: 1000 * (number + 1), output: 10 };
    return typeof step === "string"
      ? call("bash", { command: step }, { text: String(number), usage })
      : typeof step === "function"
        ? step()
        : step;
  });
}

async function tries(box, scripts, flags, env = {}) {
  await using server = triesServer(scripts);
  const ran = await box.phi(["run", "--json", "-m", CHEAP, ...flags, "go"], { env: { ...server.env(), ...env } });
  return { ...ran.result, stderr: ran.stderr, events: ran.events, requests: server.requests };
}

test.each([{}, { PHI_COPY: "plain" }])(
  "with %j, each try starts afresh from one set-up and first check, up the ladder",
  async (env) => {
    using box = await repository(FILES);
    const look = "cat a.txt b.txt deps/*; ls";
    const scripts = [
      [`${look}; echo litter > b.txt; echo x >> deps/log; touch stray`],
      [look, call("give_up", { reason: "Too hard." })],
      [`${look}; ${FIX}`],
    ];
    const flags = [
      "--setup",
      "mkdir deps; echo set-up >> deps/log",
      "--verify",
      "echo check >> deps/log; grep -q right a.txt",
      ...ONE_ATTEMPT,
    ];
    const ran = await tries(
      box,
      scripts,
      [...flags, "--tries", "2", "--escalate", STRONG, "--report", "~/report.html"],
      env,
    );

    expect(ran.tries.map(({ model, exitCode }) => [model, exitCode])).toEqual([
      [CHEAP, 4],
      [CHEAP, 1],
      [STRONG, 0],
    ]);
    expect(ran).toMatchObject({
      exitCode: 0,
      model: STRONG,
      changed: ["a.txt"],
      sessionId: ran.tries[2].sessionId,
      verify: { before: "failed" },
    });
    const seen = ran.requests.filter(({ messages }) => messages.length === 3).map(({ lastResult }) => lastResult);
    expect(seen).toEqual(Array(3).fill(expect.stringMatching(/^wrong\nb\nset-up\ncheck\na.txt\nb.txt\ndeps\n/)));
    expect(new Set(ran.events.slice(0, -1).map((event) => event.try))).toEqual(new Set([1, 2, 3]));
    expect(ran.stderr).toMatch(/Try 1 of 4 failed with exit 4[^]*Try 3 of 4 passed/);
    expect(readFileSync(ran.tries[0].patch, "utf8")).toContain("+litter");
    expect(box.home.read("report.html")).toMatch(/exit 4 \(verifyFailed\)[^]*All tries/);
    expect(await sh(box, "git status --short; phi undo >&2; git status --short")).toBe(" M a.txt\n");
  },
);

test("if no try passes, the checkout and the patch stay empty", async () => {
  using box = await repository(FILES, "echo stale > ~/out.patch");
  const ran = await tries(box, [["echo 1 > b.txt"], ["echo 2 > b.txt"]], [...VERIFY, "--tries", "2", ...PATCH]);
  expect([ran.exitCode, box.home.read("out.patch"), await sh(box, "git status --short")]).toEqual([4, "", ""]);
});

test("if the user has changed the same file, nothing is overwritten and the patch is kept", async () => {
  using box = await repository(FILES);
  const ran = await tries(
    box,
    [[`${FIX}; echo new > b.txt`, () => (box.write("b.txt", "mine\n"), DONE)]],
    [...VERIFY, "--tries", "2"],
  );
  expect(ran).toMatchObject({ exitCode: 1, error: { kind: "conflict" } });
  expect([box.read("a.txt"), box.read("b.txt")]).toEqual(["wrong\n", "mine\n"]);
  expect(readFileSync(ran.patch, "utf8")).toContain("+right");
});

test("a try that uses up its share of a limit passes the job on, and what it leaves goes to the next", async () => {
  using box = await repository(FILES);
  const ran = await tries(box, [Array(9).fill("true"), ["true", FIX]], [...VERIFY, "--tries", "2", "--max-turns", "6"]);
  expect(ran).toMatchObject({ exitCode: 0, turns: 6, tries: [{ exitCode: 3 }, { exitCode: 0 }] });
});

test("a spent budget ends the job, and keeps the work", async () => {
  using box = await repository(FILES);
  const ran = await tries(box, [["echo half > b.txt"]], [...VERIFY, "--tries", "3", "--max-cost", "0.001"]);
  expect(ran).toMatchObject({ exitCode: 3, stopReason: "maxCost", tries: [{ exitCode: 3 }] });
  expect(readFileSync(ran.tries[0].patch, "utf8")).toContain("+half");
});

test("an outage is no failed try", async () => {
  using box = await repository(FILES);
  const ran = await tries(box, [[fail(503)]], [...VERIFY, "--escalate", STRONG, "--retries", "0"]);
  expect(ran).toMatchObject({ exitCode: 75, tries: [{ model: CHEAP }] });
});

test("a signal ends all racing tries, and keeps the work of each", async () => {
  using box = await repository(FILES);
  await using server = triesServer([0, 1].map((number) => [`echo ${number} > b.txt`, stall()]));
  const { child, finished } = box.start(["run", "--json", ...VERIFY, "--tries", "2", "--race", "go"], {
    env: server.env(),
  });
  await until(() => server.requests.length === 4);
  child.kill("SIGINT");
  const { result } = await finished();
  expect(result.exitCode).toBe(130);
  expect(result.tries.map(({ patch }) => /^\+\d/m.exec(readFileSync(patch, "utf8"))[0]).sort()).toEqual(["+0", "+1"]);
});

underEach(["bubblewrap", "landlock:4"], (kind) => {
  test.each(["workspace", "full"])(
    "in %s mode, racing tries can all use one port and one temporary file",
    async (mode) => {
      using box = await repository(FILES, "", { PHI_SANDBOX: kind });
      using free = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
      const { port } = free;
      free.stop();
      const serve = js(
        `const server = Bun.serve({ hostname: "127.0.0.1", port: ${port}, fetch() {} }); await Bun.sleep(300); server.stop()`,
      );
      const ran = await tries(
        box,
        Array(3).fill([`${mode === "full" ? "" : "mkdir $TMPDIR/lock &&"} ${serve} && echo served`]),
        [...VERIFY, "--tries", "3", "--race", "--mode", mode],
      );
      expect(ran.requests.flatMap(({ lastResult }) => lastResult?.split("\n")[0] ?? [])).toEqual(
        Array(3).fill("served"),
      );
    },
  );
});

test.each([
  [["--tries", "2"], "need --verify"],
  [[...VERIFY, "--tries", "2", "--session", "one"], "fresh conversation"],
  [[...VERIFY, "--escalate", "openai/gpt-6"], "OPENAI_API_KEY"],
])("%j is exit 2 before any model call", async (flags, reason) => {
  using box = await repository(FILES);
  expect(await tries(box, [], flags)).toMatchObject({
    exitCode: 2,
    requests: [],
    error: { message: expect.stringContaining(reason) },
  });
});

test("outside a repository, tries are exit 2", async () => {
  using box = project(FILES);
  const { exitCode, error } = await tries(box, [], [...VERIFY, "--tries", "2"]);
  expect([exitCode, error.message]).toEqual([2, expect.stringContaining("needs a git repository")]);
});

test("the library's runJob has tries and gives the patch", async () => {
  using box = await repository(FILES);
  await using server = triesServer([["echo 1 > b.txt"], [FIX]]);
  const options = {
    cwd: box.dir,
    env: { ...box.env, ...server.env() },
    verify: "grep -q right a.txt",
    verifyAttempts: 1,
    timeout: "5m",
  };
  const result = await runJob("go", { ...options, tries: 2, worktree: true });
  expect(result).toMatchObject({ exitCode: 0, changed: ["a.txt"], tries: [{ exitCode: 4 }, { exitCode: 0 }] });
  expect([Buffer.from(result.patchBytes).includes("+right"), box.read("a.txt")]).toEqual([true, "wrong\n"]);
  await expect(runJob("go", { ...options, verfy: "true" })).rejects.toThrow("no option verfy");
});

const RACES = fc.record({
  fates: fc.array(fc.constantFrom("passes", "fails", "gives up", "hangs"), { minLength: 2, maxLength: 4 }),
  race: fc.boolean(),
  copy: fc.constantFrom("", "plain"),
});

test.concurrent.each(
  await fc.sample(RACES, { numRuns: Number(process.env.PHI_TRIES_CASES ?? 8), seed: 1, unbiased: true }),
)("the cost is the sum of all tries, and nothing of a loser is left: %j", async ({ fates, race, copy }) => {
  using box = await repository(FILES, "mkdir ~/tmp");
  const background = sleeper();
  const mayHang = race && fates.includes("passes");
  const endings = {
    passes: [FIX],
    fails: [],
    "gives up": [call("give_up", { reason: "No." })],
    hangs: mayHang ? [stall()] : [],
  };
  const scripts = fates.map((fate, number) => [
    `echo ${fate} > try-${number}.txt; ${background.command} &`,
    ...endings[fate],
  ]);
  const flags = [...VERIFY, "--tries", String(fates.length), ...(race ? ["--race"] : [])];
  const ran = await tries(box, scripts, flags, { PHI_COPY: copy, TMPDIR: box.home.path("tmp") });

  const sum = (items) => items.reduce((total, { cost }) => total + cost, 0);
  expect(ran.cost).toBeCloseTo(sum(ran.tries), 9);
  expect(ran.cost).toBeCloseTo(sum(ran.events.filter(({ type }) => type === "agent_end")), 9);
  expect(ran.exitCode === 0).toBe(fates.includes("passes"));
  expect(await sh(box, "cat try-*.txt 2>/dev/null || true")).toBe(ran.exitCode === 0 ? "passes\n" : "");
  expect([background.pids(), await sh(box, "ls -A ~/tmp")]).toEqual([[], ""]);
});
