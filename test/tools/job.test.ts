import { expect, test } from "bun:test";
import { lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { MAX_RESULT_BYTES } from "../../src/util/text.ts";
import { modelServer, reply, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { png } from "../support/tools.ts";

/** Of a process and its descendants. `maxRSS` will not do: it starts from the size of the test runner that forked. */
function peakBytesBelow(pid) {
  const own = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return Math.max(own, ...children.map(peakBytesBelow));
}

/** Has the model make these `[name, args]` calls in one turn, and gives the results as it was sent them. */
async function runCalls(box, calls, { env = {}, measure = false } = {}) {
  let peakBytes;
  const finish = () => {
    if (measure) peakBytes = peakBytesBelow(run.child.pid);
    return say("done");
  };
  await using server = modelServer([reply({ calls: calls.map(([name, args]) => ({ name, args })) }), finish]);
  const run = box.start(["run", "--json", "go"], { env: { ...server.env(), ...env } });
  const { result, events } = await run.finished();
  expect(result).toMatchObject({ exitCode: 0, text: "done" });
  const results = server.requests[1].messages.filter(({ role }) => role === "tool");
  return { results, texts: results.map(({ text }) => text), events, peakBytes };
}

const bash = (command) => ["bash", { command }];
const edit = (path, old_text, new_text) => ["edit", { path, old_text, new_text }];

test("background processes do not hold a call, and die with the run", async () => {
  using box = project();
  await box.shell("mkfifo held");
  // The reader ends only when no process has the FIFO open any more.
  const reader = box.shell("cat held");
  const { texts } = await runCalls(box, [
    bash("exec 3>held; sleep 600 & (while :; do echo x; sleep .1; done) & echo started >&3; echo done"),
  ]);
  expect(texts[0]).toMatch(/done\n(x\n)*\[Exit code 0\]$/);
  expect((await reader).stdout).toBe("started\n");
});

test("a 2 GB flood and a 5 MB line keep their ends, in flat memory", async () => {
  using box = project();
  const { texts, peakBytes } = await runCalls(
    box,
    [
      bash("echo first; head -c 2000000000 < <(yes); echo last"),
      bash("printf '<'; head -c 5000000 /dev/zero | tr '\\0' x; printf '>'"),
    ],
    { measure: true },
  );
  expect(texts[0]).toMatch(/^first\n[y\n]+\[\.\.\. \d+ of 2000000011 bytes cut.*\][y\n]+last\n\[Exit code 0\]$/);
  expect(texts[1]).toMatch(/^<x+\n\[\.\.\. \d+ of 5000002 bytes cut.*\]\nx+>\n/);
  for (const text of texts) expect(Buffer.byteLength(text)).toBeLessThanOrEqual(MAX_RESULT_BYTES);
  expect(peakBytes).toBeWithin(5e6, 150e6);
}, 90_000);

test("binary output becomes a notice with its size", async () => {
  using box = project();
  const { texts } = await runCalls(box, [bash("head -c 99999 /dev/urandom")]);
  expect(texts[0]).toMatch(/^\[99999 bytes of binary output.*\]\n\[Exit code 0\]$/);
});

test("no cap or preview splits an emoji", async () => {
  const emoji = "😀".repeat(100_000);
  using box = project({ even: emoji, odd: `x${emoji}` });
  const calls = ["even", "odd"].flatMap((path) => [
    bash(`cat ${path}`),
    ["read", { path }],
    ["grep", { path, pattern: "😀" }],
  ]);
  const { texts, events } = await runCalls(box, calls);
  const summaries = events.filter(({ type }) => type === "tool_execution_end").map(({ summary }) => summary);
  expect([...texts, ...summaries].map((text) => text.includes("😀") && !/[\ufffd\p{Cs}]/u.test(text))).toEqual(
    Array(12).fill(true),
  );
});

test("an edit is literal, and keeps line endings, a BOM and bytes that are not UTF-8", async () => {
  const latin1 = (text) => Buffer.from(text, "latin1");
  const cases = {
    dollars: ["a\n", "a", "$& $$ $'", "$& $$ $'\n"],
    crlf: ["a\r\nb\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"],
    mixed: ["1\na\r\nb\r\n2\n", "a\nb", "a\nx\nb", "1\na\r\nx\r\nb\r\n2\n"],
    bom: ["\ufeffone\n", "one", "two", "\ufefftwo\n"],
    latin1: [latin1("café\nx=1\n"), "x=1", "x=2", latin1("café\nx=2\n")],
  };
  const entries = Object.entries(cases);
  using box = project(Object.fromEntries(entries.map(([path, [before]]) => [path, before])));
  await runCalls(
    box,
    entries.map(([path, [, oldText, newText]]) => edit(path, oldText, newText)),
  );
  for (const [path, [, , , after]] of entries) expect(readFileSync(box.path(path))).toEqual(Buffer.from(after));
});

test("a near miss changes nothing and shows the lines as they are", async () => {
  const file = "if (x) {\n\tsay(“hi”);  \n}\n";
  using box = project({ file });
  const { results } = await runCalls(box, [["read", { path: "file" }], edit("file", '    say("hi");', "gone")]);
  const text = expect.stringContaining("   2 | \tsay(“hi”);  \n");
  expect(results).toMatchObject([
    { text, isError: false },
    { text, isError: true },
  ]);
  expect(box.read("file")).toBe(file);
});

test.each([edit("link.sh", "old", "new"), ["write", { path: "link.sh", content: "new" }]])(
  "%s goes through a symlink and keeps the mode",
  async (name, args) => {
    using box = project();
    box.write("run.sh", "old", { mode: 0o755 });
    symlinkSync("run.sh", box.path("link.sh"));
    await runCalls(box, [[name, args]]);
    expect(box.read("run.sh")).toBe("new");
    expect(lstatSync(box.path("link.sh")).isSymbolicLink()).toBe(true);
    expect(statSync(box.path("run.sh")).mode & 0o777).toBe(0o755);
  },
);

test("two edits to one file in one turn land in call order", async () => {
  using box = project({ file: "one\n" });
  await runCalls(box, [edit("file", "one", "one two"), edit("file", "two", "two three")]);
  expect(box.read("file")).toBe("one two three\n");
});

test("the tools work with neither bash nor ripgrep on the PATH", async () => {
  using box = project({ "src/a.txt": "needle\n", "wide.png": png(4000, 10) });
  const calls = [
    bash("echo $0 >&2"),
    ["grep", { pattern: "needle" }],
    ["ls", { path: "src" }],
    ["read", { path: "wide.png" }],
  ];
  const { texts, results } = await runCalls(box, calls, { env: { PATH: box.path("no-programs") } });
  expect(texts.slice(0, 3)).toEqual(["/bin/sh\n[Exit code 0]", "src/a.txt\n1:needle", "src/a.txt\n[1 file]"]);
  expect(results[3].images).toMatchObject([{ mimeType: "image/png" }]);
});
