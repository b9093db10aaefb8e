import { describe, expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { call, fail, modelServer, reply, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { until } from "../support/wait.ts";

const names = (request) => request.tools.map(({ name }) => name);
const isChild = (request) => !names(request).includes("give_up");

describe("skills", () => {
  test("the model can read those written as people write them", async () => {
    const locate = (request, name) =>
      new RegExp(`<name>${name}</name>.*?<location>(.*?)</location>`).exec(request.system)[1];
    const readAll = (request) =>
      reply({
        calls: ["home", "linked"].map((name) => ({
          name: "read",
          args: { path: locate(request, name) },
        })),
      });
    await using server = modelServer([readAll, say("Done")]);
    using box = project(
      {
        ".claude/skills/colon/SKILL.md":
          "---\nname: colon\ndescription: Use when: tests fail\nargument-hint: [a] [b]\n---\n",
        ".agents/skills/hash/SKILL.md":
          "\uFEFF--- \r\nname: hash\r\ndescription: Fix issue #12 fast\r\n---\r\nA\r\n---\r\nB",
        ".agents/skills/broken/SKILL.md": "---\nname: broken\n---\n",
        "store/SKILL.md": "---\ndescription: >-\n  Two\n  lines\n---\nLinked body",
        "more/given/SKILL.md": "---\nname: given\ndescription: By flag\n---\n",
      },
      server.env(),
    );
    symlinkSync(box.path("store"), box.path(".claude/skills/linked"));
    box.home.write(".phi/skills/home/SKILL.md", "---\nname: home\ndescription: Mine\n---\nHome body");
    const { exitCode, stderr } = await box.phi(["run", "--skills", "more", "go"]);

    expect(exitCode).toBe(0);
    for (const description of ["Use when: tests fail", "Fix issue #12 fast", "Two lines", "By flag"]) {
      expect(server.requests[0].system).toContain(`<description>${description}</description>`);
    }
    expect(server.requests[1].messages.slice(-2).map(({ text }) => text)).toEqual(
      ["Home body", "Linked body"].map((text) => expect.stringContaining(text)),
    );
    expect(stderr).toContain("broken/SKILL.md has no description");
    expect(stderr).toContain("linked/SKILL.md has no name");
  });

  test("with --isolated, or without read, none is listed", async () => {
    await using server = modelServer([say("1"), say("2")]);
    using box = project({ ".agents/skills/own/SKILL.md": "---\nname: own\ndescription: D\n---\n" }, server.env());
    await box.phi(["run", "--isolated", "go"]);
    await box.phi(["run", "--tools", "ls", "go"]);
    expect(server.requests.map(({ system }) => system.match(/<skill>/g)?.length)).toEqual([undefined, undefined]);
  });
});

describe("sub-agents", () => {
  test("explore and update_plan are there when named, and explore can only read", async () => {
    await using server = modelServer([
      call("explore", { task: "Find x" }),
      call("read", { path: "a.txt" }),
      (request) => say(`Saw ${request.lastResult}`),
      say("Done"),
    ]);
    using box = project({ "a.txt": "x marks it" }, server.env());
    const { exitCode, stderr } = await box.phi(["run", "--tools", "default,explore,update_plan", "go"]);
    expect(exitCode).toBe(0);
    expect(names(server.requests[0]).slice(6)).toEqual(["update_plan", "explore", "give_up"]);
    expect(names(server.requests[1])).toEqual(["read", "ls", "grep"]);
    expect(server.requests[3].lastResult).toContain("x marks it");
    expect(stderr).toContain("[explore] ✓ read a.txt");
  });

  test("one from the config has its own model, prompt and tools, and its key is masked", async () => {
    await using other = modelServer([call("read", { path: "key.txt" }), say("Looks fine")]);
    await using server = modelServer([call("reviewer", { task: "Review" }), say("Done"), say("Alone")]);
    using box = project({ "key.txt": "sk-side-0123456789" }, server.env());
    box.home.write(
      ".phi/config.yaml",
      `providers: { side: { baseUrl: "${other.url}/v1", apiKey: sk-side-0123456789 } }
agents: { reviewer: { description: Reviews., system: Be strict., model: side/small, tools: [read] } }`,
    );
    expect((await box.phi(["run", "go"])).exitCode).toBe(0);
    expect(other.requests[0]).toMatchObject({
      model: "small",
      system: expect.stringContaining("Be strict."),
      tools: [{ name: "read" }],
    });
    expect(other.requests[1].lastResult).toContain("[masked:");
    expect(server.requests[1].lastResult).toBe("Looks fine");

    const unpriced = await box.phi(["run", "--max-cost", "1", "go"]);
    expect(unpriced).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("price of side/small") });
    await box.phi(["run", "--max-cost", "1", "--tools", "none", "go"]);
    expect(names(server.requests[2])).toEqual(["give_up"]);
  });

  test.each([
    ["{ a: { description: D, tools: [raed] } }", "agents.a.tools: There is no tool named raed. Did you mean read?"],
    ["{ a: { description: D, modle: x/y } }", "unknown key modle. Did you mean model?"],
    ["{ a: { tools: [read] } }", "a.description"],
    ["{ bash: { description: D } }", "agents.bash: phi has a use for that name."],
    ["{ my agent: { description: D } }", "a name has up to 64"],
  ])("agents: %s is exit 2", async (agents, message) => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    box.home.write(".phi/config.yaml", `agents: ${agents}`);
    expect(await box.phi(["run", "go"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
  });

  test.each([
    [["--max-turns", "5"], "maxTurns"],
    [["--max-turns", "5", "--deny", "ls"], "maxTurns"],
    [["--max-tokens", "45k"], "maxTokens"],
    [["--max-cost", "0.045"], "maxCost"],
    [["--timeout", "1s", "--max-turns", "1M", "--max-tokens", "1000M"], "maxDuration"],
  ])("one that repeats a call for ever is ended by %j", async (flags, stopReason) => {
    const usage = { input: 10_000, output: 0 };
    await using server = modelServer((request, index) =>
      isChild(request) ? call("ls", {}, { usage }) : call("explore", { task: `Try ${index}` }, { usage }),
    );
    using box = project({}, { ...server.env(), PHI_COST_PER_1K_TOKENS: "0.001,0.001" });
    const { exitCode, result } = await box.phi(["run", "--json", "--tools", "explore", ...flags, "go"]);
    expect([exitCode, result.stopReason]).toEqual([3, stopReason]);
    if (stopReason !== "maxDuration") expect([server.requests.length, result.usage.input]).toEqual([5, 50_000]);
  });
});

describe("context", () => {
  const files = { "big.txt": "a line of some forty characters, or so\n".repeat(45) };
  const reading = (turns, summary) => {
    let turn = 0;
    return (request) =>
      request.tools.length === 0 ? summary : turn++ < turns ? call("read", { path: "big.txt" }) : say("Done");
  };

  test("a long run is compacted with the model's summary, which a resumed session still has", async () => {
    await using server = modelServer(reading(30, say("The notes")), { contextWindow: 12_000 });
    using box = project(files, server.env());
    const flags = ["run", "--json", "--context-window", "12k", "--session", "s"];
    expect((await box.phi([...flags, "The task"])).exitCode).toBe(0);
    const last = server.requests.at(-1);
    expect(last.raw).toMatch(/The task.*The notes/);
    await box.phi([...flags, "Next"]);
    expect(server.requests.at(-1).messages.slice(0, last.messages.length)).toEqual(last.messages);
    expect(server.overflows).toEqual([]);
  });

  test("a summariser that always fails is tried three times, and the job is done", async () => {
    await using server = modelServer(reading(70, fail(400)), { contextWindow: 12_000 });
    using box = project(files, server.env());
    expect(await box.phi(["run", "--context-window", "12k", "go"])).toMatchObject({ exitCode: 0, stdout: "Done\n" });
    expect(server.requests.filter(({ tools }) => tools.length === 0)).toHaveLength(3);
  });

  test("a window that the system prompt and tools overfill is a failure that gives the sizes", async () => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    expect(await box.phi(["run", "--context-window", "500", "go"])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/about \d+ tokens .* room for 500/),
    });
  });

  test("a call that a kill interrupted is not run again, and stays paired through compaction", async () => {
    const next = reading(30, say("The notes"));
    await using server = modelServer((request, index) =>
      index === 0 ? call("bash", { command: "echo ran >> log; sleep 5" }) : next(request),
    );
    using box = project(files, server.env());
    const flags = ["run", "--json", "--context-window", "12k", "--session", "s"];
    const { child } = box.start([...flags, "go"]);
    await until(() => Bun.file(box.path("log")).size > 0);
    child.kill("SIGKILL");
    await child.exited;

    const { exitCode, events } = await box.phi([...flags, "go on"]);
    expect([exitCode, box.read("log")]).toEqual([0, "ran\n"]);
    expect(server.requests[1].messages[2]).toMatchObject({ role: "tool", isError: true });
    expect(events.map(({ type }) => type)).toContain("compaction_end");
  });

  test("--revert lets the model drop a dead end", async () => {
    const back = call("revert_to_state", { category: "failure", step: "n0", summary: "Not in big.txt" });
    await using server = modelServer([call("read", { path: "big.txt" }), back, say("Done")]);
    using box = project(files, server.env());
    expect((await box.phi(["run", "--revert", "go"])).stderr).toContain("Went back to step 0");
    expect(server.requests[2].messages).toMatchObject([{ text: "[n0] go\n[lesson] Not in big.txt" }]);
  });
});
