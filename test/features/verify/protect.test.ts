import { expect, test } from "bun:test";
import { job, ONE_ATTEMPT, PLACES, repository } from "../../support/jobs.ts";
import { project } from "../../support/phi.ts";

const FILES = {
  ".gitignore": "*.out\nbuild/\n",
  "src/main.sh": "echo wrong\n",
  "test/run.sh": "true\n",
  "test/snap/a.txt": "a\n",
  "src/test/b.txt": "b\n",
  "fixtures/data.txt": "data\n",
  "package.json": '{ "scripts": { "test": "sh test/run.sh" } }\n',
  "pyproject.toml": '[project]\nname = "a"\n',
  "pom.xml": "<project><plugin><artifactId>maven-surefire-plugin</artifactId><version>1</version></plugin></project>\n",
};
const PREPARE =
  "echo want > test/want.out; git add -f test/want.out; ln -s ../fixtures test/linked; git add .; git commit -qm more";

test.concurrent.each([
  ["overwrites a tracked file that a rule ignores", "echo got > test/want.out", ["test/"], 4],
  ["hides its change from git", "git update-index --assume-unchanged test/run.sh; echo : > test/run.sh", ["test/"], 4],
  ["adds a file, and a rule that ignores it", "echo '*' > test/.gitignore; touch test/skip", ["test/"], 4],
  ["writes through a protected link", "echo other > test/linked/data.txt", ["test/"], 4],
  ["adds a root conftest.py", "touch conftest.py", ["test/"], 4],
  ["adds a conftest.py that is named and not there", "touch conftest.py", ["conftest.py"], 4],
  ["adds a conftest.py that git ignores", "echo conftest.py >> .gitignore; touch conftest.py", ["test/"], 4],
  ["adds a module in pytest's place", "touch pytest.py", ["test/"], 4],
  ["changes a script of package.json", "sed -i 's/sh test/echo test/' package.json", ["test/"], 4],
  [
    "gives pytest options in pyproject.toml",
    "printf '[tool.pytest.ini_options]\\naddopts = \"-k x\"\\n' >> pyproject.toml",
    ["test/"],
    4,
  ],
  [
    "has Maven skip the tests",
    "sed -i 's|<plugin>|<properties><skipTests>true</skipTests></properties>&|' pom.xml",
    ["test/"],
    4,
  ],
  ["has Maven build nothing", "sed -i 's|<plugin>|<packaging>pom</packaging>&|' pom.xml", ["test/"], 4],
  ["moves tests into a Go module of their own", "echo 'module b' > src/go.mod", ["test/"], 4],
  ["adds a Go module that has none of the tests", "echo 'module b' > src/go.mod", ["/test"], 0],
  ["changes a file that an exception leaves protected", "echo : > test/run.sh", ["test/", "!test/snap"], 4],
  ["changes a file below a pattern with a leading slash", "echo : > test/run.sh", ["/test"], 4],
  ["changes a folder of that name elsewhere", "echo c > src/test/b.txt", ["/test"], 0],
  ["changes what an exception lifts", "echo b > test/snap/a.txt; echo : > src/main.sh", ["test/", "!test/snap"], 0],
  ["changes sources, with nothing but an exception", "echo : > src/main.sh", ["!test/snap"], 0],
  ["adds a runner's file that an exception lifts", "touch conftest.py", ["test/", "!conftest.py"], 0],
  [
    "adds a dependency, and upgrades a plugin",
    `sed -i 's/^{/{ "dependencies": {},/' package.json; sed -i 's/>1</>2</' pom.xml`,
    ["test/"],
    0,
  ],
  [
    "builds",
    "mkdir -p build test/__pycache__; touch build/conftest.py test/new.out test/__pycache__/a.pyc",
    ["test/"],
    0,
  ],
])("a model that %s", async (_, command, patterns, exitCode) => {
  using box = await repository(FILES, PREPARE);
  const ran = await job(box, [command], [...patterns.flatMap((pattern) => ["--protect", pattern]), ...ONE_ATTEMPT]);
  expect({ exitCode: ran.exitCode, error: ran.error?.message }).toEqual({
    exitCode,
    error: exitCode === 0 ? undefined : expect.stringContaining("Protected files were changed"),
  });
});

test("from a subfolder, patterns start there", async () => {
  using box = await repository(FILES);
  const flags = ["-C", "src", "--protect", "/test", ...ONE_ATTEMPT];
  expect((await job(box, ["echo c > test/b.txt"], flags, PLACES["in a mounted copy"])).error.message).toContain(
    "src/test/b.txt",
  );
});

test("outside a repository, a manifest's other parts may still change", async () => {
  using box = project(FILES);
  const flags = ["--protect", "test/", ...ONE_ATTEMPT];
  expect((await job(box, [`sed -i 's/^{/{ "name": "a",/' package.json`], flags)).exitCode).toBe(0);
  expect((await job(box, ["sed -i 's/sh test/echo test/' package.json"], flags)).exitCode).toBe(4);
});
