import { describe, expect, test } from "bun:test";
import { call, modelServer, reply, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const BROKEN_PROJECT = {
  "sum.sh": "echo $(($1 - $2))\n",
  "test.sh": '[ "$(sh sum.sh 2 3)" = 5 ] && echo passed\n',
};

describe.each(["anthropic-messages", "openai-completions"])("over %s", (protocol) => {
  const fix = () => [
    call("bash", { command: "sh test.sh" }),
    reply({ text: "The test fails; I will look at the code.", calls: [{ name: "read", args: { path: "sum.sh" } }] }),
    call("edit", { path: "sum.sh", old_text: "$1 - $2", new_text: "$1 + $2" }),
    call("bash", { command: "sh test.sh" }),
    say("Fixed: sum.sh subtracted."),
  ];

  test("a run reads, edits and tests a project, and prints the answer alone", async () => {
    await using server = modelServer(fix());
    using box = project(BROKEN_PROJECT, server.env(protocol));
    const { exitCode, stdout, stderr } = await box.phi(["run", "fix the failing test"]);

    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: "Fixed: sum.sh subtracted.\n" });
    expect(box.read("sum.sh")).toBe("echo $(($1 + $2))\n");
    expect(server.requests[2].lastResult).toContain("$1 - $2");
    expect(server.requests[4].lastResult).toContain("passed");
    expect(stderr).toContain("✗ bash sh test.sh → exit 1\nThe test fails; I will look at the code.\n✓ read sum.sh");
    expect(stderr).toMatch(/Done after .* 5 turns · 4 tool calls · .* tokens/);
    expect(stderr).not.toContain("\x1b");
  });

  test("--json gives events in order, and the result last", async () => {
    await using server = modelServer(fix());
    using box = project(BROKEN_PROJECT, server.env(protocol));
    const { events, result } = await box.phi(["run", "--json", "--result", "out/result.json", "fix the failing test"]);

    const types = events.map(({ type }) => type);
    expect([types[0], ...types.slice(-2)]).toEqual(["agent_start", "agent_end", "result"]);
    expect(events.slice(0, -1).map(({ seq }) => seq)).toEqual([...Array(events.length - 1).keys()]);
    expect(result).toMatchObject({ exitCode: 0, outcome: "completed", stopReason: "stop", turns: 5, denied: [] });
    expect(JSON.parse(box.read("out/result.json"))).toEqual(result);
  });
});
