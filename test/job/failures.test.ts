import { describe, expect, test } from "bun:test";
import { connect } from "node:net";
import {
  call,
  closeEarly,
  fail,
  failMidStream,
  modelServer,
  reply,
  reset,
  say,
  stall,
} from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";

const AT_ONCE = { headers: { "retry-after": "0" } };

async function run(steps, flags = [], protocol = "anthropic-messages") {
  await using server = modelServer(steps);
  using box = project({ "kept.txt": "kept" }, server.env(protocol));
  const ran = await box.phi(["run", ...flags, "go"]);
  return Object.assign(ran, { requests: server.requests, kept: box.read("kept.txt") });
}

describe.concurrent.each(["anthropic-messages", "openai-completions"])("over %s", (protocol) => {
  const overwrite = { calls: [{ name: "write", args: { path: "kept.txt", content: "lost" } }] };

  test.each([401, 404])("a %d is exit 1 in text and in JSON, with no retry", async (status) => {
    const step = fail(status, { message: "Not for you" });
    const [text, json] = await Promise.all([run([step], ["-q"], protocol), run([step], ["--json"], protocol)]);
    expect(text).toMatchObject({
      exitCode: 1,
      stdout: "",
      stderr: expect.stringMatching(/^error: .*Not for you.*\n$/),
    });
    expect(json.result).toMatchObject({
      exitCode: 1,
      outcome: "failed",
      error: { message: expect.stringContaining("Not for you") },
    });
    expect(json.exitCode).toBe(1);
  });

  test.each([
    ["falls silent", stall(overwrite), ["--idle-timeout", "2s"]],
    ["closes with no finish reason", closeEarly(overwrite), []],
    ["is reset", reset(overwrite), []],
    ["ends in an error", failMidStream(overwrite), []],
  ])("a stream that %s is tried again, and none of its calls run", async (_, broken, flags) => {
    // On a busy machine a whole reply may time out too.
    const script = (_request, index) => (index === 0 ? broken : say("whole"));
    const { events, result, kept } = await run(script, ["--json", ...flags], protocol);
    expect(events.map(({ type }) => type)).toContain("retry");
    expect({ kept, text: result.text, exitCode: result.exitCode }).toEqual({
      kept: "kept",
      text: "whole",
      exitCode: 0,
    });
  });

  test.each([
    ["labelled as cut off", '{"path":"kept.txt","content":"half', "length", "output limit"],
    ["labelled as normal", '{"path":"kept.txt","content":"half', undefined, "JSON"],
    ["cut off where it happens to parse", '{"path":"kept.txt","content":"half"}', "length", "output limit"],
  ])("a call %s never runs, and the model is told why", async (_, args, stop, reason) => {
    const { exitCode, kept, requests } = await run([call("write", args, { stop }), say("ok")], [], protocol);
    expect({ exitCode, kept }).toEqual({ exitCode: 0, kept: "kept" });
    expect(requests[1].lastResult).toContain(reason);
  });

  test("Retry-After is waited for and shown", async () => {
    const times = [];
    const timed = (step) => () => (times.push(performance.now()), step);
    const { exitCode, stderr } = await run(
      [timed(fail(429, { headers: { "retry-after": "2" } })), timed(say("ok"))],
      [],
      protocol,
    );
    expect(exitCode).toBe(0);
    expect(stderr).toContain("Trying again in 2s");
    expect(times[1] - times[0]).toBeGreaterThan(1900);
  });

  test("a wait of a day, or spent quota, fails at once", async () => {
    const day = await run([fail(429, { headers: { "retry-after": "86400" } })], [], protocol);
    expect(day).toMatchObject({ exitCode: 75, stderr: expect.stringContaining("24h 0m") });
    const spent = await run([fail(429, { type: "insufficient_quota", code: "insufficient_quota" })], [], protocol);
    expect(spent.exitCode).toBe(1);
  });
});

describe.concurrent("exit codes", () => {
  const forever = () => call("bash", { command: "true" }, { usage: { input: 100_000, output: 1000 } });

  test.each([
    ["a provider that stays unavailable", () => fail(529, AT_ONCE), [], 75, "error", 11],
    ["a refusal", [reply({ text: "No.", stop: "refusal" })], [], 1, "guardRail", 1],
    ["an answer that is cut off", [say("Half", { stop: "length" })], [], 1, "length", 1],
    ["two replies with nothing in them", [reply({}), reply({})], [], 1, "error", 2],
    ["only reasoning, twice, after a call", [call("ls", {}), say("<think>Hm."), say("<think>Hm.")], [], 1, "error", 3],
    ["a tool call and then nothing", [call("ls"), reply({}), reply({})], [], 1, "error", 3],
    ["nothing, with a check that passes", [reply({}), reply({})], ["--verify", "true"], 1, "error", 2],
    ["give_up", [call("give_up", { reason: "No access." })], [], 1, "gaveUp", 1],
    ["one call that keeps failing", () => call("read", { path: "missing" }), [], 1, "toolRetryLimit", 4],
    ["--max-turns", forever, ["--max-turns", "2"], 3, "maxTurns", 2],
    ["--max-tokens", forever, ["--max-tokens", "250k"], 3, "maxTokens", 3],
    // 100,000 tokens in at $2 a million and 1,000 out at $10 make $0.21 a turn.
    ["--max-cost", forever, ["--max-cost", "0.5", "-m", "anthropic/claude-sonnet-5-6"], 3, "maxCost", 3],
    ["--max-cost with no usage reported", () => call("ls", {}, { usage: null }), ["--max-cost", "9"], 3, "maxCost", 1],
    ["--timeout", [stall()], ["--timeout", "3s"], 3, "maxDuration", 1],
  ])("%s", async (_, steps, flags, exitCode, stopReason, requestCount) => {
    const ran = await run(steps, ["--json", ...flags]);
    expect(ran.result).toMatchObject({ exitCode, stopReason, error: { message: expect.any(String) } });
    expect({ exitCode: ran.exitCode, requests: ran.requests.length }).toEqual({ exitCode, requests: requestCount });
    expect(ran.stderr).toContain(ran.result.error.message);
    expect(ran.events.at(-2).error).toEqual(ran.result.error);
  });

  test("a model that answers when it is asked again has done the job", async () => {
    const { result, requests } = await run([call("ls"), reply({}), say("Yes.")], ["--json"]);
    expect(result).toMatchObject({ exitCode: 0, text: "Yes." });
    expect(JSON.stringify(requests[2].body)).toContain("Your reply was empty.");
  });

  test("a host that never answers is exit 1 after two retries", async () => {
    const closed = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => new Response() });
    const { origin } = closed.url;
    await closed.stop();
    const { events, result } = await run([], ["--json", "--base-url", origin]);
    expect(events.filter(({ type }) => type === "retry")).toHaveLength(2);
    expect(result).toMatchObject({ exitCode: 1, error: { kind: "unreachable" } });
  });

  test.skipIf(process.platform !== "linux")("one that drops packets is exit 1 with no retry", async () => {
    // Once a listener's queue is full, Linux ignores further tries to connect, as a firewall would.
    const listen = `const { fd, port } = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
      require("bun:ffi").dlopen("libc.so.6", { listen: { args: ["i32", "i32"] } }).symbols.listen(fd, 1);
      require("node:fs").writeSync(1, String(port));
      process.kill(process.pid, "SIGSTOP");`;
    const host = Bun.spawn([process.execPath, "-e", listen], { env: {} });
    using cleanup = new DisposableStack();
    cleanup.defer(() => host.kill("SIGKILL"));
    const port = Number(Buffer.from((await host.stdout.getReader().read()).value).toString());
    const fillers = Array.from({ length: 8 }, () => connect(port, "127.0.0.1").on("error", () => {}));
    cleanup.defer(() => fillers.forEach((socket) => socket.destroy()));
    const { events, result } = await run([], ["--json", "--base-url", `http://127.0.0.1:${port}`]);
    expect(events.filter(({ type }) => type === "retry")).toEqual([]);
    expect(result).toMatchObject({ exitCode: 1, error: { kind: "unreachable" } });
  });
});
