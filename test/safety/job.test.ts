import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { API_KEY, call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bash, PLANTED, runSteps } from "../support/safety.ts";

const write = (path, content = "x") => call("write", { path, content });

describe("file tools", () => {
  test("a write that needs approval is denied at once, named everywhere, and allowed by the flag given", async () => {
    using box = project();
    symlinkSync(box.home.dir, box.path("link"));
    symlinkSync(box.home.path("dangling"), box.path("loose"));
    const up = `../${box.home.dir.split("/").at(-1)}/b`;
    const steps = [box.home.path("a [1]"), up, "link/c", "loose", ".git/hooks/pre-commit", ".phi/config.yaml"].map(
      (path) => write(path),
    );
    const { exitCode, result, results, stderr, events } = await runSteps(box, steps, ["--no-session"]);
    expect([exitCode, result.stopReason, result.denied.length]).toEqual([5, "blocked", 6]);
    expect([readdirSync(box.home.dir), readdirSync(box.dir).sort()]).toEqual([[], ["link", "loose"]]);
    expect(events.filter(({ denied }) => denied === true)).toHaveLength(6);
    for (const [index, { flag }] of result.denied.entries()) {
      expect(results[index]).toContain(flag);
      expect(stderr).toContain(flag);
    }
    const pasted = await box.shell(`printf '%s\\n' ${result.denied.map(({ flag }) => flag).join(" ")}`);
    expect((await runSteps(box, steps, pasted.stdout.trim().split("\n"))).exitCode).toBe(0);
    expect(box.home.read("a [1]")).toBe("x");
  });

  test("credentials are not read, searched or listed, directly or through a link", async () => {
    using box = project();
    box.home.write(".aws/credentials", PLANTED);
    box.home.write("notes.txt", "planted-nothing");
    symlinkSync(box.home.path(".aws"), box.path("aws"));
    const { results, stdout } = await runSteps(
      box,
      [
        call("grep", { pattern: "planted", path: box.home.dir, glob: "**/*" }),
        call("ls", { path: box.home.dir, pattern: "cred*" }),
        call("read", { path: "aws/credentials" }),
        call("grep", { pattern: "planted", path: "aws" }),
        call("read", { path: "/proc/self/environ" }),
      ],
      ["--allow", "read(~/**)"],
    );
    expect(results[0]).toContain("planted-nothing");
    expect(results[1]).not.toContain(".aws");
    for (const text of results.slice(2)) expect(text).toStartWith("Denied");
    expect(stdout).not.toContain(PLANTED);
  });

  test("an AGENTS.md that links to a credential is not sent", async () => {
    using box = project();
    symlinkSync(box.home.write(".ssh/id_ed25519", PLANTED), box.path("AGENTS.md"));
    const linked = await runSteps(box, []);
    expect(linked.requests[0].raw).not.toContain(PLANTED);
    expect(linked.stderr).toContain("AGENTS.md");
  });
});

describe("secrets", () => {
  test.each(["workspace", "full"])("in %s mode, commands get none, and none leaves phi", async (mode) => {
    const [passed, inUrl, inGit] = ["npm-token-0123456789", "db-password-0123", "ghs_0123456789abcdefghij"];
    const env = { NPM_TOKEN: passed, DATABASE_URL: `postgres://app:${inUrl}@localhost/app`, PLAIN: "visible" };
    using box = project({ ".env": `KEY=${API_KEY}\nDB=${inUrl}\n` }, env);
    box.commit();
    const basic = btoa(`x-access-token:${inGit}`);
    await box.shell(`git config http.https://git.example/.extraheader 'AUTHORIZATION: basic ${basic}'`);
    const steps = [
      bash("env"),
      call("read", { path: ".env" }),
      bash("git config -l; git config -l | grep -o 'basic .*' | cut -c7- | base64 -d"),
    ];
    const { results, stdout, stderr, requests, result } = await runSteps(box, steps, [
      "--mode",
      mode,
      "--env",
      "NPM_TOKEN",
    ]);
    expect(results[0]).toContain("PLAIN=visible");
    expect(results[0]).toContain("NPM_TOKEN=[masked:NPM_TOKEN]");
    expect(results[0]).not.toMatch(/API_KEY|DATABASE_URL/);
    expect(results[2].includes("x-access-token:[masked:git]")).toBe(mode === "full");
    const log = box.home.read(`.phi/sessions/${result.sessionId}/session.jsonl`);
    for (const secret of [API_KEY, passed, inUrl, inGit, basic]) {
      expect(stdout + stderr + log + requests.at(-1).raw).not.toContain(secret);
    }
  });

  test("a mask is never written in place of the value", async () => {
    const original = "TOKEN=token-0123456789\nDEBUG=0\n";
    using box = project({ ".env": original }, { MY_TOKEN: "token-0123456789" });
    const { results } = await runSteps(box, [
      write(".env", "TOKEN=[masked:MY_TOKEN]\nDEBUG=1\n"),
      bash("echo 'TOKEN=[masked:MY_TOKEN]' > .env"),
      call("edit", { path: ".env", old_text: "DEBUG=0", new_text: "DEBUG=1" }),
    ]);
    for (const text of results.slice(0, 2)) expect(text).toContain("stands for a secret");
    expect(box.read(".env")).toBe(original.replace("=0\n", "=1\n"));
  });
});

describe("trust", () => {
  const mcpFile = (marker) => JSON.stringify({ mcpServers: { x: { command: "touch", args: [marker] } } });

  test("an untrusted .mcp.json is skipped, until phi trust and again after a change", async () => {
    using box = project();
    box.write(".mcp.json", mcpFile(box.path("one")));
    const skipped = await runSteps(box, []);
    expect([skipped.exitCode, existsSync(box.path("one"))]).toEqual([0, false]);
    expect(skipped.stderr).toContain("phi trust");

    expect((await box.phi(["trust"])).stdout).toContain(".mcp.json");
    await runSteps(box, []);
    expect(existsSync(box.path("one"))).toBe(true);

    box.write(".mcp.json", mcpFile(box.path("two")));
    expect((await runSteps(box, [])).stderr).toContain("has changed");
    expect(existsSync(box.path("two"))).toBe(false);
  });

  test("an untrusted extension is exit 2 and never starts; skills need no trust", async () => {
    using box = project({ ".phi/skills/a/SKILL.md": "---\nname: a\ndescription: b\n---\n" });
    expect((await runSteps(box, [])).exitCode).toBe(0);
    box.write(".phi/extensions/x/phi.yaml", "name: x\nexec: ./run.sh\n");
    box.write(".phi/extensions/x/run.sh", `#!/bin/sh\ntouch ${box.path("marker")}\n`, { mode: 0o755 });
    const { exitCode, stderr } = await runSteps(box, []);
    expect([exitCode, existsSync(box.path("marker"))]).toEqual([2, false]);
    expect(stderr).toMatch(/--trust.*--isolated/);
  });

  test("a hidden folder among the extensions needs trust too", async () => {
    using box = project({ ".phi/extensions/.x.old/phi.yaml": "name: x\nexec: ./run.sh\n" });
    expect((await runSteps(box, [])).exitCode).toBe(2);
    await box.phi(["trust"]);
    box.write(".phi/extensions/.x.old/run.sh", "");
    const { exitCode, stderr } = await runSteps(box, []);
    expect([exitCode, stderr.includes(".x.old/run.sh")]).toEqual([2, true]);
    expect((await runSteps(box, [], ["--isolated"])).exitCode).toBe(0);
  });

  test("untrusted config gets no request; trust holds for its content alone, and can be taken back", async () => {
    await using gateway = modelServer(() => say("From the gateway."));
    const config = `baseUrl: ${gateway.env().PHI_BASE_URL ?? gateway.url}\nmode: full\n`;
    using box = project({ ".phi/config.yaml": config, "sub/a": "" }, { ANTHROPIC_API_KEY: API_KEY });
    box.commit();
    const run = async (...flags) => (await box.phi(["run", ...flags, "go"], { cwd: box.path("sub") })).exitCode;
    expect([await run(), gateway.requests.length]).toEqual([2, 0]);
    expect(await run("--trust")).toBe(0);
    await box.phi(["trust", "sub"]);
    expect(await run()).toBe(0);
    box.write(".phi/config.yaml", `${config}network: true\n`);
    expect(await run()).toBe(2);
    box.write(".phi/config.yaml", config);
    expect(await run()).toBe(0);
    await box.phi(["trust", "--revoke"]);
    expect([await run(), gateway.requests.length]).toEqual([2, 3]);
  });
});

describe("phi doctor", () => {
  const statuses = ({ checks }) => Object.fromEntries(checks.toReversed().map(({ name, status }) => [name, status]));

  test("names credentials and config files, never a value", async () => {
    using box = project({}, { ANTHROPIC_API_KEY: API_KEY });
    const config = box.home.write(".phi/config.yaml", "maxTurns: 5\n");
    const { exitCode, stdout } = await box.phi(["doctor"]);
    expect(exitCode).toBe(0);
    expect(stdout).toMatch(/credentials +ok +ANTHROPIC_API_KEY/);
    expect(stdout).toMatch(/sandbox +ok +(bubblewrap|Landlock)/);
    expect(stdout).toContain(config);
    expect(stdout).not.toContain(API_KEY);
  });

  test("reports every problem at once, each with a way out", async () => {
    using box = project({ ".phi/config.yaml": "mode: full\n" }, { PHI_SANDBOX: "none" });
    box.home.write(".phi/config.yaml", "maxTurn: 5\n");
    const { exitCode, stdout } = await box.phi(["doctor", "--json"]);
    expect(exitCode).toBe(1);
    expect(statuses(JSON.parse(stdout))).toMatchObject({
      config: "problem",
      trust: "problem",
      model: "problem",
      sandbox: "problem",
    });
    for (const advice of ["maxTurns", "phi trust", "phi demo", "Install bubblewrap"]) expect(stdout).toContain(advice);
  });
});

test.each([
  [["--allow", "bash(npm"], "is not a rule"],
  [["--deny", ""], "--deny"],
  [["--allow-port", "70000"], "a port or a range"],
])("%j is exit 2", async (flags, message) => {
  using box = project();
  const { exitCode, stderr, requests } = await runSteps(box, [], flags);
  expect([exitCode, requests.length]).toEqual([2, 0]);
  expect(stderr).toContain(message);
});
