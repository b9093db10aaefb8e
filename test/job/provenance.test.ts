import { expect, test } from "bun:test";
import { withoutLogin } from "../../src/git/provenance.ts";
import { call, fail, modelServer, say } from "../support/model-server/index.ts";
import { collector } from "../support/otlp.ts";
import { project } from "../support/phi.ts";

const RUN = ["run", "go", "--json"];

test("the result names the repository, the commit and the model, and no git is run for that", async () => {
  await using server = modelServer(() => say("Done."));
  using box = project({ "sub/a.txt": "a\n" }, server.env());
  box.home.write("bin/git", `#!/bin/sh\ntouch ${box.home.path("ran")}\n`, { mode: 0o755 });
  const env = { PATH: `${box.home.path("bin")}:${box.env.PATH}` };
  const facts = async (cwd = "sub") => {
    const { repository, commit, branch } = (await box.phi([...RUN, "-C", cwd], { env })).result;
    return { repository, commit, branch };
  };
  const head = async (cwd = ".") => (await box.shell(`git -C ${cwd} rev-parse HEAD`)).stdout.trim();
  expect(await facts()).toEqual({});
  await box.shell("git init -qb main");
  expect(await facts()).toEqual({ repository: box.dir, branch: "main" });

  box.commit();
  await box.shell("git remote add fork ../x; git remote add origin https://me:hunter2@example.com/acme/web.git");
  const expected = { repository: "https://example.com/acme/web.git", commit: await head(), branch: "main" };
  expect(await facts()).toEqual(expected);
  await box.shell("git pack-refs --all");
  expect(await facts()).toEqual(expected);
  await box.shell("git worktree add -qb fix/it linked; git -C linked commit -q --allow-empty -m more");
  expect(await facts("linked")).toEqual({ ...expected, commit: await head("linked"), branch: "fix/it" });
  await box.shell("git checkout -q --detach");
  expect(await facts()).toEqual({ ...expected, branch: undefined });
  expect((await box.shell("test -e ~/ran")).exitCode).toBe(1);
});

test("the commit is the one before the run, and the model the one that answered", async () => {
  await using server = modelServer([
    fail(404),
    call("bash", { command: "git commit -q --allow-empty -m mine" }),
    say("Done."),
  ]);
  using box = project({}, server.env());
  box.commit();
  const commit = (await box.shell("git rev-parse HEAD")).stdout.trim();
  const { result } = await box.phi([...RUN, "--mode", "full", "--fallback", "anthropic/claude-haiku-4-5"]);
  expect(result).toMatchObject({ exitCode: 0, commit, model: "anthropic/claude-haiku-4-5" });
  expect((await box.shell("git log --format=%s")).stdout).toBe("mine\nstart\n");
});

test("--meta is in the result and in every span, with secrets masked", async () => {
  using otlp = collector();
  await using server = modelServer([call("ls"), say("Done.")]);
  const secret = "sk-0123456789abcdefghij";
  using box = project({}, { ...server.env(), OTEL_EXPORTER_OTLP_ENDPOINT: otlp.url, MY_TOKEN: secret });
  box.commit();
  const { result } = await box.phi([...RUN, "--meta", "team=web", "--meta", `leak=${secret}`]);
  expect(result.meta.team).toBe("web");
  expect(
    otlp.spans().map(({ attributes }) => [attributes["phi.meta.team"], attributes["vcs.repository.url.full"]]),
  ).toEqual(Array(4).fill(["web", box.dir]));
  expect(JSON.stringify([result, otlp.requests])).not.toContain(secret);
});

test.each([
  ["https://x-access-token:ghs_abc@github.com/a/b", "https://github.com/a/b"],
  ["https://token@host:3000/a/b.git?private_token=abc", "https://host:3000/a/b.git"],
  ["https://me:p@ss@host/a/b", "https://host/a/b"],
  ["ssh://git:pass@host:22/a/b", "ssh://git@host:22/a/b"],
  ["git@host:a/b.git", "git@host:a/b.git"],
  ["/srv/a@b/c", "/srv/a@b/c"],
])("%s is shown as %s", (url, shown) => expect(withoutLogin(url)).toBe(shown));
