import { describe, expect, test } from "bun:test";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const LABEL = {
  type: "object",
  properties: { label: { enum: ["bug", "idea"] }, rank: { type: "integer", minimum: 1 } },
  required: ["label"],
};

async function run(steps, { schema = JSON.stringify(LABEL), protocol = "anthropic-messages", flags = [] } = {}) {
  await using server = modelServer(steps);
  using box = project({ "schema.json": schema, "report.txt": "It crashes." }, server.env(protocol));
  const ran = await box.phi(["run", "--schema", "schema.json", ...flags, "triage"]);
  return Object.assign(ran, { requests: server.requests });
}

describe.each([
  [
    "the provider's JSON mode",
    "anthropic-messages",
    (value) => say(`\`\`\`json\n${JSON.stringify(value, null, 2)}\n\`\`\``),
  ],
  ["a tool", "openai-completions", (value) => call("respond_json", value)],
])("through %s", (_, protocol, answer) => {
  test("an integer that parsing would round is sent back, not printed with other digits", async () => {
    const raw = (json) => (protocol === "anthropic-messages" ? say(json) : call("respond_json", json));
    const steps = [raw('{"label":"bug","rank":12345678901234567891}'), raw('{"label":"bug","rank":1e18}')];
    const { stdout, requests } = await run(steps, { protocol });
    expect(requests[1].messages.at(-1).text).toContain("#/rank: This number has too many digits");
    expect(stdout).toBe('{"label":"bug","rank":1000000000000000000}\n');
  });

  test("tools stay usable, a mismatch goes back, and stdout holds the checked value alone", async () => {
    const steps = [call("read", { path: "report.txt" }), answer({ label: "bug", rank: 0 }), answer({ label: "bug" })];
    const { exitCode, stdout, requests } = await run(steps, { protocol });
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: '{"label":"bug"}\n' });
    expect(requests[2].messages.at(-1).text).toContain("#/rank");
  });

  test("a third mismatch is exit 1, and never free text", async () => {
    const { exitCode, stdout, stderr } = await run([answer({}), say("It is a bug."), answer({ label: "feature" })], {
      protocol,
    });
    expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: "" });
    expect(stderr).toContain("does not fit the schema");
  });

  test("with --verify, the answer given after the fix is the one that counts", async () => {
    const steps = [answer({ label: "idea" }), call("bash", { command: "touch done" }), answer({ label: "bug" })];
    const { result } = await run(steps, { protocol, flags: ["--json", "--verify", "test -e done"] });
    expect(result).toMatchObject({ exitCode: 0, stopReason: "stop", output: { label: "bug" } });
  });
});

test("a schema in YAML whose root is no object works too", async () => {
  const schema = "\uFEFFtype: array\r\nitems: { $ref: '#/$defs/name' }\r\n$defs: { name: { type: string } }\r\n";
  const { stdout } = await run([call("respond_json", { value: [1] }), call("respond_json", { value: ["a"] })], {
    schema,
  });
  expect(stdout).toBe('["a"]\n');
});

test.each([
  ['{"type": "object"', "schema.json"],
  ["[]", "must be an object"],
  ['{"type": "strng"}', "expected one of object"],
  ['{"type": "object", "requried": ["a"]}', "Did you mean required?"],
  ['{"properties": {"a": "string"}}', "at #/properties/a, expected a schema"],
  ['{"items": {"pattern": "("}}', "regular expression"],
  ['{"items": {"$ref": "#/$defs/gone"}}', "leads nowhere"],
  ['{"items":'.repeat(100) + "{}" + "}".repeat(100), "nested more than"],
])("a bad schema is exit 2 before any model call (%#)", async (schema, message) => {
  expect(await run([], { schema })).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
});
