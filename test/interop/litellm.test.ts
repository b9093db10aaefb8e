import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { withLoopbackOnly } from "../support/loopback-only.ts";
import { API_KEY, call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";
import { until } from "../support/wait.ts";

const VENV = join(import.meta.dir, "../../.cache/litellm");
const LITELLM = join(VENV, "bin/litellm");
/** The network is this test's own, so no other program has the port. */
const PROXY = "http://127.0.0.1:4000";
const TIMEOUT_MS = 240_000;

const MODELS = {
  "claude-sonnet-5-6": (url) => ({ model: "anthropic/claude-sonnet-5-6", api_base: url }),
  "gpt-6.2-sol": (url) => ({ model: "openai/responses/gpt-6.2-sol", api_base: `${url}/v1` }),
  "gemini-4-argon": (url) => ({ model: "gemini/gemini-4-argon", api_base: `${url}/v1beta` }),
};

const STEPS = [
  call("read", { path: "a.txt" }, { thinking: "The first file comes first.", chunkSize: 7 }),
  call("read", { path: "b.txt" }, { thinking: "Now for the second.", chunkSize: 7 }),
  say("Apples and pears.", { thinking: "That is all." }),
];

const install = () =>
  Bun.$`uv venv -q --allow-existing ${VENV} && uv pip install -q --python ${VENV} ${"litellm[proxy]==1.108.36"}`.quiet();

function defineTests() {
  const server = modelServer(({ messages }) => STEPS[messages.filter(({ role }) => role === "tool").length], {
    cache: {},
  });
  const home = scratch();
  let proxy;

  beforeAll(async () => {
    const model_list = Object.entries(MODELS).map(([name, paramsAt]) => ({
      model_name: name,
      litellm_params: { ...paramsAt(server.url), api_key: API_KEY },
    }));
    const config = home.write("config.yaml", JSON.stringify({ model_list, router_settings: { num_retries: 0 } }));
    const local = { LITELLM_LOCAL_MODEL_COST_MAP: "True", LITELLM_TELEMETRY: "False" };
    proxy = Bun.spawn([LITELLM, "--config", config, "--host", "127.0.0.1", "--port", "4000", "--telemetry", "False"], {
      cwd: home.dir,
      env: { PATH: process.env.PATH, HOME: home.dir, LITELLM_MASTER_KEY: `sk-${API_KEY}`, ...local },
      stdio: ["ignore", "ignore", Bun.file(home.path("log"))],
    });
    const isUp = () =>
      fetch(`${PROXY}/health/liveliness`).then(
        ({ ok }) => ok,
        () => false,
      );
    await until(async () => proxy.exitCode !== null || (await isUp()), TIMEOUT_MS);
    expect(proxy.exitCode, home.read("log")).toBeNull();
  }, TIMEOUT_MS);

  afterAll(async () => {
    proxy?.kill("SIGKILL");
    home[Symbol.dispose]();
    await server[Symbol.asyncDispose]();
  });

  async function converse(id) {
    using box = project({ "a.txt": "apples", "b.txt": "pears" }, { LITELLM_API_KEY: `sk-${API_KEY}` });
    const { result, events } = await box.phi([
      "run",
      "--json",
      "-m",
      `litellm/${id}`,
      "--thinking",
      "high",
      "--retries",
      "0",
      "List the fruit.",
    ]);
    expect(result, JSON.stringify(result.error)).toMatchObject({ exitCode: 0, text: "Apples and pears.", turns: 3 });
    expect(events.filter(({ type, level }) => type === "notice" && level !== "info")).toEqual([]);
    const requests = server.requests.filter(({ model }) => model === id);
    expect(requests[0].raw).toMatch(/"(effort|thinkingLevel)": ?"high"/i);
    return { result, last: requests.at(-1) };
  }

  // The server has checked each signature against its text, and against all that came before it.
  const thoughtsIn = ({ messages }) => messages.flatMap(({ reasoning }) => reasoning.map(({ text }) => text));

  test("Claude gets its signed reasoning back, and its prompt is cached", async () => {
    const { result, last } = await converse("claude-sonnet-5-6");
    expect(thoughtsIn(last)).toEqual(["The first file comes first.", "Now for the second."]);
    expect(result.usage.cacheRead).toBeGreaterThan(result.usage.cacheWrite);
  });

  test("GPT gets its encrypted reasoning back", async () => {
    const { last } = await converse("gpt-6.2-sol");
    expect(thoughtsIn(last)).toEqual(["The first file comes first.", "Now for the second."]);
  });

  test("Gemini gets the signature of each call back, and no placeholder", async () => {
    const { last } = await converse("gemini-4-argon");
    const parts = last.body.contents
      .flatMap((content) => content.parts)
      .filter((part) => part.functionCall ?? part.function_call);
    expect(parts.map(({ thoughtSignature }) => atob(thoughtSignature))).toEqual([
      expect.stringMatching(/^[\da-f]{16}:/),
      expect.stringMatching(/^[\da-f]{16}:/),
    ]);
  });
}

withLoopbackOnly(import.meta.path, defineTests, install);
