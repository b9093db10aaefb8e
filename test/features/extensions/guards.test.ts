import { describe, expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { sdkScript } from "../../support/extensions.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const MANIFEST = "exec: main.ts\nstartTimeoutSec: 60\n";
const BLOCKING = sdkScript(`intercept: { tool_call: () => ({ block: true, reason: "No." }) }`);

function install(user, script, manifest = MANIFEST, name = "guard") {
  user.home.write(`.phi/extensions/${name}/phi.yaml`, manifest);
  user.home.write(`.phi/extensions/${name}/main.ts`, script);
}

describe("an extension that does not load", () => {
  test.each([
    ["a missing import", `import "./missing.ts";`, MANIFEST, "exited with code 1"],
    ["a slow start", "await Bun.sleep(300_000);", "exec: main.ts\nstartTimeoutSec: 0.2\n", "not ready within 200ms"],
    ["a missing program", "", "exec: ./gone\n", "is not a file"],
    ["a manifest with no program", "", "name: guard\n", "name the program to run"],
  ])("is exit 2 unless it is optional: %s", async (_, script, manifest, problem) => {
    await using server = modelServer([say("done")]);
    using user = project({}, server.env());
    install(user, script, manifest);
    const { result } = await user.phi(["run", "--json", "go"]);
    expect([result.exitCode, server.requests.length]).toEqual([2, 0]);
    expect(result.error.message).toContain(problem);
    expect(result.error.message).toContain("optional: true");

    install(user, script, `${manifest}optional: true\n`);
    expect(await user.phi(["run", "go"])).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(problem) });
  });

  test.each([
    ["broken YAML", (user) => install(user, BLOCKING, "exec: [main.ts")],
    ["a link to nothing", (user) => symlinkSync("/no/such/guard", user.home.path(".phi/extensions/guard"))],
    ["a name that is taken", (user) => install(user, BLOCKING, `${MANIFEST}name: first`)],
  ])("is exit 2: %s", async (_, damage) => {
    await using server = modelServer([]);
    using user = project({}, server.env());
    install(user, sdkScript(""), MANIFEST, "first");
    damage(user);
    expect(await user.phi(["run", "go"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("/guard") });
  });
});

describe("an extension that dies in mid-run", () => {
  const dying = (intercept) => sdkScript(`intercept: { ${intercept}() { process.exit(3); } }`);

  test.each([
    ["tool_call", "", 1],
    ["tool_call", "optional: true", 1],
    ["tool_result", "", 1],
    ["user_input", "", 0],
    ["turn_stopping", "", 2],
  ])("fails the job if it intercepts %s (%s)", async (intercept, more, requests) => {
    await using server = modelServer([call("read", { path: "a.txt" }), say("done")]);
    using user = project({ "a.txt": "for the guard to redact" }, server.env());
    install(user, dying(intercept), MANIFEST + more);
    const { result, stdout } = await user.phi(["run", "--json", "go"]);
    expect(result).toMatchObject({ exitCode: 1, error: { kind: "extension" } });
    expect(result.error.message).toBe('The extension "guard" guards this job, and was stopped: it exited with code 3.');
    expect(server.requests).toHaveLength(requests);
    expect(stdout.includes("for the guard to redact")).toBe(intercept === "turn_stopping");
  });

  test("is only reported if it is optional and blocks no calls", async () => {
    await using server = modelServer([call("ls"), say("done")]);
    using user = project({}, server.env());
    install(user, dying("tool_result"), `${MANIFEST}optional: true`);
    expect(await user.phi(["run", "go"])).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("stopped") });
  });
});

describe("--extension", () => {
  test.each(["guard", "guard/phi.yaml", "guard/main.ts"])("loads %s where nothing else is loaded", async (path) => {
    await using server = modelServer([call("write", { path: "made", content: "x" }), say("done")]);
    const files = { "guard/phi.yaml": `${MANIFEST}enabled: false`, "guard/main.ts": BLOCKING };
    using user = project(files, { ...server.env(), PHI_EXTENSIONS: "off" });
    await user.phi(["run", "--isolated", "--extension", path, "go"]);
    expect([server.requests[1].lastResult, existsSync(user.path("made"))]).toEqual(["No.", false]);
  });

  test.each([
    ["missing", "no such file"],
    ["empty", "has no phi.yaml"],
  ])("%s is exit 2", async (path, problem) => {
    await using server = modelServer([]);
    using user = project({ "empty/notes.txt": "" }, server.env());
    const run = await user.phi(["run", "--extension", path, "go"]);
    expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(problem) });
  });
});
