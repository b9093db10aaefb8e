import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import * as z from "zod";
import { allowAll, createSafety, defaultTools, defineTool, denyAll, subAgent } from "../../src/index.ts";
import { Approvals } from "../../src/safety/permissions/approvals.ts";
import { call, say, scripted, together } from "../../src/testing.ts";
import { project } from "../support/phi.ts";
import { listener, runAgent } from "../support/safety.ts";

const write = (path) => call("write", { path, content: "x" });
const tool = (name, more = {}) =>
  defineTool({ name, description: name, input: z.object({}), run: () => "ran", ...more });
const external = (name, { destructive, ...more } = {}) =>
  tool(name, { access: () => ({ kind: "external", destructive }), ...more });

function recording(answer) {
  const requests = [];
  return { requests, approve: (request) => (requests.push(request), answer) };
}

test("the default tools are as safe in the library as on the command line", async () => {
  using box = project();
  const steps = [write(box.home.path("a")), call("bash", { command: 'touch ~/b; echo "[$MY_TOKEN]"' })];
  const { results } = await runAgent(box, steps, {}, { env: { MY_TOKEN: "x" } });
  expect(results[0]).toStartWith("Denied");
  expect(results[1]).toContain("[]");
  expect([existsSync(box.home.path("a")), existsSync(box.home.path("b"))]).toEqual([false, false]);
});

test("a request has a risk level and a key, which allow_always remembers", async () => {
  using box = project();
  const { requests, approve } = recording("allow_always");
  const tools = [
    external("post"),
    external("drop", { destructive: true }),
    external("get", { readOnly: true }),
    tool("own"),
  ];
  const steps = [
    write(box.home.path("a")),
    write(box.home.path("a")),
    write(".phi/x"),
    ...tools.map(({ name }) => call(name)),
    call("post"),
  ];
  const { events } = await runAgent(box, steps, { approve }, { tools });
  expect(requests.map(({ riskLevel, actionKey }) => [riskLevel, actionKey])).toEqual([
    ["destructive", `write:${box.home.path("a")}`],
    ["sensitive", `write:${box.path(".phi/x")}`],
    ["sensitive", "post"],
    ["destructive", "drop"],
  ]);
  expect(events.filter(({ type }) => type === "awaiting_approval").map(({ request }) => request)).toEqual(requests);
  expect(box.home.read("a")).toBe("x");
});

test("only a call that nobody could approve counts as a denial", async () => {
  using box = project();
  const denialsWith = async (options) => {
    const safety = createSafety({ cwd: box.dir, env: box.env, ...options });
    const { results } = await runAgent(box, [call("post")], safety, { tools: [external("post")] });
    return [results[0], safety.takeDenials().map(({ flag }) => flag), safety.takeDenials()];
  };
  expect(await denialsWith({})).toEqual([expect.stringContaining("nobody"), ["--allow post"], []]);
  expect(await denialsWith({ approve: denyAll })).toEqual([expect.stringContaining("user denied"), [], []]);
  expect(await denialsWith({ approve: () => ({ deny: "use get" }) })).toEqual([
    expect.stringContaining("use get"),
    [],
    [],
  ]);
  expect(await denialsWith({ approve: allowAll, deny: ["p*"] })).toEqual([expect.stringContaining("rule p*"), [], []]);
  expect(await denialsWith({ allow: ["p*"] })).toEqual(["ran", [], []]);
});

test("a sub-agent's call is denied like any other", async () => {
  using box = project();
  const safety = createSafety({ cwd: box.dir, env: box.env });
  const model = scripted(write(box.home.path("a")), say("Could not."));
  const helper = subAgent({
    name: "helper",
    description: "Helps.",
    systemPrompt: "Help.",
    model,
    tools: defaultTools(),
  });
  await runAgent(box, [call("helper", { task: "write" })], safety, { tools: [helper] });
  expect(safety.takeDenials()).toMatchObject([{ tool: "write", target: box.home.path("a") }]);
  expect(existsSync(box.home.path("a"))).toBe(false);
});

test("a program's policy is asked about its own tools, one request at a time, and a throw refuses", async () => {
  using box = project();
  let [asking, most] = [0, 0];
  const approve = async () => {
    most = Math.max(most, ++asking);
    await Bun.sleep(5);
    asking--;
    return "allow_once";
  };
  const policy = ({ name }) => {
    if (name === "c") throw new Error("broken");
    return { title: name, message: "Sure?", riskLevel: "safe" };
  };
  const tools = ["a", "b", "c"].map((name) => tool(name, { readOnly: true }));
  const { results } = await runAgent(box, [together(call("a"), call("b")), call("c")], { policy, approve }, { tools });
  expect([most, ...results]).toEqual([1, "ran", "ran", expect.stringContaining("broken")]);
});

test("silence denies, and tells the handler", async () => {
  let asked;
  const approvals = new Approvals((_, { signal }) => ((asked = signal), new Promise(() => {})), 10);
  const run = { signal: new AbortController().signal, emit() {}, pauseClock: () => new DisposableStack() };
  expect(await approvals.request({}, { name: "x" }, run)).toEqual({ status: "unanswered" });
  expect(asked.aborted).toBe(true);
});

test("a command that the sandbox stopped is put to the user when it is run again", async () => {
  using box = project();
  using service = listener();
  const { requests, approve } = recording("allow_once");
  const command = `cat </dev/tcp/127.0.0.1/${service.port}`;
  const { results } = await runAgent(box, [call("bash", { command }), call("bash", { command })], { approve });
  expect(results).toEqual([expect.stringContaining("run the same command again"), "reached\n[Exit code 0]"]);
  expect(requests).toMatchObject([{ actionKey: `bash:${command}` }]);
});

test("a change of mode holds from the next call", async () => {
  using box = project();
  const safety = createSafety({ cwd: box.dir, env: box.env });
  const touch = (name) => call("bash", { command: `touch ${name}` });
  await runAgent(box, [touch("a"), () => (safety.setMode("read-only"), touch("b"))], safety);
  expect([existsSync(box.path("a")), existsSync(box.path("b"))]).toEqual([true, false]);
});

test("a search leaves out what a rule denies", async () => {
  using box = project({ "a.txt": "needle", "conf/prod.env": "needle" });
  const { results } = await runAgent(box, [call("grep", { pattern: "needle", glob: "*.*" })], {
    deny: ["read(**/*.env)"],
  });
  expect(results[0]).toContain("a.txt");
  expect(results[0]).not.toContain("prod.env");
});
