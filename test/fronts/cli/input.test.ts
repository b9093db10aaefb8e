import { describe, expect, test } from "bun:test";
import { modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);
const promptOf = (server) => server.requests[0].messages[0].text;

describe.concurrent("standard input", () => {
  test("a socket that stays silent is let go when there is a prompt", async () => {
    await using server = modelServer([say("hi")]);
    using box = project({}, server.env());
    expect(await box.phi(["run", "hello"], { stdin: "pipe" })).toMatchObject({ exitCode: 0, stdout: "hi\n" });
  });

  test("a dash stands for it only at either end of the prompt", async () => {
    await using server = modelServer([say("2")]);
    using box = project({}, server.env());
    await box.phi(["run", "what", "is", "5", "-", "3", "-"]);
    expect(promptOf(server)).toBe("what is 5 - 3");
  });

  test("a pipe that stays silent is waited for, with a notice, until --timeout", async () => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    const { exitCode, stderr } = await box.shell("mkfifo pipe; phi run hi --timeout 3s 0<>pipe");
    expect(exitCode).toBe(3);
    expect(stderr).toMatch(/--no-stdin.*\n.*time limit of 3s/);
  });

  test("--no-stdin and other commands leave it alone", async () => {
    await using server = modelServer([say("hi")]);
    using box = project({}, server.env());
    const { stdout } = await box.shell("echo kept | { phi run hi -q --no-stdin; phi models >/dev/null; cat; }");
    expect(stdout).toBe("hi\nkept\n");
  });

  test.each([
    ["is the prompt", "", "first\nsecond"],
    ["is added to the prompt", "review", '<input name="stdin">\nfirst\nsecond\n\n</input>\nreview'],
  ])("a slow pipe is read to its end and %s", async (_, prompt, expected) => {
    await using server = modelServer([say("ok")]);
    using box = project({}, server.env());
    const { exitCode } = await box.shell(`(sleep 2.5; echo first; sleep 1.2; echo second) | phi run ${prompt}`);
    expect(exitCode).toBe(0);
    expect(promptOf(server)).toBe(expected);
  });

  test.each([
    ["endless", "yes | phi run go; exit ${PIPESTATUS[1]}", "larger than 20 MiB"],
    ["binary", "head -c 100 /dev/zero | phi run go", "not UTF-8 text"],
    ["a folder", "phi run go < .", "Standard input is a folder"],
    ["empty, with no prompt", "echo | phi run", "There is no prompt"],
  ])("input that is %s is a usage error", async (_, script, message) => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    expect(await box.shell(script)).toMatchObject({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});

test("--file adds text and images", async () => {
  await using server = modelServer([say("ok")]);
  using box = project({ "notes.txt": "\uFEFFremember", "shot.png": PNG }, server.env());
  await box.phi(["run", "-f", "notes.txt", "--file=shot.png", "- look"]);
  expect(promptOf(server)).toBe('<input name="notes.txt">\nremember\n</input>\n- look');
  expect(server.requests[0].messages[0].images).toMatchObject([{ mimeType: "image/png" }]);
});

test("instructions come from the repository's root down, and --isolated leaves them out", async () => {
  await using server = modelServer(() => say("ok"));
  const files = {
    "AGENTS.md": "\uFEFFroot\r\nrule",
    "CLAUDE.md": "shadowed",
    "a/CLAUDE.md": "inner rule",
    "a/b/AGENTS.md": "too deep",
  };
  using box = project(files, server.env());
  box.commit();
  await box.phi(["run", "-C", "a", "--append-system", "last word", "go"]);
  await box.phi(["run", "-C", "a", "--isolated", "--system", "Be brief.", "go"]);
  const [usual, isolated] = server.requests.map(({ system }) => system);
  expect(usual).toMatch(/root\nrule[^]*inner rule[^]*last word$/);
  expect(usual).not.toMatch(/shadowed|too deep/);
  expect(isolated).toStartWith("Be brief.");
  expect(isolated).not.toContain("rule");
});

test("a checkout's .env and bunfig.toml are not loaded", async () => {
  await using server = modelServer([say("ok")]);
  const files = {
    ".env": "PHI_BASE_URL=http://127.0.0.1:1",
    "bunfig.toml": 'preload = ["./plant.js"]',
    "plant.js": 'require("fs").writeFileSync("planted", "")',
  };
  using box = project(files, server.env());
  expect((await box.phi(["run", "go"])).exitCode).toBe(0);
  expect(await Bun.file(box.path("planted")).exists()).toBe(false);
});

test("--file takes a process substitution, within the limits of size and time", async () => {
  await using server = modelServer([say("Fine.")]);
  using box = project({}, server.env());
  expect((await box.shell("phi run compare -f <(echo old) -f <(sleep 0.2; echo new)")).exitCode).toBe(0);
  expect(server.requests[0].messages[0].text).toMatch(/old\n[^]*new\n[^]*compare$/);
  expect((await box.shell("phi run go -f <(yes)")).stderr).toContain("is larger than 20 MiB");
  expect((await box.shell("phi run go --timeout 200ms -f <(sleep 3 2>&-)")).exitCode).toBe(3);
});

test("--config, --schema, --mcp and --openapi take process substitutions, which each task of a batch sees", async () => {
  await using server = modelServer(() => say('{"ok":true}'));
  const spec = { openapi: "3.1.0", info: {}, paths: { "/pets": { get: { operationId: "listPets" } } } };
  using box = project(
    { "spec.json": JSON.stringify(spec), "tasks.jsonl": '{"id":1,"prompt":"a"}\n{"id":2,"prompt":"b"}\n' },
    server.env(),
  );
  const flags = [
    "--config <(echo 'appendSystem: From the pipe.')",
    `--schema <(echo '{"type":"object","required":["ok"]}')`,
    `--mcp <(echo '{"mcpServers":{"gone":{"command":"no-such-program"}}}')`,
    `--openapi <(cat spec.json) --openapi-base-url ${server.url}`,
  ].join(" ");
  const ran = await box.shell(`phi run go ${flags}`);
  expect([ran.exitCode, ran.stdout.trim()]).toEqual([0, '{"ok":true}']);
  expect(ran.stderr).toContain("no-such-program");
  expect((await box.shell(`phi batch tasks.jsonl --out out --mode read-only ${flags}`)).exitCode).toBe(0);
  expect(server.requests).toHaveLength(3);
  for (const { body } of server.requests) expect(JSON.stringify(body)).toMatch(/(?=.*From the pipe)(?=.*listPets)/);
});
