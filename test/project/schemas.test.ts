import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { configSchema } from "../../scripts/reference/config-schema.ts";
import { EVENTS } from "../../scripts/reference/facts.ts";
import { exactSchemas } from "../../scripts/reference/type-schemas.ts";
import { compileJsonSchema } from "../../src/util/validation.ts";
import { call, fail, modelServer, reply, say, stall } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { until } from "../support/wait.ts";

const DOCS = join(import.meta.dir, "../../docs");

/** Everything that `--json` prints in jobs that take many different paths. */
async function printedLines() {
  const lines = [];
  async function job(args, script, { interrupt = false } = {}) {
    await using server = modelServer(script);
    using box = project({ "a.txt": "a\n", "label.json": '{"type": "object"}' }, server.env());
    box.commit();
    const { child, finished } = box.start(["run", "go", "--json", ...args]);
    if (interrupt) await until(() => server.requests.length > 0).then(() => child.kill("SIGTERM"));
    lines.push(...(await finished()).events);
  }

  await job(
    ["--tools", "default,update_plan,explore", "--revert", "--verify", "true", "--patch", "out.patch"],
    [
      fail(429, { headers: { "retry-after": "0" } }),
      reply({ thinking: "Hm.", text: "A plan.", calls: [{ name: "update_plan", args: PLAN }] }),
      call("bash", { command: "echo one; sleep 0.5; echo two" }),
      call("explore", { task: "Look around" }),
      say("Nothing here."),
      call("revert_to_state", { category: "tangent", step: "n0", summary: "Nothing there" }),
      call("edit", { path: "a.txt", old_text: "a", new_text: "b" }),
      call("read", "{not json"),
      say("Done."),
    ],
  );
  await job([], [call("write", { path: "../b.txt", content: "b" }), say("I may not.")]);
  await job(["--schema", "label.json"], ({ tools }) =>
    tools.some(({ name }) => name === "respond_json") ? call("respond_json", {}) : say("{}"),
  );
  await job(["--context-window", "12k", "--max-turns", "8"], ({ tools }, index) =>
    tools.length > 0 ? call("bash", { command: `seq ${index} 2000` }) : say("A summary."),
  );
  await job([], [stall()], { interrupt: true });
  await job(["--no-such-flag"], []);
  return lines;
}

const PLAN = { objective: "Test", plan: [{ step: "Look", status: "in_progress" }] };

test("what --json prints fits the schemas, with no field that they lack", async () => {
  const { event, result } = exactSchemas();
  const [checkEvent, checkResult] = await Promise.all([event, result].map(compileJsonSchema));
  const lines = await printedLines();
  for (const line of lines) {
    const problem = line.type === "result" ? checkResult(line) : checkEvent(line);
    expect(problem && { line, problem }).toBeUndefined();
  }

  const unseen = Object.keys(EVENTS).filter((type) => !lines.some((line) => line.type === type));
  // These two need a person, or the library.
  expect(unseen).toEqual(["awaiting_approval", "checkpoint"]);
  expect(lines.flatMap(({ exitCode }) => exitCode ?? [])).toEqual([0, 5, 0, 3, 143, 2]);
  expect(checkEvent({ ...lines[0], seq: "0" })).toBeString();
  expect(checkResult({ ...lines.at(-1), more: 1 })).toBeString();
});

const check = await compileJsonSchema(configSchema());

describe("the config's schema", () => {
  test.each([
    ["allow: bash(ls)\nmaxTokens: 2M\ntimeout: 90\nnetwork: true", true],
    ["mode: ${MODE:-full}\ntools: [read, grep]", true],
    ["providers: { corp: { baseUrl: 'http://127.0.0.1:1', cost: { input: 1, output: 2 } } }", true],
    ["maxTurn: 3", false],
    ["json: true", false],
    ["mode: everything", false],
    ["allow: { bash: ls }", false],
    ["providers: { corp: { colour: red } }", false],
    ["mcpServers: { files: { command: x, arg: [] } }", false],
  ])("agrees with phi on %j", async (config, valid) => {
    using box = project({ "config.yaml": config });
    const { exitCode } = await box.phi(["models", "--config", "config.yaml"]);
    expect({ exitCode, valid: !check(Bun.YAML.parse(config)) }).toEqual({ exitCode: valid ? 0 : 2, valid });
  });

  test("accepts the configs in the docs", () => {
    const configs = readdirSync(DOCS)
      .filter((name) => name.endsWith(".md"))
      .flatMap((name) => [...readFileSync(join(DOCS, name), "utf8").matchAll(/^```yaml\n([^]*?)^```/gm)])
      .map(([, text]) => Bun.YAML.parse(text))
      .filter((config) => ["providers", "mcpServers", "apis", "agents", "allow"].some((key) => key in config));
    expect(configs.length).toBeGreaterThan(2);
    expect(configs.flatMap((config) => check(config) ?? [])).toEqual([]);
  });
});
