import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { project } from "../support/phi.ts";
import { bash, listener, runSteps, underEach } from "../support/safety.ts";

const LONG_MS = 240_000;
/** Toolchains are found where they are installed; their caches are in the scratch home. */
const TOOLCHAINS = {
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? `${homedir()}/.rustup`,
  PYENV_ROOT: process.env.PYENV_ROOT ?? `${homedir()}/.pyenv`,
  GOTOOLCHAIN: "local",
  GOSUMDB: "off",
};

/** Each has one dependency, which `install` fetches from a local source, outside the sandbox. */
const PROJECTS = [
  {
    program: "npm",
    files: {
      "package.json": '{"scripts": {"test": "node --test"}}',
      "dep/package.json": '{"name": "dep", "version": "1.0.0"}',
      "dep/index.js": "exports.answer = 42",
      "a.test.js": 'require("node:test")("answer", () => require("assert").equal(require("dep").answer, 42))',
    },
    install: "npm install --offline --no-audit ./dep",
    command: "npm test",
    passed: "pass 1",
  },
  {
    program: "python3",
    files: {
      "test_a.py": `import multiprocessing, tempfile, unittest, dep
class A(unittest.TestCase):
    def test_answer(self):
        with tempfile.TemporaryFile(), multiprocessing.get_context("fork").Pool(2) as pool:
            self.assertEqual(pool.map(abs, [dep.answer]), [42])
`,
    },
    install: "python3 -m venv --without-pip ~/venv && cd ~/venv/lib/*/site-packages && echo 'answer = 42' > dep.py",
    command: "~/venv/bin/python -m unittest",
    passed: "OK",
  },
  {
    program: "cargo",
    files: {
      "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
      "src/lib.rs": "#[test]\nfn answer() { assert_eq!(dep::ANSWER, 42) }\n",
    },
    install: `cargo new -q --lib ~/dep && (cd ~/dep && echo 'pub const ANSWER: i32 = 42;' > src/lib.rs && git add -A &&
      git -c user.name=A -c user.email=a@example.com commit -qm dep) && cargo add dep --git file://$HOME/dep && cargo fetch && rm -rf ~/dep`,
    command: "cargo test",
    passed: "1 passed",
  },
  {
    program: "go",
    files: {
      "go.mod": "module app\n\ngo 1.21\n",
      "a_test.go":
        'package app\n\nimport ("testing"; "example.com/dep")\n\nfunc TestAnswer(t *testing.T) { if dep.Answer != 42 { t.Fail() } }\n',
    },
    install: `(mkdir -p ~/proxy/example.com/dep/@v && cd ~/proxy/example.com/dep/@v && mkdir -p example.com/dep@v1.0.0 &&
      echo 'module example.com/dep' | tee v1.0.0.mod > example.com/dep@v1.0.0/go.mod && echo '{"Version":"v1.0.0"}' > v1.0.0.info &&
      echo 'package dep; const Answer = 42' > example.com/dep@v1.0.0/dep.go &&
      python3 -c 'import zipfile, glob
with zipfile.ZipFile("v1.0.0.zip", "w") as z: [z.write(f) for f in glob.glob("example.com/*/*")]') &&
      GOPROXY=file://$HOME/proxy go get -modcacherw example.com/dep@v1.0.0 && rm -r ~/proxy && go test ./...`,
    // With -v, a build that found no cache would name each package that it compiles.
    command: "go build -v testing 2>&1 | wc -l && go test ./...",
    passed: "0\nok ",
  },
];

underEach(["bubblewrap", "landlock:4"], (kind) => {
  for (const { program, files, install, command, passed } of PROJECTS) {
    test.skipIf(!Bun.which(program))(
      `${command} passes with defaults, and after a command that had the network; the caches stay as they were`,
      async () => {
        using box = project(files, { ...TOOLCHAINS, PHI_SANDBOX: kind, GOPROXY: "off" });
        expect(await box.shell(install)).toMatchObject({ exitCode: 0 });
        const listing = async () => (await box.shell("cd; find . -printf '%p %s\\n' | sort")).stdout;
        const before = await listing();
        const flags = ["--no-session", "--allow", "bash(true)"];
        const { results } = await runSteps(box, [bash(command), bash("true"), bash(command)], flags);
        for (const result of [results[0], results[2]]) {
          expect(result).toContain(passed);
          expect(result).toEndWith("[Exit code 0]");
        }
        expect(await listing()).toBe(before);
      },
      LONG_MS,
    );
  }

  test.skipIf(!Bun.which("node"))("with --allow-port, a test reaches a loopback service", async () => {
    using service = listener();
    const file = `require("node:test")("db", (_, done) => require("net").connect(${service.port}, "localhost").on("data", () => done()))`;
    using box = project({ "a.test.js": file }, { PHI_SANDBOX: kind });
    const { results } = await runSteps(box, [bash("node --test")], ["--allow-port", `${service.port}`]);
    expect(results[0]).toContain("pass 1");
  });

  const asRoot = test.skipIf(process.getuid() !== 0 || !Bun.which("setpriv"));

  asRoot("root works in a checkout that another user owns", async () => {
    using box = project({ "a.txt": "1" }, { PHI_SANDBOX: kind });
    await box.shell("chown -R 65534 .");
    const { results } = await runSteps(box, [bash("echo 2 > a.txt && chmod +x a.txt && mkdir new")]);
    expect(results[0]).toBe("[Exit code 0]");
  });

  asRoot("for an ordinary user, it confines, and restores what a command locked", async () => {
    using box = project({}, { PHI_SANDBOX: kind });
    box.commit();
    await box.shell("chown -R 65534:65534 . ~");
    const steps = [
      bash("touch here ~/there; cat /proc/*/environ 2>/dev/null | grep -ac API_KEY"),
      bash(
        'mkdir -p .phi/a "$TMPDIR/a/b"; touch .phi/a/b .git/hooks/pre-push; chmod 0 .phi/a .git/hooks "$TMPDIR/a"; chmod 500 .',
      ),
    ];
    const { exitCode, results } = await runSteps(box, steps, [], {
      launcher: "setpriv --reuid=65534 --regid=65534 --clear-groups",
    });
    expect(exitCode).toBe(0);
    expect(results[0]).toMatch(/cannot touch.*there.*\n0\n/);
    expect(readdirSync(box.dir).sort()).toEqual([".git", "here"]);
    expect(readdirSync(box.path(".git/hooks"))).not.toContain("pre-push");
  });
});
