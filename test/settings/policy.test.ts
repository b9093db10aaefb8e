import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { allowAll, createSafety } from "../../src/index.ts";
import { call as scriptedCall } from "../../src/testing.ts";
import { taskLines } from "../support/batch.ts";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bash, hasKind, listener, runAgent, runSteps } from "../support/safety.ts";

function governed(policy, files = {}) {
  const box = project({ "policy.yaml": policy, ...files });
  Object.assign(box.env, { PHI_POLICY: box.path("policy.yaml"), PHI_COST_PER_1K_TOKENS: "1" });
  return box;
}

test.each([
  ["mode: workspace", ["--isolated", "--mode", "full"], "--mode full: the widest is workspace"],
  ["network: false", ["--network"], "does not permit --network"],
  ["network: false", ["--mode", "full"], "--mode full"],
  ["network: false", ["--allow-port", "3128"], "--allow-port 3128"],
  ["allowHosts: '*.a.test'", ["--allow-host", "b.a.test:443", "--allow-host", "a.test"], "permit --allow-host a.test."],
  ["allowHosts: a.test:443", ["--allow-host", "a.test"], "permit --allow-host a.test."],
  ["allow: [bash(npm ci)]", ["--allow", "bash(npm *)"], "the allow rule bash(npm *)"],
  ["maxCost: 2", ["--max-cost", "3"], "the most is 2"],
  ["backends: bedrock", [], "its backends are bedrock"],
  ["backends: anthropic", ["--fallback", "ollama/a"], "ollama/a"],
  ["backends: anthropic", ["--config", "agents.yaml"], "ollama/b"],
  ["baseUrls: http://127.0.0.1:1/v1", [], "its baseUrls do not list"],
  ["netwrok: false", [], "Did you mean network?"],
  ["network: no way", [], "policy.yaml: network"],
])("with the policy %j, %j is exit 2", async (policy, flags, message) => {
  using box = governed(policy, { "agents.yaml": "agents: { a: { description: A, model: ollama/b } }" });
  const { exitCode, stderr, requests } = await runSteps(box, [], flags);
  expect([exitCode, requests.length, stderr]).toEqual([2, 0, expect.stringContaining(message)]);
});

test("a policy that is missing stops every front end", async () => {
  using box = project({ "tasks.jsonl": "" }, { PHI_POLICY: "gone.yaml" });
  for (const args of [["run", "go"], ["serve"], ["batch", "tasks.jsonl", "--out", "out"]]) {
    expect(await box.phi(args)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("gone.yaml") });
  }
});

test("it lowers the defaults and adds its deny rules", async () => {
  using box = governed("mode: read-only\ndeny: bash(ls *)\nbackends: [anthropic]\n");
  const steps = [bash("touch a"), call("write", { path: "b", content: "" }), bash("ls")];
  const { results } = await runSteps(box, steps, ["--allow", "write(**)", "--setup", "touch c; true"]);
  expect(["a", "b", "c"].filter((name) => existsSync(box.path(name)))).toEqual([]);
  expect(results[2]).toContain("Denied by the rule bash(ls *)");

  expect((await box.phi(["doctor"])).stdout).toMatch(/^policy +ok +.*policy\.yaml$/m);

  box.write("policy.yaml", "maxCost: 0.001");
  expect((await runSteps(box, [bash("true")])).result).toMatchObject({ exitCode: 3, turns: 1 });
});

test("with the network closed, neither a rule nor --setup opens it, and a command cannot change the policy", async () => {
  using service = listener();
  using box = governed("network: false");
  const dial = `cat </dev/tcp/127.0.0.1/${service.port}; echo > policy.yaml; echo ran`;
  const { results } = await runSteps(box, [bash(dial)], ["--allow", "bash", "--setup", dial]);
  expect([service.seen.connections, box.read("policy.yaml")]).toEqual([0, "network: false"]);
  expect(results[0]).toContain("ran\n");
  expect((await runSteps(box, [], ["--allow", "bash"], { env: { PHI_SANDBOX: "none" } })).exitCode).toBe(2);
});

test.each([
  [{ maxCost: 900 }, "the most is 500"],
  [{ model: "ollama/a" }, "its backends are anthropic"],
])("a batch's task cannot lift it with %j", async (settings, message) => {
  await using server = modelServer(() => say("Done."));
  using box = governed("maxCost: 500\nbackends: anthropic", {
    "tasks.jsonl": taskLines([{ id: "a", prompt: "go", ...settings }]),
  });
  const { exitCode, stderr } = await box.phi(["batch", "tasks.jsonl", "--out", "out", "--tools", "none"], {
    env: server.env(),
  });
  expect([exitCode === 0, server.requests.length, stderr]).toEqual([false, 0, expect.stringContaining(message)]);
});

test("a person can neither switch to a wider mode nor approve a write", async () => {
  using box = project();
  const policies = [{ file: "policy.yaml", mode: "read-only" as const }];
  expect(() => createSafety({ cwd: box.dir, env: box.env, policies }).setMode("workspace")).toThrow("policy.yaml");
  const { results } = await runAgent(box, [scriptedCall("write", { path: "a", content: "" })], {
    policies,
    approve: allowAll,
  });
  expect([results[0], existsSync(box.path("a"))]).toEqual([expect.stringContaining("policy.yaml"), false]);
});

test.skipIf(!hasKind("bubblewrap"))("the machine's policy holds beside a laxer PHI_POLICY", async () => {
  using box = governed("mode: full", { "etc/phi/policy.yaml": "mode: workspace" });
  const launcher = "bwrap --dev-bind / / --bind etc /etc";
  const { exitCode, stderr } = await runSteps(box, [], ["--mode", "full"], { launcher });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("/etc/phi/policy.yaml")]);
});
