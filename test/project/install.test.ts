import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { version } from "../../package.json";
import { PHI, project } from "../support/phi.ts";

const INSTALL = join(import.meta.dir, "../../scripts/install");
const OLD_PHI = "#!/bin/sh\necho 0.0.1\n";

test("the installer puts a binary in ~/.local/bin when that is on the PATH", async () => {
  using box = project();
  const env = { PATH: `${box.home.path(".local/bin")}:${box.env.PATH}` };
  const { stdout, stderr } = await box.shell(`${INSTALL} ${PHI} && command phi --version`, { env });
  expect(stdout).toBe(`Installed phi ${version} as ${box.home.path(".local/bin/phi")}. Try: phi demo\n${version}\n`);
  expect(stderr).toBe("");
});

test("it says so when the folder is not on the PATH, or another phi comes first", async () => {
  using box = project({ download: "#!/bin/sh\necho 0.0.2\n" });
  box.write("other/phi", OLD_PHI, { mode: 0o755 });
  const install = `${INSTALL} --dir 'my bin' download`;
  expect((await box.shell(install)).stderr).toContain(`export PATH="${box.path("my bin")}:$PATH"`);
  const env = { PATH: `${box.path("other")}:${box.path("my bin")}:${box.env.PATH}` };
  expect((await box.shell(install, { env })).stderr).toBe(`${box.path("other/phi")} comes before it on the PATH.\n`);
});

test.each([
  ["Error loading shared library libstdc++.so.6: No such file or directory", "apk add libstdc++ libgcc"],
  ["Illegal instruction", "download does not run on this machine: Illegal instruction"],
])("a binary that fails with %p leaves the installed one alone", async (failure, advice) => {
  using box = project({ "bin/phi": OLD_PHI, download: `#!/bin/sh\necho '${failure}' >&2\nexit 127\n` });
  const { exitCode, stdout, stderr } = await box.shell(`${INSTALL} --dir bin download`);
  expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: "" });
  expect(stderr).toContain(advice);
  expect(readdirSync(box.path("bin"))).toEqual(["phi"]);
  expect(box.read("bin/phi")).toBe(OLD_PHI);
});

test.each(["--dri bin", "--dir", "--dir bin missing"])("install %s is a usage error", async (args) => {
  using box = project();
  expect(await box.shell(`${INSTALL} ${args}`)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/^error: /),
  });
});

// Only root can become a user that the system does not know.
test.if(process.getuid() === 0 && process.platform === "linux")(
  "with no home at all, phi says what to set",
  async () => {
    using box = project();
    const asNobody = `env -u HOME setpriv --reuid 54321 --regid 54321 --clear-groups ${PHI}`;
    for (const args of ["sessions list", "metrics summary", "run hi -m local/m --base-url http://127.0.0.1:1"]) {
      const { exitCode, stderr } = await box.shell(`cd /; ${asNobody} ${args}`);
      expect({ exitCode, stderr }).toEqual({
        exitCode: 2,
        stderr: expect.stringMatching(/^error: HOME is not set.*\n$/),
      });
    }
  },
);
