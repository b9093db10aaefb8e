import { afterAll, beforeAll, expect, test } from "bun:test";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { inOwnNetwork, usersProxy } from "../support/own-network.ts";
import { project } from "../support/phi.ts";
import { REGISTRY, registry } from "../support/registry.ts";
import { bash, runSteps, underEach } from "../support/safety.ts";
import { underEachAsEach } from "../support/users.ts";

const MODULES = join(import.meta.dir, "node_modules");
const PNPM = `node ${MODULES}/pnpm/bin/pnpm.cjs`;
const NODE = { "package.json": '{"name": "app"}', ".npmrc": `registry=${REGISTRY}/npm/\n` };
const REQUIRE = `node -p 'require("dep")'`;
const IMPORT = `.venv/bin/python -c 'import dep; print(dep.version)'`;
const yarn = (path) => (args) => `node ${MODULES}/${path}/bin/yarn.js ${args}`;
const [classic, berry] = [yarn("yarn"), yarn("@yarnpkg/cli-dist")];

/** `install` gets a version of `dep`, and `show` prints the one that the project has. Without it, `install` does. */
const MANAGERS = {
  npm: { files: NODE, install: (version) => `npm install --no-audit dep@${version}`, show: REQUIRE },
  pnpm: { program: "node", files: NODE, install: (version) => `${PNPM} add dep@${version}`, show: REQUIRE },
  "Yarn 1": { program: "node", files: NODE, install: (version) => classic(`add dep@${version}`), show: REQUIRE },
  "Yarn 4": {
    program: "node",
    files: { ...NODE, "yarn.lock": "", ".yarnrc.yml": `npmRegistryServer: ${REGISTRY}/npm\nenableTelemetry: false\n` },
    install: (version) => berry(`add dep@${version}`),
    show: `node -r ./.pnp.cjs -p 'require("dep")'`,
  },
  bun: { files: NODE, install: (version) => `bun add dep@${version}`, show: REQUIRE },
  pip: {
    program: "python3",
    install: (version) =>
      `python3 -m pip install --isolated --cert $PIP_CERT -U -t lib -i ${REGISTRY}/simple dep==${version}`,
    show: `PYTHONPATH=lib python3 -c 'import dep; print(dep.version)'`,
  },
  uv: {
    files: {
      "pyproject.toml": `[project]\nname = "app"\nversion = "0"\n[[tool.uv.index]]\nurl = "${REGISTRY}/simple"\ndefault = true\n`,
    },
    install: (version) => `uv add dep==${version}`,
    show: IMPORT,
  },
  cargo: {
    files: {
      "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
      ".cargo/config.toml": `[registries.own]\nindex = "sparse+${REGISTRY}/crates/"\n`,
      "src/main.rs": 'fn main() { println!("{}", dep::VERSION) }',
    },
    install: (version) => `cargo add --registry own dep@=${version} && cargo fetch`,
    show: "cargo run -q",
  },
  go: {
    files: {
      "go.mod": "module app\n\ngo 1.19\n",
      "main.go": 'package main\n\nimport "example.test/dep"\n\nfunc main() { println(dep.Version) }\n',
    },
    env: { GOPROXY: `${REGISTRY}/go`, GOSUMDB: "off", GOTOOLCHAIN: "local", GOFLAGS: "-modcacherw" },
    install: (version) => `go get example.test/dep@v${version}`,
    show: "cat $(go list -f '{{.Dir}}' example.test/dep)/dep.go",
  },
  mvn: {
    files: {
      "pom.xml": `<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><name>\${dep}</name>
        <parent><groupId>test.example</groupId><artifactId>parent</artifactId><version>0</version><relativePath/></parent>
        <repositories><repository><id>central</id><url>${REGISTRY}/maven</url></repository></repositories></project>`,
      // In place of the machine's, which may name a mirror.
      "settings.xml": "<settings/>",
    },
    install: (version) => `sed -i 's|<version>[^<]*|<version>${version}|' pom.xml && mvn -B -gs settings.xml validate`,
  },
  gradle: {
    // Each start takes seconds, so it meets only the stricter sandbox.
    only: "landlock:4",
    files: {
      "settings.gradle": "",
      "build.gradle": `repositories { maven { url = "${REGISTRY}/maven" } }
        configurations { lib }
        dependencies { lib "test.example:dep:0" }
        tasks.register("show") { doLast { println zipTree(configurations.lib.singleFile).singleFile.text } }`,
    },
    install: (version) => `sed -i 's|dep:[0-9.]*|dep:${version}|' build.gradle && gradle -q show`,
    env: { GRADLE_OPTS: "-Dorg.gradle.daemon=false" },
  },
  git: {
    install: (version) => `rm -rf dep && git clone -q -b v${version} ${REGISTRY}/dep.git dep`,
    show: "cat dep/version.txt",
  },
};

inOwnNetwork(import.meta.path, () => {
  let served;
  beforeAll(async () => void (served = await registry()));
  afterAll(() => served[Symbol.asyncDispose]());

  function machine(checkout, { files = {}, env = {} }) {
    const { TRUST_FOR_JAVA, ...trust } = served.env;
    const toolchains = { RUSTUP_HOME: process.env.RUSTUP_HOME ?? `${homedir()}/.rustup`, UV_PYTHON_DOWNLOADS: "never" };
    const box = checkout(files, { ...toolchains, ...trust, ...env });
    // Java would take the home folder from the user database.
    box.env.JAVA_TOOL_OPTIONS = `${TRUST_FOR_JAVA} -Duser.home=${box.home.dir} -XX:TieredStopAtLevel=1`;
    // As root, Yarn 1 would keep its cache in /usr/local.
    box.env.XDG_CACHE_HOME = box.home.path(".cache");
    return box;
  }
  const homeOf = async (box) =>
    (
      await box.shell(
        "cd; find . -path ./.phi -prune -o -path ./.gradle/daemon -prune -o ! -type d -printf '%p %s\\n' | sort",
      )
    ).stdout;
  const succeeds = async (box, script) => {
    const { exitCode, stdout, stderr } = await box.shell(script);
    expect(exitCode === 0 ? "" : stdout + stderr).toBe("");
    return stdout;
  };

  underEach(["bubblewrap:4", "landlock:4"], (kind) => {
    const isBehindProxy = kind === "landlock:4";
    for (const [name, manager] of Object.entries(MANAGERS)) {
      const { program = name, install, show, only = kind } = manager;
      if (only !== kind) continue;
      test.skipIf(!Bun.which(program) && !process.env.PHI_TEST_NO_SKIPS)(
        `${name} upgrades a dependency through --allow-host${isBehindProxy ? " and the user's proxy" : ""}, and plants nothing at home`,
        async () => {
          using box = machine((files, env) => project(files, { ...env, PHI_SANDBOX: kind }), manager);
          await using proxy = await usersProxy();
          await succeeds(box, install("1.0.0"));
          const before = await homeOf(box);
          const flags = ["--allow-host", new URL(REGISTRY).host];
          const steps = [install("1.1.0"), show ?? []].flat().map(bash);
          const { results } = await runSteps(box, steps, flags, { env: isBehindProxy ? proxy.env : {} });
          for (const result of results) {
            expect(result).toEndWith("[Exit code 0]");
            expect(result).not.toContain("The sandbox");
          }
          expect(results.at(-1)).toContain("dep 1.1.0");
          expect(proxy.hosts.size).toBe(isBehindProxy ? 1 : 0);
          expect(await homeOf(box)).toBe(before);
          if (show) expect(await succeeds(box, show)).toContain("dep 1.1.0");
        },
      );
    }
  });

  underEachAsEach(({ checkout, run }) => {
    test("an allowed pnpm add works, and so does pnpm there afterwards", async () => {
      using box = machine(checkout, { files: NODE, env: { CI: "true" } });
      const installGlobally = `mkdir -p ~/.npm-global/{bin,lib/node_modules} && cd ~/.npm-global &&
        cp -r ${MODULES}/pnpm lib/node_modules && chmod -R a+rX . && ln -s ../lib/node_modules/pnpm/bin/pnpm.cjs bin/pnpm`;
      await succeeds(box, installGlobally);
      box.env.PATH = `${box.home.path(".npm-global/bin")}:${dirname(Bun.which("node"))}:/usr/bin:/bin`;
      await succeeds(box, "pnpm add dep@1.0.0");
      const before = await homeOf(box);
      const { results } = await run(box, [bash("pnpm add dep@1.1.0"), bash(REQUIRE)], ["--allow", "bash(pnpm add *)"]);
      expect(results[0]).toEndWith("[Exit code 0]");
      expect(results[1]).toBe("dep 1.1.0\n[Exit code 0]");
      expect(await homeOf(box)).toBe(before);
      expect(await succeeds(box, `${REQUIRE} && pnpm add dep@1.0.0 >&2 && ${REQUIRE}`)).toBe("dep 1.1.0\ndep 1.0.0\n");
    });
  });
});
