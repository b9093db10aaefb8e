import { describe, expect, test } from "bun:test";
import { KEYS, openApp } from "../../support/app.ts";
import { extensionFiles, sdkScript } from "../../support/extensions.ts";
import { testServer } from "../../support/mcp.ts";
import { call, modelServer, say } from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";

const texts = (request) => request.messages.map(({ text }) => text).filter(Boolean);

/** Sends a prompt and waits until its run has ended. */
async function ask(app, prompt, answer) {
  app.send(prompt);
  await app.sees(new RegExp(`${answer}[^]*Ask anything`));
}

async function fromPalette(app, filter, title) {
  app.press(KEYS.ctrl("k"));
  await app.sees("│ Menu");
  app.send(filter);
  await app.sees(`│ ${title}`);
}

describe("sessions", () => {
  test("are those of phi run: continued, left for a new one, and resumed", async () => {
    await using server = modelServer([call("ls"), say("First answer"), say("Second answer"), say("Third answer")]);
    using box = project({ "a.txt": "" }, server.env());
    const { result } = await box.phi(["run", "--json", "first question"]);
    await using app = await openApp(box, ["-c"]);
    await app.sees(/┃ first question\s+✓ ls · a\.txt\s+First answer/);
    expect(app.text()).toContain(`$${result.cost.toFixed(4)}`);

    app.send("/new");
    await app.sees("$0.0000");
    await ask(app, "second question", "Second answer");
    await fromPalette(app, "resume", "Resume a session");
    await app.sees(/→ first question +just now/);
    app.press(KEYS.enter);
    await app.sees(/Second answer[^]*First answer/);
    await ask(app, "third question", "Third answer");
    expect(texts(server.requests[2])).toEqual(["second question"]);
    expect(texts(server.requests[3])).toEqual([
      "first question",
      expect.stringContaining("a.txt"),
      "First answer",
      "third question",
    ]);

    app.send("/resume nothing");
    await app.sees("There is no session nothing.");
    app.send("/metrics");
    await app.sees(/Turns: +3/);
    app.send("/quit");
    expect(await app.child.exited).toBe(0);
    await app.sees(`phi --session ${result.sessionId}`);
    expect((await box.phi(["sessions", "show", result.sessionId])).stdout).toContain("Third answer");
  });

  test("are compacted on request", async () => {
    await using server = modelServer(({ tools }) => say(tools.length > 0 ? `${"word ".repeat(400)}end` : "Summary"));
    using box = project({}, server.env());
    await using app = await openApp(box);
    app.send("/compact");
    await app.sees("There is nothing to compact yet.");
    for (let turn = 0; turn < 8; turn++) await ask(app, `turn ${turn}`, `turn ${turn}[^]*end`);
    app.send("/compact");
    await app.sees(/Compacted the context from [\d.]+K tokens to/);
  });
});

describe("the palette", () => {
  test("changes model, thinking and mode, which a new session keeps", async () => {
    await using server = modelServer([say("Answer")]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    await fromPalette(app, "model", "Model");
    app.send("opus-4-6");
    await app.sees("Model: anthropic/claude-opus-4-6");
    app.send("/thinking high");
    await fromPalette(app, "tools may", "Mode ");
    app.press("1");
    await app.sees("anthropic/claude-opus-4-6 (high) · read-only");
    app.send("/new");
    await ask(app, "go", "Answer");
    expect(app.screen()).toContain("anthropic/claude-opus-4-6 (high) · read-only");
    expect(server.requests[0].body).toMatchObject({ model: "claude-opus-4-6", output_config: { effort: "high" } });
  });

  test("gives another backend neither the key nor the headers of the first", async () => {
    await using first = modelServer([]);
    await using second = modelServer([say("Answer")]);
    using box = project({}, { PHI_API_KEY: "key-of-the-first-backend" });
    box.home.write(".phi/config.yaml", `providers: { other: { baseUrl: "${second.url}/v1" } }`);
    await using app = await openApp(box, ["-m", "local/a", "--base-url", first.url, "--header", "X-Team: first"]);
    app.send("/model nowhere/b");
    await app.sees(/✗ .*nowhere/);
    app.send("/model other/b");
    await ask(app, "go", "Answer");
    expect(JSON.stringify(second.requests[0].headers)).not.toContain("first");
  });

  test("hands the model a skill", async () => {
    await using server = modelServer([say("Answer")]);
    const skill = "---\nname: rhyme\ndescription: Rhyme it\n---\nEnd each line alike.";
    using box = project({ ".agents/skills/rhyme/SKILL.md": skill }, server.env());
    await using app = await openApp(box);
    await fromPalette(app, "skill", "Skills");
    app.send("rhyme");
    await app.sees("› /skill rhyme");
    await ask(app, "on cats", "┃ on cats\n┃ with the skill rhyme\\s+Answer");
    expect(texts(server.requests[0])[0]).toContain("End each line alike.");
  });

  test("has tasks, skills and /init, also as the first prompt", async () => {
    await using server = modelServer([
      say("One"),
      say("Two"),
      call("write", { path: "AGENTS.md", content: "Rules" }),
      say("Three"),
    ]);
    const skill = "---\nname: rhyme\ndescription: Rhyme it\n---\nEnd each line alike.";
    using box = project({ ".phi/tasks/shout.md": "Shout $1.", ".agents/skills/rhyme/SKILL.md": skill }, server.env());
    await using app = await openApp(box, ["/shout hello"]);
    await app.sees(/One[^]*Ask anything/);
    await ask(app, "/rhyme cats", "Two");
    await ask(app, "/init briefly", "Three");
    expect(server.requests.slice(0, 3).map((request) => texts(request).at(-1))).toEqual([
      "Shout hello.",
      expect.stringMatching(/End each line alike\.[^]*cats/),
      expect.stringMatching(/^Write an AGENTS\.md[^]*briefly$/),
    ]);
    expect(box.read("AGENTS.md")).toBe("Rules");
  });

  test("attaches and detaches an MCP server", async () => {
    await using server = modelServer([say("With"), say("Without")]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    await fromPalette(app, "mcp", "MCP servers");
    const { command, args } = testServer();
    app.send(["extra", command, ...args].join(" "));
    await app.sees("Attached extra, with 1 tool.");
    await ask(app, "go", "With");
    await fromPalette(app, "mcp", "MCP servers");
    app.press(KEYS.enter);
    await app.sees("Detached extra.");
    await ask(app, "go", "Without");
    const offered = server.requests.map(({ tools }) => tools.some(({ name }) => name.startsWith("extra__")));
    expect(offered).toEqual([true, false]);
  });
});

describe("an extension", () => {
  function install(box, definition, prelude?) {
    const files = extensionFiles({ deploy: sdkScript(definition, prelude) }, ".phi/extensions");
    for (const [path, text] of Object.entries(files)) box.home.write(path, text);
  }

  test("is found by a reload, and has commands, a status, toasts, questions and prompts", async () => {
    await using server = modelServer([say("Shipping")]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    install(
      box,
      `commands: { ship: { description: "Ship it", needsArgs: true, async run(target, phi) {
        phi.setStatus("target " + target);
        const sure = await phi.confirm({ title: "Really?", message: "To " + target, yes: "Ship", no: "Hold", danger: true });
        return sure ? { submit: "/ship to " + target } : { notify: "Held back" };
      } } }`,
    );
    await fromPalette(app, "extensions", "Extensions");
    app.press(KEYS.enter);
    await app.sees("Extensions running: deploy");

    app.send("/ship");
    await app.sees("› /ship");
    app.send("prod");
    await app.sees(/deploy: Really\?[^]*To prod[^]* 1\. Ship[^]*→ 2\. Hold/);
    expect(app.cellOf("deploy: Really?").getFgColor()).toBe(1);
    app.press(KEYS.enter);
    await app.sees(/Held back[^]*target prod/);

    app.send("/ship test");
    await app.sees("To test");
    app.press(KEYS.up, KEYS.enter);
    await app.sees(/┃ \/ship to test\s+Shipping/);
  });

  test("opens its result, unless the person has closed it", async () => {
    const second = Promise.withResolvers();
    await using server = modelServer([call("show"), () => second.promise, say("Shown")]);
    using box = project({}, server.env());
    install(
      box,
      `tools: [tool({ name: "show", description: "Show.", readOnly: true, input: z.object({}),
        run: () => ({ content: "for the model", detail: "call " + ++calls, output: "for people", expanded: true }) })]`,
      "let calls = 0;",
    );
    await using app = await openApp(box);
    app.send("go");
    await app.sees("✓ show call 1\n  │ for people");
    app.press(KEYS.ctrl("o"));
    await app.loses("│ for people");
    second.resolve(call("show"));
    await app.sees(/✓ show call 2 · for people\s+Shown/);
  });

  test("lives through a switch of sessions, hears of it and can refuse it", async () => {
    await using server = modelServer([]);
    using box = project({}, server.env());
    install(
      box,
      `on: { session_start: ({ reason }, phi) => phi.setStatus((heard += " " + reason)) },
      intercept: { session_before_switch: () => ({ cancel: ++switches > 1, reason: "Not twice" }) }`,
      'let heard = "heard", switches = 0;',
    );
    await using app = await openApp(box);
    app.send("/new");
    await app.sees("heard startup new");
    app.send("/new");
    await app.sees("✗ Not twice");
  });
});
