import { expect, test } from "bun:test";
import { join } from "node:path";
import { project } from "../support/phi.ts";
import { localRegistry } from "../support/registry.ts";
import { bash, runSteps, underEach } from "../support/safety.ts";

const TOKEN = "registry-token-0123456789";
const MODULES = join(import.meta.dir, "node_modules");
const REQUIRE = `node -p 'require("dep")'`;

const withNpmrc = (program, install) => ({
  variable: "NPM_TOKEN",
  configure(box, { url, host }) {
    box.home.write(".npmrc", `registry=${url}/npm/\nalways-auth=true\n//${host}/:_authToken=\${NPM_TOKEN}\n`);
    box.env.NPM_TOKEN = TOKEN;
  },
  setup: `${program} ${install}`,
  show: `${program} run show`,
});

const MANAGERS = {
  npm: withNpmrc("npm", "install --no-audit --no-update-notifier"),
  pnpm: withNpmrc(`node ${MODULES}/pnpm/bin/pnpm.cjs`, "install"),
  pip: {
    variable: "PIP_INDEX_URL",
    configure: (box, { host }) => void (box.env.PIP_INDEX_URL = `http://me:${TOKEN}@${host}/simple`),
    setup: "/usr/bin/pip3 install --disable-pip-version-check -t lib dep",
    show: "PYTHONPATH=lib /usr/bin/python3 -c 'import dep; print(dep.version)'",
  },
};
const FILES = { "package.json": JSON.stringify({ dependencies: { dep: "1.1.0" }, scripts: { show: REQUIRE } }) };

underEach(["bubblewrap", "landlock:4"], (kind) => {
  test.each(Object.keys(MANAGERS))("%s asks the user's registry, and logs in with --setup-env", async (name) => {
    const { variable, configure, setup, show } = MANAGERS[name];
    await using served = await localRegistry(TOKEN);
    using box = project(FILES, { PHI_SANDBOX: kind });
    configure(box, served);
    const flags = ["--setup", setup, "--allow-host", served.host];

    const refused = await runSteps(box, [], flags);
    expect([refused.exitCode, refused.stderr]).toEqual([2, expect.stringContaining(`--setup-env ${variable}`)]);
    expect(served.requested).not.toBeEmpty();

    const steps = [bash(show), bash(`env | grep -c ${TOKEN.slice(-10)}`)];
    const { results, stdout, stderr } = await runSteps(box, steps, [...flags, "--setup-env", variable]);
    expect(results).toEqual([expect.stringContaining("dep 1.1.0\n"), expect.stringMatching(/^0\n/)]);
    expect(stdout + stderr).not.toContain(TOKEN);
  });

  test("Yarn runs a script though its config refers to a token that commands do not get", async () => {
    const files = {
      "package.json": '{"scripts": {"show": "echo ran"}}',
      ".npmrc": "//a.example/:_authToken=${NPM_TOKEN}",
    };
    using box = project(files, { PHI_SANDBOX: kind, NPM_TOKEN: TOKEN });
    const { results } = await runSteps(box, [bash(`node ${MODULES}/yarn/bin/yarn.js --offline -s show`)]);
    expect(results[0]).toEndWith("ran\n[Exit code 0]");
  });
});
