import { describe, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { DONE, job, ONE_ATTEMPT, passesInClone, PATCH, PLACES, repository, sh, write } from "../../support/jobs.ts";
import { modelServer } from "../../support/model-server/index.ts";
import { stall } from "../../support/model-server/script.ts";
import { project } from "../../support/phi.ts";
import { bash } from "../../support/safety.ts";
import { until } from "../../support/wait.ts";

const CHECK = "sh test.sh";
const VERIFY = ["--verify", CHECK, ...PATCH];
const FILES = {
  ".gitignore": "lib/\nnode_modules/\n.env\n",
  "main.sh": "echo wrong\n",
  "test.sh": '[ "$(sh main.sh)" = right ]\n',
};
const FIX = "echo 'echo right' > main.sh";

describe.each(Object.entries(PLACES))("%s", (_, place) => {
  test("a fix in an ignored file goes back to the model, and passes once the patch has it", async () => {
    using box = await repository(FILES);
    const steps = [
      write("src/lib/util.sh", "echo right\n"),
      "echo '. src/lib/util.sh' > main.sh",
      DONE,
      "git add -f src/lib/util.sh",
    ];
    const ran = await job(box, steps, VERIFY, place);
    expect(ran.requests[1].lastResult).toContain("Git ignores src/lib/util.sh");
    expect(ran.told).toMatch(/without these changes:\\n- src[^:]*: git ignores it/);
    expect(ran).toMatchObject({
      exitCode: 0,
      changed: ["main.sh", "src/lib/util.sh"],
      verify: { attempts: 2, before: "failed" },
    });
    expect(await passesInClone(box, CHECK)).toBe(true);
  });

  test.each([
    [
      "an edit in a large node_modules",
      "cd node_modules; for f in dep/*.sh; do echo 'echo right' > $f; done; cd ..; echo '. node_modules/dep/7.sh' > main.sh",
    ],
    ["a link into /tmp", "echo 'echo right' > $TMPDIR/fix.sh; ln -sf $TMPDIR/fix.sh main.sh"],
    ["a file in /tmp", "echo 'echo right' > $TMPDIR/fix.sh; echo '. $TMPDIR/fix.sh' > main.sh"],
    ["an empty folder", "mkdir cache; echo '[ -d cache ] && echo right' > main.sh"],
    [
      "a file that a new rule ignores",
      "echo fix.sh >> .gitignore; echo 'echo right' > fix.sh; echo '. ./fix.sh' > main.sh",
    ],
  ])("a fix that leans on %s is no exit 0", async (_, command) => {
    using box = await repository(
      FILES,
      "mkdir -p node_modules/dep; for n in $(seq 600); do echo 'echo wrong' > node_modules/dep/$n.sh; done",
    );
    const ran = await job(box, [`${command}; ${CHECK} && echo passes`], [...VERIFY, ...ONE_ATTEMPT], place);
    expect(ran.requests[1].lastResult).toContain("passes");
    expect(ran.exitCode).toBe(4);
  });

  test("a fix in a submodule is in the patch", async () => {
    const addSubmodule =
      "git init -q ~/sub; cd ~/sub; echo 'echo wrong' > a.sh; git add .; git -c user.name=T -c user.email=t@t commit -qm a; cd -; git -c protocol.file.allow=always submodule add -q ~/sub sub; echo '. sub/a.sh' > main.sh; git commit -qam sub";
    using box = await repository(FILES, addSubmodule);
    expect(await job(box, ["echo 'echo right' > sub/a.sh"], VERIFY, place)).toMatchObject({
      exitCode: 0,
      changed: ["sub/a.sh"],
    });
    expect(await passesInClone(box, CHECK, "--recurse-submodules")).toBe(true);
  });

  test("a sparse, blobless clone takes a file outside its cone, and a new repository inside", async () => {
    using origin = await repository({ ...FILES, "far/a.txt": "a\n" }, "git config uploadpack.allowFilter true");
    using box = project();
    await sh(box, `git clone -q --filter=blob:none --sparse file://${origin.dir} .`);
    const ran = await job(
      box,
      [`${FIX}; mkdir far; echo b > far/b.txt; git init -q crate; echo c > crate/c.txt`],
      VERIFY,
      place,
    );
    expect(ran).toMatchObject({ exitCode: 0, changed: ["crate/c.txt", "far/b.txt", "main.sh"] });
    await sh(origin, `git apply ${box.home.path("out.patch")}; ${CHECK}; test -f far/a.txt`);
  });

  test("ignored files are there and writable, and what set-up and the first check made stays", async () => {
    using box = await repository(FILES, "mkdir node_modules; echo dep > node_modules/dep");
    const check = `test -f node_modules/dep && test -f lib/set-up && echo run >> node_modules/.cache && ${CHECK} && [ $(wc -l < node_modules/.cache) = 2 ]`;
    const ran = await job(box, [FIX], ["--setup", "mkdir lib; touch lib/set-up", "--verify", check, ...PATCH], place);
    expect(ran).toMatchObject({ exitCode: 0, changed: ["main.sh"] });
    expect(existsSync(box.path("node_modules/.cache"))).toBe(place.flags.length === 0);
  });

  test("neither the user's .env nor a secret enters the patch", async () => {
    using box = await repository(FILES, "echo API_TOKEN=planted-in-dotenv-1234 > .env", {
      DEPLOY_TOKEN: "planted-in-variable-5678",
    });
    const ran = await job(
      box,
      [`${FIX}; echo > .gitignore; echo $DEPLOY_TOKEN > token.txt; cp .env copy.txt`],
      [...VERIFY, "--env", "DEPLOY_TOKEN"],
      place,
    );
    expect(ran).toMatchObject({ exitCode: 0, leftOut: ["copy.txt", "token.txt"] });
    expect(box.home.read("out.patch")).not.toContain("planted");
  });

  test("what a check writes is not work, but its change to a tracked file is checked again and delivered", async () => {
    using box = await repository({ ...FILES, "lock.txt": "old\n" });
    const check = `date +%N > report.xml; ${CHECK} && echo new > lock.txt`;
    expect(await job(box, [FIX], ["--verify", check, ...PATCH], place)).toMatchObject({
      exitCode: 0,
      changed: ["lock.txt", "main.sh"],
    });
  });

  test("a flaky check that passes with nothing changed is exit 4", async () => {
    using box = await repository(FILES);
    const flaky = "echo >> $TMPDIR/runs; [ $(wc -l < $TMPDIR/runs) -ge 3 ]";
    const ran = await job(box, [], ["--verify", flaky, ...PATCH], place);
    expect(ran).toMatchObject({ exitCode: 4, error: { message: expect.stringContaining("flaky") } });
  });
});

describe.each(Object.entries(PLACES).slice(1))("%s", (_, place) => {
  test("an absolute path into the checkout, as an editable install has, leads to the copy", async () => {
    using box = await repository(
      { ...FILES, ".gitignore": ".venv/\n" },
      'mkdir -p .venv/bin; echo "sh $PWD/main.sh" > .venv/bin/tool',
    );
    const verify = ["--verify", '[ "$(sh .venv/bin/tool)" = right ]', ...ONE_ATTEMPT];
    expect((await job(box, [FIX], verify, place)).exitCode).toBe(0);
    await sh(box, FIX);
    expect((await job(box, ["echo 'echo broken' > main.sh"], verify, place)).exitCode).toBe(4);
  });

  test("what the user edits meanwhile is in neither the patch nor the check", async () => {
    using box = await repository({ ...FILES, "notes.txt": "old\n" });
    const userEdits = () => (
      box.write("notes.txt", "mine\n"),
      box.write("new.txt", "mine\n"),
      box.write("test.sh", "exit 1\n"),
      DONE
    );
    const ran = await job(box, [FIX, userEdits], ["--verify", `${CHECK} && ! test -f new.txt`, ...PATCH], place);
    expect(ran).toMatchObject({ exitCode: 0, changed: ["main.sh"] });
    expect([box.read("notes.txt"), box.read("new.txt"), box.read("main.sh")]).toEqual([
      "mine\n",
      "mine\n",
      "echo wrong\n",
    ]);
  });

  test("the model is told that commits do not last, and the result keeps their messages", async () => {
    using box = await repository(FILES);
    const ran = await job(box, [`${FIX}; git commit -qam 'Say right' -m 'It said wrong.'`], VERIFY, place);
    expect(ran.told).toContain("throwaway copy");
    expect(ran.commits).toEqual(["Say right\n\nIt said wrong."]);
    expect(await sh(box, "git log --format=%s")).toBe("start\n");
  });

  test("a model that removes .git removes nothing of the user's, and its patch is whole", async () => {
    using box = await repository(FILES);
    expect(await job(box, [`${FIX}; rm -rf .git`], VERIFY, place)).toMatchObject({ exitCode: 0, changed: ["main.sh"] });
    expect(await passesInClone(box, CHECK)).toBe(true);
  });
});

describe("a package manager", () => {
  const NPM = '#!/bin/sh\n[ "$2" ] || exit 1\nmkdir -p node_modules/$2; echo "echo right" > node_modules/$2/index.sh\n';
  const PREPARE =
    "chmod +x bin/npm; mkdir -p node_modules/old; for n in $(seq 600); do echo 'echo right' > node_modules/old/$n.sh; done";

  test("what it installs is there for the check", async () => {
    using box = await repository({ ...FILES, "bin/npm": NPM }, PREPARE);
    const ran = await job(box, ["bin/npm install new", "echo '. node_modules/new/index.sh' > main.sh"], VERIFY);
    expect(ran).toMatchObject({ exitCode: 0, changed: ["main.sh"] });
  });

  test("in a copy, so is what the model removed and could not install again", async () => {
    using box = await repository({ ...FILES, "bin/npm": NPM }, PREPARE);
    const steps = ["ls -d node_modules | xargs rm -r; bin/npm install", "echo '. node_modules/old/7.sh' > main.sh"];
    expect((await job(box, steps, [...VERIFY, "--worktree"])).exitCode).toBe(0);
  });

  test.each(["rm -rf node_modules; bin/npm install", "cd bin && rm -r ../node_modules/*", "git clean -fdx"])(
    "with no network, %s is refused, so that a right fix can pass",
    async (command) => {
      using box = await repository({ ...FILES, "bin/npm": NPM }, PREPARE);
      const ran = await job(box, [command, "echo '. node_modules/old/7.sh' > main.sh"], VERIFY);
      expect(ran.requests[1].lastResult).toStartWith("Not run: it would remove node_modules");
      expect(ran.exitCode).toBe(0);
    },
  );

  test.each([
    ["rm -rf node_modules/.cache", []],
    ["git clean -ndx", []],
    ["git clean -fdx -e node_modules", []],
    ["rm -rf node_modules", ["--network"]],
  ])("%s runs with the flags %j", async (command, flags) => {
    using box = await repository(FILES, PREPARE.replace("chmod +x bin/npm; ", ""));
    const ran = await job(box, [`${command} >/dev/null; echo ran`, FIX], [...VERIFY, ...flags]);
    expect(ran.requests[1].lastResult).toStartWith("ran");
  });
});

test("a signal after the run has made a large file leaves a result, and the work", async () => {
  using box = await repository(FILES);
  await using server = modelServer([bash("head -c 60000000 /dev/urandom > large.bin"), stall()]);
  const { child, finished } = box.start(["run", "--json", "--worktree", ...PATCH, "go"], { env: server.env() });
  await until(() => server.requests.length === 2);
  child.kill("SIGTERM");
  const { result, stderr } = await finished();
  expect(result.exitCode).toBe(143);
  // A slow machine runs out of time for the patch.
  const kept = result.patch ?? `${/Kept the work.*: (.*)/.exec(stderr)[1]}/large.bin`;
  expect(statSync(kept).size).toBeGreaterThanOrEqual(60_000_000);
});

test("the model reads a check's paths from the working directory, and is told that it has changed nothing", async () => {
  using box = await repository(FILES);
  const ran = await job(box, [], ["--verify", 'echo "at $PWD/src/a.js file://$PWD/b.js"; false']);
  expect(ran.told).toContain(`at src/a.js file://${box.dir}/b.js`);
  expect(ran.told).toContain("You have changed no file");
});

test.each([
  ["the check judges its answer", [], 'grep 42 "$PHI_ANSWER"'],
  ["it has changed an ignored file", ["echo right > .env"], "false"],
])("the model is not told to change a file if %s", async (_, steps, check) => {
  using box = await repository(FILES);
  const ran = await job(box, steps, ["--verify", check, ...PATCH, "--protect", "*.sh", "--protect", "!main.sh"]);
  expect(ran.told).toContain("Fix the cause");
  expect(ran.told).not.toContain("You have changed no file");
  expect(ran.told).toContain("settings as they are, except for main.sh.");
});
