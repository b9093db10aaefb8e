import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { KEYS, openApp, startApp } from "../../support/app.ts";
import {
  API_KEY,
  call,
  fail,
  failMidStream,
  modelServer,
  reply,
  say,
  stall,
} from "../../support/model-server/index.ts";
import { project } from "../../support/phi.ts";
import { sleeper, until } from "../../support/wait.ts";

const [RED, GREEN, MAGENTA] = [1, 2, 5];
const IDLE = "Ask anything";

const userTexts = (request) => request.messages.filter(({ role }) => role === "user").map(({ text }) => text);

/** A step that the model server holds back until `release` is called. */
function held(step) {
  const { promise, resolve } = Promise.withResolvers();
  return { step: () => promise.then(() => step), release: resolve };
}

describe("a run", () => {
  test("shows the plan, a row for each tool, diffs, highlighted Markdown and what it cost", async () => {
    const plan = [
      { step: "Look", status: "completed" },
      { step: "Mend", status: "in_progress" },
    ];
    await using server = modelServer([
      reply({
        thinking: "A thought that is folded away",
        calls: [{ name: "update_plan", args: { objective: "Add up", plan } }],
      }),
      call("bash", { command: "echo broken; exit 3" }),
      call("read", { path: "sum.sh" }),
      call("edit", { path: "sum.sh", old_text: "1 - 2", new_text: "1 + 2" }),
      say("It **adds** now:\n\n```js\nconst sum = a < b;\n```", { chunkSize: 3, usage: { input: 50_000, output: 0 } }),
    ]);
    using box = project({ "sum.sh": "# sum\nexpr 1 - 2\n" }, server.env());
    await using app = await openApp(box, [], { rows: 16 });
    app.send("fix it");
    await app.sees(/50\.0K\/1M tokens · \$0\.1\d+/);
    await app.sees(IDLE);

    expect(app.text()).toContain(
      [
        ...["┃ fix it", "", "✓ Thinking · 1 line", "", "≡ Plan Add up 1/2", "  ✓ Look", "  ▸ Mend", ""],
        ...["✗ bash echo broken; exit 3 · exit 3", "  │ broken", "✓ read sum.sh · 2 lines", "✓ edit sum.sh · +1 -1"],
        ...["  │ 1   # sum", "  │ 2 - expr 1 - 2", "  │ 2 + expr 1 + 2", ""],
        ...["  It adds now:", "", "  ```js", "  const sum = a < b;", "  ```"],
      ].join("\n"),
    );
    expect(["expr 1 - 2", "expr 1 + 2", "const"].map((text) => app.cellOf(text).getFgColor())).toEqual([
      RED,
      GREEN,
      MAGENTA,
    ]);
    expect(app.cellOf("adds").isBold()).toBeTruthy();
    // The start has scrolled away by itself, and nothing was wiped to draw it again.
    expect(app.screen()).not.toContain("fix it");
    expect(app.output()).not.toContain("\x1b[3J");

    app.press(KEYS.ctrl("o"));
    await app.sees("│ A thought that is folded away");
    app.press(KEYS.ctrl("o"));
    await app.loses("expr 1 + 2");
    app.send("/output");
    await app.sees("Open or close a tool's row");
    app.send("read");
    await app.sees("2 | expr 1 - 2");
    expect(app.text()).not.toContain("A thought that is folded away");
  });

  test("is steered by Enter and followed up by Tab", async () => {
    const first = held(call("ls"));
    await using server = modelServer([first.step, say("Steered."), say("Followed up.")]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    app.send("start");
    await until(() => server.requests.length === 1);
    app.press("afterwards", KEYS.tab);
    app.send("go left");
    await app.sees(/steer: go left\n.*next: afterwards/);
    first.release();

    await app.sees(/┃ go left\s+Steered\.\s+┃ afterwards\s+Followed up\./);
    expect(server.requests.map(userTexts)).toEqual([
      ["start"],
      ["start", "go left"],
      ["start", "go left", "afterwards"],
    ]);
  });

  test("is stopped by Esc, which ends its command, hands back what was waiting and leaves the session usable", async () => {
    const sleep = sleeper();
    await using server = modelServer([
      call("bash", { command: sleep.command }),
      stall({ text: "Half a" }),
      say("Back."),
    ]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    app.send("wait");
    await until(() => sleep.pids().length > 0);
    app.press("queued", KEYS.tab, "\x1b");
    await app.sees(/Stopped\.[^]*› queued/);
    await until(() => sleep.pids().length === 0);

    app.send(" again");
    await app.sees("Half a");
    app.press(KEYS.escape);
    await app.sees(/Half a\s+· Stopped\./);
    app.send("go on");
    await app.sees("Back.");
    expect(userTexts(server.requests[2]).join("\n")).toBe("wait\nqueued again\ngo on");
  });

  test("shows a sub-agent's steps while it works", async () => {
    const answer = held(say("In a.txt"));
    await using server = modelServer([call("explore", { task: "find it" }), call("ls"), answer.step, say("Found.")]);
    using box = project({ "a.txt": "" }, server.env());
    await using app = await openApp(box, ["--tools", "explore"]);
    app.send("where?");
    await app.sees("● explore find it\n  │ ↳ ls .");
    answer.release();
    await app.sees(/✓ explore find it · 2 lines\s+Found\./);
  });

  test("drops a reply that broke off, and reports a lasting failure", async () => {
    await using server = modelServer([failMidStream({ text: "Lost words" }), fail(400, { message: "No such thing" })]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    app.send("go");
    await app.sees(/! Trying again[^]*✗ .*No such thing/);
    expect(app.text()).not.toContain("Lost words");
  });

  test("keeps foreign text as text, and secrets masked", async () => {
    const hostile = "a\x1b]0;title\x07b\x1b[2Jc\x9b31m";
    await using server = modelServer([
      call("bash", { command: "cat evil; false" }),
      say(`${hostile} ${API_KEY} ${">".repeat(20_000)}`, { chunkSize: 2000 }),
      say(`${"> ".repeat(1990)}Ω`),
    ]);
    using box = project({ evil: hostile, "evil\x1b]0;name\x07.txt": "" }, server.env());
    await using app = await openApp(box);
    app.send("go");
    await app.sees(">>>>");
    await app.sees(IDLE);
    app.send("again");
    await app.sees("Ω");
    app.press("@evil");
    await app.sees("→ evil");
    expect(app.text()).toContain("│ abc");
    for (const text of ["\x1b]0;", "\x9b", API_KEY]) expect(app.output()).not.toContain(text);
  });
});

describe("an approval", () => {
  const edit = (from, to) => call("edit", { path: "a.txt", old_text: from, new_text: to });

  test("shows the diff, and is given once or for the session", async () => {
    await using server = modelServer([edit("1", "2"), edit("2", "3"), edit("3", "4"), say("Done.")]);
    using box = project({ "a.txt": "top\nv1\n" }, server.env());
    await using app = await openApp(box, ["--mode", "read-only"]);
    app.send("go");
    await app.sees(/Allow edit\?[^]*2 - v1[^]*2 \+ v2[^]*1\. Allow once/);
    expect(box.read("a.txt")).toBe("top\nv1\n");
    app.press("1");
    await app.sees(/Allow edit\?[^]*2 \+ v3/);
    app.press("2");
    await app.sees("Done.");
    expect(box.read("a.txt")).toBe("top\nv4\n");
  });

  test("shows a command that the sandbox stopped, and lets it run", async () => {
    const touch = call("bash", { command: "touch made.txt" });
    await using server = modelServer([touch, touch, say("Done.")]);
    using box = project({}, server.env());
    await using app = await openApp(box, ["--mode", "read-only"]);
    app.send("go");
    await app.sees(/Allow bash\?.*\n│ touch made\.txt/);
    expect(existsSync(box.path("made.txt"))).toBe(false);
    app.press("1");
    await app.sees("Done.");
    expect(existsSync(box.path("made.txt"))).toBe(true);
  });

  test("is denied with a reason, or by Esc, which stops the run", async () => {
    const write = call("write", { path: "b.txt", content: "hidden \x1b]0;part\x07\n".repeat(80) + "the end" });
    await using server = modelServer([write, write]);
    using box = project({}, server.env());
    await using app = await openApp(box, ["--mode", "read-only"]);
    app.send("go");
    await app.sees(/hidden \\u\{1b\}\]0;part[^]*1-\d+ of 85 lines/);
    app.press(KEYS.pageDown.repeat(6));
    await app.sees("81 + the end");
    app.press("4");
    await app.sees("Why not?");
    app.send("use c.txt");
    await app.sees(/denied this call: use c\.txt[^]*Allow write\?/);
    expect(server.requests[1].lastResult).toContain("use c.txt");
    app.press(KEYS.escape);
    await app.sees("Stopped.");
    expect(existsSync(box.path("b.txt"))).toBe(false);
  });

  test("waits for a pause in typing, so that no key meant for the editor answers it", async () => {
    const step = held(edit("1", "2"));
    await using server = modelServer([step.step]);
    using box = project({ "a.txt": "v1" }, server.env());
    await using app = await openApp(box, ["--mode", "read-only"]);
    app.send("go");
    app.press("x");
    await app.sees("› x");
    {
      using _typing = setInterval(() => app.press("1"), 10);
      await app.sees("› x1");
      step.release();
      await app.sees("● edit a.txt");
      await app.sees(`${/x1+/.exec(app.text())[0].slice(0, 60)}11111`);
    }
    await app.sees("Allow edit?");
    expect(box.read("a.txt")).toBe("v1");
  });

  test.each([
    ["1", "claude-haiku-4-5"],
    [KEYS.enter, "claude-sonnet-5-6"],
  ])("of a new project's config, answered with %j, starts %s", async (key, model) => {
    await using server = modelServer([]);
    const { PHI_MODEL: _model, ...env } = server.env();
    using box = project({ ".phi/config.yaml": "model: anthropic/claude-haiku-4-5\n" }, env);
    box.home.write(".phi/config.yaml", "model: anthropic/claude-sonnet-5-6\n");
    await using app = startApp(box);
    await app.sees("Trust this project?");
    app.press(key);
    await app.sees(`anthropic/${model} · workspace`);
  });
});

describe("the editor", () => {
  test("has several lines, history and completion of files and commands", async () => {
    await using server = modelServer(() => say("Noted."));
    using box = project({ "src/my cart.ts": "", "cart.log": "", ".gitignore": "*.log" }, server.env());
    await using app = await openApp(box);
    app.press("one", KEYS.ctrl("j"), "see @cart");
    await app.sees("→ src/my cart.ts");
    expect(app.text()).not.toContain("cart.log");
    app.press(KEYS.tab, KEYS.enter);
    await app.sees(/Noted\.[^]*Ask anything/);
    app.press(KEYS.up, KEYS.enter);
    await until(() => server.requests.length === 2);
    expect(userTexts(server.requests[1])).toEqual(Array(2).fill('one\nsee "src/my cart.ts"'));

    app.press("/hel");
    await app.sees("→ help");
    app.press(KEYS.enter);
    await app.sees(/Commands\n +\/model[^]*ctrl\+o/);
    app.send("/modle x");
    await app.sees("There is no command /modle. Did you mean /mod");
  });

  test("runs ! commands outside the sandbox, and shows the model all but those after !!", async () => {
    await using server = modelServer([say("Seen.")]);
    using box = project({}, server.env());
    await using app = await openApp(box, ["--mode", "read-only"]);
    app.send("!touch made; echo $((40 + 2)) $ANTHROPIC_API_KEY");
    app.send("!!echo $((50 + 5))");
    app.send("well?");
    await app.sees(/│ 42[^]*│ 55[^]*┃ well\?\n┃ with the output of !touch[^]*Seen\./);
    expect(existsSync(box.path("made"))).toBe(true);
    const [prompt] = userTexts(server.requests[0]);
    expect(prompt).toContain("\n42 ");
    for (const text of ["55", API_KEY]) expect(prompt).not.toContain(text);
  });

  test("takes a paste of 1 MB as one piece", async () => {
    const pasted = "a line of 日本語 text\n".repeat(44_000).trim();
    await using server = modelServer([say("Got it.")]);
    using box = project({}, server.env());
    await using app = await openApp(box);
    app.press(KEYS.paste(pasted));
    await app.sees("[paste #1 +44000 lines]");
    app.press(KEYS.enter);
    await app.sees(/more characters\s+Got it\./);
    expect(userTexts(server.requests[0])[0] === pasted).toBe(true);
  });
});
