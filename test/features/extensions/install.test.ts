import { expect, test } from "bun:test";
import { existsSync, readdirSync, renameSync, statSync, utimesSync } from "node:fs";
import { fakeGitHub, PLATFORM, tarball } from "../../support/extensions-github.ts";
import { sdkScript } from "../../support/extensions.ts";
import { project } from "../../support/phi.ts";
import { until } from "../../support/wait.ts";

/** An extension whose model answers with its version. */
const tree = (version, prefix = "") => ({
  [`${prefix}phi.yaml`]: "name: hello\nversion: 0.0.1\nexec: main.ts\n",
  [`${prefix}main.ts`]: sdkScript(`models: { version: { *stream() { yield { content: "${version}" }; } } }`),
});

function setUp(env = {}) {
  const github = fakeGitHub();
  const user = project({}, { ...github.env, ...env });
  const path = (name = "") => user.home.path(".phi/extensions", name);
  return {
    github,
    user,
    path,
    plugin: (...args) => user.phi(["plugin", ...args]),
    folders: () => (existsSync(path()) ? readdirSync(path()).sort() : []),
    record: () => JSON.parse(user.home.read(".phi/extensions/greet/.phi-install.json")),
    running: async () => (await user.phi(["run", "-m", "extension/version", "go"])).stdout.trim(),
    async [Symbol.asyncDispose]() {
      user[Symbol.dispose]();
      await github[Symbol.asyncDispose]();
    },
  };
}

test("a release is installed, listed, run and removed", async () => {
  await using rig = setUp({ GITHUB_TOKEN: "dummy-token" });
  rig.github.release("greet", "v1.0.0", tree("one", "./greet-1.0.0/"));
  rig.user.home.write(".phi/extensions/mine/phi.yaml", "exec: x\nversion: 2.10\nenabled: false");

  const installed = await rig.plugin("install", `${rig.github.env.GITHUB_SERVER_URL}/acme/greet.git`);
  expect(installed).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("your rights") });
  expect(rig.record()).toMatchObject({
    spec: { owner: "acme", repo: "greet" },
    source: "release",
    release_tag: "v1.0.0",
  });
  expect(["main.ts", ".phi-install.json"].map((name) => statSync(rig.path(`greet/${name}`)).mode & 0o777)).toEqual([
    0o755, 0o600,
  ]);
  expect(new Set(rig.github.requests.map(({ server, token }) => `${server} ${token}`))).toEqual(
    new Set(["api Bearer dummy-token", "storage null"]),
  );
  expect(await rig.running()).toBe("one");

  expect((await rig.plugin("list")).stdout).toBe(
    `hello\tv1.0.0\trelease\t${rig.path("greet")}\nmine\t2.10\tmanual\t${rig.path("mine")}\n`,
  );
  expect(JSON.parse((await rig.plugin("list", "--json")).stdout)).toMatchObject([
    { repository: "acme/greet" },
    { enabled: false },
  ]);
  expect((await rig.plugin("install", "acme/greet")).stderr).toContain("exists already");
  expect((await rig.plugin("remove", "mine")).stderr).toContain("did not install");
  expect((await rig.plugin("rm", "acme/greet")).exitCode).toBe(0);
  expect(rig.folders()).toEqual(["mine"]);
});

test("the token does not go to an address that a release names", async () => {
  await using rig = setUp({ GITHUB_TOKEN: "dummy-token" });
  const name = `greet_1_${PLATFORM}.tar.gz`;
  rig.github.release("greet", "v1", tree("one"));
  const assets = [{ name, browser_download_url: `${rig.github.storageUrl}/greet/v1/${name}` }];
  rig.github.respond = (server) => (server === "api" ? Response.json({ tag_name: "v1", assets }) : undefined);
  expect((await rig.plugin("install", "acme/greet")).exitCode).toBe(0);
  expect(rig.github.requests.at(-1)).toMatchObject({ server: "storage", token: null });
});

test("GH_TOKEN is sent too, and an archive that does not match GitHub's digest installs nothing", async () => {
  await using rig = setUp({ GH_TOKEN: "dummy-token" });
  rig.github.release("greet", "v1", tree("one"), (assets, name) => ({ [name]: assets[name] }));
  rig.github.respond = (server) => (server === "storage" ? new Response(tarball(tree("other"))) : undefined);
  expect((await rig.plugin("install", "acme/greet")).stderr).toContain("does not match the digest");
  expect([rig.github.requests[0].token, rig.folders()]).toEqual(["Bearer dummy-token", []]);
});

test.each([
  [
    "a wrong checksum",
    {},
    (assets, name) => ({ ...assets, "checksums.txt": `00  ${name}` }),
    "does not match its checksum",
  ],
  ["an unlisted archive", {}, (assets) => ({ ...assets, "checksums.txt": "" }), "does not list"],
  ["two archives", {}, () => ({ [`a_${PLATFORM}.tar.gz`]: "", [`b_${PLATFORM}.tar.gz`]: "" }), "several archives"],
  ["a file that is no archive", {}, (_, name) => ({ [name]: "<html>" }), "Cannot unpack"],
  ["a path that climbs out", { "a/../../../escaped": "x" }, undefined, "outside its folder"],
  [
    "a long path that climbs out",
    { pax: { type: "x", text: "22 path=../../escaped\n" }, short: "x" },
    undefined,
    "outside its folder",
  ],
  ["an absolute path", { "/proc/self/escaped": "x" }, undefined, "outside its folder"],
  ["a symlink", { link: { type: "2", link: "../.." } }, undefined, "is a link"],
  ["a hard link", { link: { type: "1", link: "phi.yaml" } }, undefined, "is a link"],
  ["no program", { "phi.yaml": "exec: ./missing" }, undefined, "./missing, is not a file"],
])("a release with %s installs nothing", async (_, entries, edit, problem) => {
  await using rig = setUp();
  rig.github.release("greet", "v1.0.0", { ...tree("one"), ...entries }, edit);
  expect(await rig.plugin("install", "acme/greet")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(problem),
  });
  expect(rig.folders()).toEqual([]);
});

test("a program outside the extension's folder keeps its mode", async () => {
  await using rig = setUp();
  const outside = rig.user.write("notes.txt", "", { mode: 0o600 });
  rig.github.release("greet", "v1.0.0", { "phi.yaml": `exec: ${outside}` });
  expect((await rig.plugin("install", "acme/greet")).exitCode).toBe(0);
  expect(statSync(outside).mode & 0o777).toBe(0o600);
});

test("with no release for this machine the repository is cloned, but not if the API refuses", async () => {
  await using rig = setUp();
  await rig.github.commit("greet", tree("tagged"), "v1");
  await rig.github.commit("greet", tree("head"));
  rig.github.respond = () => new Response("", { status: 403 });
  expect((await rig.plugin("install", "acme/greet")).stderr).toContain("HTTP 403; set GITHUB_TOKEN");
  rig.github.respond = undefined;
  expect((await rig.plugin("install", "acme/absent")).stderr).toContain("cloning failed");

  await rig.plugin("install", "acme/greet@v1");
  expect([await rig.running(), rig.record().source]).toEqual(["tagged", "git"]);
  rig.github.release("greet", "v2", {}, () => ({ "greet_2_plan9_mips.tar.gz": "" }));
  expect((await rig.plugin("update", "--check")).stdout).toContain("no release to compare with");
  await rig.plugin("update", "hello@latest");
  expect([await rig.running(), rig.folders()]).toEqual(["head", ["greet"]]);
});

test("updates follow pins, and keep the extension's own data", async () => {
  await using rig = setUp();
  const update = async (...args) => (await rig.plugin("update", ...args)).stdout.trim();
  expect((await rig.plugin("update")).exitCode).toBe(2);
  rig.github.release("greet", "v1.9.0", tree("old"));
  await rig.plugin("install", "acme/greet");
  for (const name of ["config.json", "state/db", "litter"]) {
    rig.user.home.write(`.phi/extensions/greet/${name}`, "mine");
  }

  rig.github.release("greet", "v1.10.0", tree("new"));
  expect([await update("--check"), rig.record().release_tag]).toEqual(["hello: update available -> v1.10.0", "v1.9.0"]);
  expect([await update(), await rig.running()]).toEqual(["hello: updated to release v1.10.0", "new"]);
  expect(["config.json", "state/db", "litter"].map((name) => existsSync(rig.path(`greet/${name}`)))).toEqual([
    true,
    true,
    false,
  ]);

  rig.github.release("greet", "v1.9.1", tree("backport"));
  expect(await update()).toBe("hello: up to date (v1.10.0)");
  await update("greet@v1.9.0");
  expect([await update(), rig.record().spec.ref]).toEqual(["hello: up to date (v1.9.0)", "v1.9.0"]);
  await update("hello@latest");
  expect([rig.record().release_tag, rig.record().spec.ref]).toEqual(["v1.9.1", undefined]);

  const elsewhere = await rig.user.phi(["plugin", "update"], { env: { GITHUB_SERVER_URL: rig.github.storageUrl } });
  expect(elsewhere.stderr).toContain("Set GITHUB_SERVER_URL");
});

test("one failed update keeps its old version and does not stop the others", async () => {
  await using rig = setUp();
  const other = { "phi.yaml": "exec: run\nenabled: false", run: "" };
  rig.github.release("greet", "v1.0.0", tree("old"));
  rig.github.release("other", "v1.0.0", other);
  for (const repo of ["greet", "other"]) await rig.plugin("install", `acme/${repo}`);
  rig.github.release("greet", "v2.0.0", tree("new"), (assets, name) => ({ ...assets, [name]: "tampered" }));
  rig.github.release("other", "v2.0.0", other);
  expect(await rig.plugin("update")).toMatchObject({ exitCode: 1, stdout: "other: updated to release v2.0.0\n" });
  expect([await rig.running(), rig.folders()]).toEqual(["old", ["greet", "other"]]);
});

test("an update that is killed leaves the old version working, and the next one recovers", async () => {
  await using rig = setUp();
  rig.github.release("greet", "v1.0.0", tree("old"));
  await rig.plugin("install", "acme/greet");
  rig.github.release("greet", "v2.0.0", tree("new"));

  let stalled = false;
  rig.github.respond = (server) => (server === "storage" ? new Promise(() => (stalled = true)) : undefined);
  const { child } = rig.user.start(["plugin", "update"]);
  await until(() => stalled);
  child.kill("SIGKILL");
  await child.exited;
  rig.github.respond = undefined;
  expect(await rig.running()).toBe("old");

  // What a kill between the two moves leaves, long ago.
  renameSync(rig.path("greet"), rig.path(".greet.old"));
  for (const name of rig.folders()) utimesSync(rig.path(name), 0, 0);
  expect(await rig.running()).toBe("old");
  expect((await rig.plugin("update")).exitCode).toBe(0);
  expect([await rig.running(), rig.folders()]).toEqual(["new", ["greet"]]);
});
