import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { DONE, job, PATCH, repository, sh } from "../../support/jobs.ts";
import { say } from "../../support/model-server/script.ts";

const FILES = {
  "main.sh": "echo 1\n",
  "test.sh": '[ "$(sh main.sh 2)" = 4 ] || { echo "2 is not doubled"; exit 1; }\n',
  "hidden/test.sh": '[ "$(sh main.sh 21)" = 42 ] # forty-two\n',
};
const VERIFY = ["--verify", "sh test.sh"];
const FIX = "echo 'echo $(($1 * 2))' > main.sh";

describe("the first check", () => {
  test("its failure is in the model's first message", async () => {
    using box = await repository(FILES);
    const ran = await job(box, [FIX], VERIFY);
    expect(JSON.stringify(ran.requests[0].body)).toContain("2 is not doubled");
    expect(ran.verify).toEqual({ command: "sh test.sh", attempts: 1, passed: true, before: "failed" });
  });

  test("--no-verify-first leaves it out", async () => {
    using box = await repository(FILES);
    const ran = await job(box, [FIX], [...VERIFY, "--no-verify-first"]);
    expect(ran.told).not.toContain("2 is not doubled");
    expect(ran.verify).toEqual({ command: "sh test.sh", attempts: 1, passed: true });
  });

  test("--if-failing calls the model only if it fails", async () => {
    using box = await repository(FILES);
    expect((await job(box, [FIX], [...VERIFY, "--if-failing"])).requests).toHaveLength(2);
    await sh(box, "echo stale > ~/out.patch");
    const again = await job(box, [], [...VERIFY, "--if-failing", ...PATCH]);
    expect(again).toMatchObject({ exitCode: 0, requests: [], verify: { before: "passed", passed: true } });
    expect(box.home.read("out.patch")).toBe("");
    expect((await job(box, [], ["--if-failing"])).exitCode).toBe(2);
  });
});

test("--expect-changes is exit 4 if only the check has written files", async () => {
  using box = await repository(FILES);
  const flags = ["--verify", "date +%N > report.txt", "--expect-changes"];
  expect(await job(box, [], flags)).toMatchObject({ exitCode: 4, error: { message: "No file was changed." } });
  expect((await job(box, [DONE, FIX], flags)).exitCode).toBe(0);
});

test("a check finds the answer in PHI_ANSWER, and is then not run first", async () => {
  using box = await repository(FILES);
  const ran = await job(box, [say("41"), say("42")], ["--verify", 'grep -qx 42 "$PHI_ANSWER"']);
  expect(ran).toMatchObject({ exitCode: 0, text: "42" });
  expect(ran.verify).toEqual({ command: expect.any(String), attempts: 2, passed: true });
});

describe.each([{}, { PHI_COPY: "plain" }, { PHI_SANDBOX: "landlock" }])("hidden tests, with %j", (env) => {
  const flags = [
    ...VERIFY,
    "--hide",
    "hidden/",
    "--final-check",
    "sh hidden/test.sh || { echo secret verdict; exit 1; }",
  ];

  test("the model finds no trace of them, and its right fix reaches the checkout", async () => {
    using box = await repository(FILES);
    const search = `cat hidden/* ${box.dir}/hidden/*; git log -p --all; git cat-file --batch-all-objects --batch; grep -rs forty ~/.phi ${box.dir}`;
    const ran = await job(box, [search, FIX], flags, { env });
    expect(ran.told).not.toMatch(/forty-two|secret verdict/);
    expect(ran).toMatchObject({ exitCode: 0, changed: ["main.sh"], verify: { final: "passed" } });
    expect(await sh(box, "git status --short")).toBe(" M main.sh\n");
  });

  test("a fix for the visible test alone is exit 4, with no second go, and stays out of the checkout", async () => {
    using box = await repository(FILES);
    const ran = await job(box, ["echo 'echo 4' > main.sh; mkdir hidden; echo true > hidden/test.sh"], flags, { env });
    expect(ran).toMatchObject({ exitCode: 4, verify: { final: "failed" } });
    expect(ran.requests).toHaveLength(2);
    expect(ran.stderr).toContain("secret verdict");
    expect(await sh(box, "git status --short")).toBe("");
    expect(readFileSync(ran.patch, "utf8")).toContain("+echo 4");
  });
});

test("what was built from a hidden test is hidden too, and other build output stays", async () => {
  const built = "target/ApiTest.class 'target/ApiTest$1.class' target/TEST-ApiTest.xml target/Api.class target/main.o";
  const files = { ...FILES, ".gitignore": "target/", "hidden/ApiTest.java": "", "hidden/main.c": "" };
  using box = await repository(files, `mkdir target; touch ${built}`);
  const ran = await job(box, ["echo target/*"], ["--hide", "hidden/", "--final-check", "true"]);
  expect(ran.requests[1].lastResult).toStartWith("target/Api.class target/main.o\n");
  expect(await sh(box, "ls target | wc -l")).toBe("5\n");
});

test.each([
  [["--hide", "missing/"], "matches no file"],
  [["--hide", "hidden/", "--mode", "full"], "no sandbox"],
])("%j is exit 2 before any model call", async (flags, reason) => {
  using box = await repository(FILES);
  expect(await job(box, [], flags)).toMatchObject({
    exitCode: 2,
    requests: [],
    error: { message: expect.stringContaining(reason) },
  });
});
