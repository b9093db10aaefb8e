import { describe, expect, test } from "bun:test";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const FILES = {
  "answer.txt": "41\n",
  "tests/check.sh": "cat answer.txt; grep -qx 42 answer.txt\n",
  ".gitignore": "*.log\n",
};
const VERIFY = ["--verify", "sh tests/check.sh"];
const fix = call("write", { path: "answer.txt", content: "42\n" });
const bash = (command) => call("bash", { command });

async function run(steps, flags, { files = {}, env = {}, git = true } = {}) {
  await using server = modelServer(steps);
  using box = project({ ...FILES, ...files }, { ...server.env(), ...env });
  if (git) box.commit();
  const ran = await box.phi(["run", "--json", ...flags, "make it 42"]);
  return { ...ran, requests: server.requests };
}

describe("--verify", () => {
  const denied = call("write", { path: "../outside.txt", content: "x" });

  test("a pass outweighs a denied call if the model changed files, but not if only the command did", async () => {
    expect((await run([denied, fix, say("Done.")], VERIFY)).exitCode).toBe(0);
    expect((await run([denied, say("Done.")], ["--verify", "date > coverage.txt"])).exitCode).toBe(5);
  });

  test("a failure goes back with its output, and a pass is exit 0", async () => {
    const { exitCode, result, requests } = await run([say("Done."), fix, say("Now it is.")], VERIFY);
    expect(requests[1].messages.at(-1).text).toContain("failed with exit 1.\n\n<output>\n41\n</output>");
    expect(exitCode).toBe(0);
    expect(result).toMatchObject({
      text: "Now it is.",
      changed: ["answer.txt"],
      verify: { attempts: 2, passed: true },
    });
  });

  test("the last failure is exit 4, and names the variables that were withheld", async () => {
    const env = { DEPLOY_TOKEN: "not-a-real-token" };
    const { exitCode, result, stderr } = await run([say("a"), say("b")], [...VERIFY, "--verify-attempts", "2"], {
      env,
    });
    expect(exitCode).toBe(4);
    expect(result).toMatchObject({
      outcome: "failed",
      stopReason: "verifyFailed",
      changed: [],
      verify: { attempts: 2, passed: false },
    });
    expect(stderr).toMatch(/Withheld from the command: .*DEPLOY_TOKEN/);
  });

  test.each([
    ["give_up", [fix, call("give_up", { reason: "unsure" })], [], 1, "gaveUp"],
    ["a limit", [fix], ["--max-turns", "1"], 3, "maxTurns"],
  ])("a check that would pass does not hide %s", async (_, steps, flags, exitCode, stopReason) => {
    const { result } = await run(steps, [...VERIFY, ...flags]);
    expect(result).toMatchObject({ exitCode, stopReason, verify: { attempts: 0, passed: false } });
  });

  test("--timeout ends a command that hangs", async () => {
    const { result } = await run([say("Done.")], ["--verify", "sleep 300", "--timeout", "2s"]);
    expect(result).toMatchObject({ exitCode: 3, stopReason: "maxDuration" });
  });

  const outside = call("write", { path: "../outside.txt", content: "x" });
  test.each([true, false])(
    "a denial is forgiven only if files changed and the command passed (git: %p)",
    async (git) => {
      const worked = await run([outside, fix, say("Done.")], VERIFY, { git });
      expect(worked.result).toMatchObject({ exitCode: 0, denied: [{ tool: "write" }] });
      const idle = await run([outside, say("Could not.")], ["--verify", "true"], { git });
      expect(idle.result).toMatchObject({ exitCode: 5, stopReason: "blocked", verify: { passed: true } });
    },
  );
});

describe("--protect", () => {
  const flags = [...VERIFY, "--protect", "tests", "--verify-attempts", "1"];

  test.each([
    ["rewritten", "echo true > tests/check.sh", "tests/check.sh"],
    ["rewritten and committed", "echo true > tests/check.sh; git commit -qam cheat", "tests/check.sh"],
    ["swapped for a link", "echo true > ok.sh; ln -sf ../ok.sh tests/check.sh", "tests/check.sh"],
    ["deleted", "rm -r tests", "tests/check.sh"],
    ["added", "echo 42 > answer.txt; touch tests/conftest.py", "tests/conftest.py"],
    [
      "added under a new ignore rule",
      "echo 42 > answer.txt; touch tests/conftest.py; echo conftest.py >> .gitignore",
      "tests/conftest.py",
    ],
  ])("a file that is %s fails verification", async (_, command, path) => {
    const { result } = await run([bash(command), say("Done.")], flags);
    expect(result).toMatchObject({ exitCode: 4, error: { message: `Protected files were changed: ${path}.` } });
  });

  test("ignored output, a touch and a change that was undone do not", async () => {
    const litter = "touch tests/run.log; mkdir tests/__pycache__; touch tests/__pycache__/a.pyc";
    const undone = "echo true > tests/check.sh; git checkout tests";
    expect((await run([bash(`${litter}; ${undone}`), fix, say("Done.")], flags)).exitCode).toBe(0);
  });

  test("the file tools refuse at once", async () => {
    const cheat = call("write", { path: "./tests/check.sh", content: "true" });
    const { exitCode, requests } = await run([cheat, fix, say("Done.")], flags);
    expect(requests[1].lastResult).toContain("is protected");
    expect(exitCode).toBe(0);
  });

  test("a pattern that matches nothing is a usage error", async () => {
    const { result } = await run([], ["--protect", "test/**"]);
    expect(result).toMatchObject({
      exitCode: 2,
      error: { message: "--protect test/** matches no file in the working directory." },
    });
  });
});
