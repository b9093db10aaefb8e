import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { textOf, toolCallsOf } from "../../src/core/messages.ts";
import { API_KEY, call, fail, modelServer, PROTOCOL_NAMES, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { bodyOf, modelFor, recordings } from "../support/providers-recordings.ts";
import { eventStream, KEY_VARIABLES, rawServer } from "../support/providers.ts";

/** A project on a machine whose own config is `config`. */
function configured(config, env = {}, files = {}) {
  const box = project(files, env);
  box.home.write(".phi/config.yaml", Bun.YAML.stringify(config));
  return box;
}

const RUN = ["run", "--json", "Hello"];

describe.each(PROTOCOL_NAMES)("%s", (protocol) => {
  test("reasoning and a tool call go round, with no proxy on loopback and no header meant for another", async () => {
    await using server = modelServer([call("read", { path: "a.txt" }, { thinking: "Read it." }), say("Done.")]);
    using proxy = rawServer(() => new Response("", { status: 502 }));
    const ambient = {
      OPENAI_CUSTOM_HEADERS: "x-a: leak",
      ANTHROPIC_CUSTOM_HEADERS: "x-b: leak",
      OPENAI_ADMIN_KEY: "leak",
    };
    using box = project({ "a.txt": "apples" }, { ...server.env(protocol), ...ambient, HTTP_PROXY: proxy.url });
    const { result, stderr } = await box.phi([...RUN, "--thinking", "low"]);
    expect({ ...result, stderr }).toMatchObject({ exitCode: 0, text: "Done.", stderr: "" });
    expect(server.requests[1].lastResult).toContain("apples");
    expect(Object.values(server.requests[1].headers)).not.toContainEqual(expect.stringContaining("leak"));
    expect(proxy.requests).toEqual([]);
  });
});

// The binary is compiled on the strength of declared types, and real streams are looser than those.
describe("loose streams", () => {
  async function firstReply(name, respond) {
    using server = rawServer(respond);
    using box = project({}, { PHI_MODEL: name, PHI_BASE_URL: server.url, PHI_API_KEY: "dummy" });
    const { events } = await box.phi([...RUN, "--max-turns", "1", "--retries", "0"]);
    return events.find(({ type, message }) => type === "message_end" && message.role === "assistant").message;
  }

  test.each(recordings)("%s", async (file, { protocol, stop, text, toolCalls, usage, error }) => {
    const reply = await firstReply(modelFor(file, protocol), () => new Response(bodyOf(file, protocol)));
    expect(reply).toMatchObject({ stopReason: stop, ...(error ? {} : { usage }) });
    if (error) return expect(reply.errorMessage).toContain(error.message);
    // A job takes reasoning that was written in tags out of the text.
    expect(textOf(reply)).toBe(text.replace(/^<thinking>.*<\/thinking>\s*/s, ""));
    expect(toolCallsOf(reply)).toMatchObject(toolCalls.map(({ id: _, ...rest }) => rest));
  });

  test("Responses items with no numbers, which all finish at the end", async () => {
    const items = ["a", "b"].map((id) => ({
      type: "function_call",
      call_id: id,
      name: "ls",
      arguments: `{"path":"${id}"}`,
    }));
    const message = { type: "message", content: [{ type: "output_text", text: "Hi" }] };
    const reply = await firstReply("openai/m", () =>
      eventStream(
        { type: "response.output_item.added", item: { ...message, content: [] } },
        { type: "response.output_text.delta", delta: "Hi" },
        ...items.flatMap((item) => [
          { type: "response.output_item.added", item: { ...item, arguments: "" } },
          { type: "response.function_call_arguments.delta", delta: item.arguments },
        ]),
        ...[message, ...items].map((item) => ({ type: "response.output_item.done", item })),
        { type: "response.completed", response: {} },
      ),
    );
    expect(reply.content).toMatchObject([{ text: "Hi" }, { arguments: { path: "a" } }, { arguments: { path: "b" } }]);
  });
});

describe("choosing a model", () => {
  test("with none named, the first vendor with a key is used and named", async () => {
    await using server = modelServer([say("Hi")]);
    using box = project({}, { ...server.env("openai-responses"), PHI_MODEL: "" });
    expect(await box.phi(["run", "Hello"])).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining("openai/gpt-6.2-sol"),
    });
  });

  test.each([
    [["-m", "mistral/m"], {}, "Set MISTRAL_API_KEY"],
    [["-m", "gruq/m"], {}, "Did you mean groq?"],
    [["-m", "corpp/m"], { providers: { corp: {} } }, "Did you mean corp?"],
    [["--fallback", "deepseek/m"], {}, "Set DEEPSEEK_API_KEY"],
    [["--fallback", "corp/m"], { providers: { corp: {} } }, "providers.corp.baseUrl"],
    [["-m", "corp/m"], { providers: { corp: { apiKey: "${CORP_KEY}" } } }, "${CORP_KEY}, which is not set"],
    [["-m", "corp/m"], { providers: { corp: { api: "openai" } } }, 'Unknown protocol "openai"'],
    [[], { providers: { corp: { baseURL: "x" } } }, "Did you mean baseUrl?"],
    [[], { providers: { corp: { compat: { thinkingFormat: "efort" } } } }, "Did you mean effort?"],
    [["--max-cost", "1"], {}, "providers.local.cost"],
  ])("%j with %j is exit 2", async (flags, config, advice) => {
    await using server = modelServer([]);
    using box = configured(config, server.env("openai-completions"));
    const { exitCode, stderr } = await box.phi(["run", "Hello", ...flags]);
    expect(stderr).toContain(advice);
    expect(stderr.trimEnd()).not.toContain("\n");
    expect(exitCode).toBe(2);
  });

  test("a backend in the config has its own key, headers, quirks and prices", async () => {
    const usage = { input: 200, cacheRead: 800, output: 200, reasoning: 50 };
    await using server = modelServer([say("Hi", { usage })], { apiKey: API_KEY });
    const corp = {
      baseUrl: `${server.url}/v1`,
      apiKey: "${CORP}",
      headers: { "X-Team": "blue" },
      compat: { auth: "api-key", maxCompletionTokens: true },
      models: { big: { maxOutputTokens: "4k", cost: { input: 10, cacheRead: 1, output: 100 } } },
    };
    using box = configured(
      { model: "corp/big", providers: { corp, unused: { apiKey: "${UNSET}" } } },
      { CORP: API_KEY },
    );
    const { result } = await box.phi([...RUN, "--max-cost", "1"]);
    expect(result.cost).toBeCloseTo(0.0228, 10);
    expect(server.requests[0]).toMatchObject({
      headers: { "api-key": API_KEY, "x-team": "blue" },
      body: { max_completion_tokens: 4000 },
    });
  });

  test("an unknown price is unknown until one is given", async () => {
    await using server = modelServer(() => say("Hi", { usage: { input: 1000, output: 500 } }));
    using box = project({}, server.env("openai-completions"));
    expect((await box.phi(RUN)).result).toMatchObject({ exitCode: 0, cost: null });
    const priced = await box.phi([...RUN, "--max-cost", "1"], { env: { PHI_COST_PER_1K_TOKENS: "0.002,0.008" } });
    expect(priced.result.cost).toBeCloseTo(0.006, 10);
  });

  test.each([
    ["llamacpp", { "/props?model=m": () => ({ default_generation_settings: { n_ctx: 9000 } }) }],
    [
      "ollama",
      {
        "/api/generate": () => ({ done: true }),
        "/api/ps": (asked) => ({ models: asked.length > 1 ? [{ name: "m:latest", context_length: 9000 }] : [] }),
      },
    ],
  ])("%s is asked for the window that it serves", async (backend, routes) => {
    using server = rawServer(({ path }) =>
      routes[path]
        ? Response.json(routes[path](server.requests))
        : eventStream({ choices: [{ delta: { content: "Hi" } }] }, "[DONE]"),
    );
    using box = configured({ providers: { [backend]: { baseUrl: `${server.url}/v1`, maxOutputTokens: 50_000 } } });
    expect((await box.phi([...RUN, "-m", `${backend}/m`])).exitCode).toBe(0);
    expect(server.requests.at(-1).body.max_tokens).toBeWithin(4000, 9000);
  });
});

describe("keys", () => {
  test("commands get no backend's key", async () => {
    await using server = modelServer([call("bash", { command: "env" }), say("Done.")]);
    const keys = Object.fromEntries(KEY_VARIABLES.map((name) => [name, "dummy-0123456789"]));
    using box = project({}, { ...keys, ...server.env("openai-completions") });
    await box.phi([...RUN, "--mode", "full"]);
    expect(server.requests[1].lastResult).toContain("PATH=");
    expect(KEY_VARIABLES.filter((name) => server.requests[1].lastResult.includes(`${name}=`))).toEqual([]);
  });

  test("a token command runs once, and again when its token is refused; its tokens are masked", async () => {
    await using server = modelServer([call("ls"), fail(401), call("read", { path: "log" }), say("Done.")]);
    const tokenCommand = 'echo >> runs; echo "token-5f0c9a-$(grep -c "" runs)"';
    const config = { model: "corp/m", providers: { corp: { baseUrl: `${server.url}/v1`, tokenCommand } } };
    using box = configured(config, {}, { log: "sent token-5f0c9a-2" });
    const { exitCode, stdout } = await box.phi(RUN);
    expect(exitCode).toBe(0);
    expect(server.requests.map(({ headers }) => headers.authorization.at(-1))).toEqual(["1", "1", "2", "2"]);
    expect(box.home.read("runs")).toBe("\n\n");
    expect(stdout).not.toContain("token-5f0c9a");
  });

  test.each([
    ["echo Please log in >&2; exit 3", "(exit 3): Please log in"],
    ["echo Your token is x", "one token"],
  ])("the token command `%s` fails the run", async (tokenCommand, advice) => {
    await using server = modelServer([]);
    using box = configured({ model: "corp/m", providers: { corp: { baseUrl: server.url, tokenCommand } } });
    expect((await box.phi(RUN)).result).toMatchObject({
      exitCode: 1,
      error: { message: expect.stringContaining(advice) },
    });
  });

  test("a config's address and key stay with the config's model", async () => {
    await using own = modelServer([]);
    await using other = modelServer([say("Hi")], { apiKey: API_KEY });
    using box = configured({ model: "local/m", baseUrl: own.url, apiKey: "own", headers: "X-Own: 1" }, other.env());
    expect((await box.phi(RUN)).exitCode).toBe(0);
    expect(other.requests[0].headers).not.toContainKey("x-own");
  });

  test("a vendor's variable wins over the config, unless the config's key is for an address of its own", async () => {
    await using server = modelServer(() => say("Hi"));
    const config = { providers: { anthropic: { baseUrl: server.url, apiKey: "gateway" } } };
    using box = configured(config, server.env());
    await box.phi(RUN);
    await box.phi(RUN, { env: { ANTHROPIC_BASE_URL: "" } });
    expect(server.requests.map(({ headers }) => headers["x-api-key"])).toEqual([API_KEY, "gateway"]);
  });
});

describe("--fallback", () => {
  const spent = fail(429, { code: "insufficient_quota", type: "insufficient_quota" });

  test("a run goes on across vendors, and the first model's key and headers stay behind", async () => {
    await using first = modelServer([call("ls", {}, { thinking: "Look." }), spent]);
    await using second = modelServer([fail(401)]);
    await using third = modelServer([call("ls"), say("Done.")], { apiKey: API_KEY });
    using box = project(
      {},
      { ...third.env("google-generative-ai"), ...second.env("openai-responses"), ...first.env() },
    );
    const flags = ["--fallback", "openai/gpt-6-luna", "--fallback", "google/gemini-4-argon", "--header", "X-Own: 1"];
    const { exitCode, stdout, stderr } = await box.phi(["run", "Hello", ...flags], { env: { PHI_API_KEY: "first" } });
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: "Done.\n" });
    expect(stderr).toContain("Switching from openai/gpt-6-luna to google/gemini-4-argon");
    expect(third.requests[0].messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
    expect(third.requests[0].headers).not.toContainKey("x-own");
  });

  test("when the last model fails, so does the run", async () => {
    await using server = modelServer([spent, spent]);
    using box = project({}, server.env());
    const { result } = await box.phi([...RUN, "--fallback", "anthropic/claude-haiku-5-5"]);
    expect(result).toMatchObject({ exitCode: 1, error: { kind: "quota" } });
  });
});

describe("phi models", () => {
  test("shows prices and which backends have credentials, but no key", async () => {
    using box = configured(
      { providers: { corp: { apiKey: "in-config", models: { big: {} } } } },
      { GROQ_API_KEY: "in-env" },
    );
    const { stdout } = await box.phi(["models"]);
    expect(stdout).toMatch(/^anthropic\/claude-sonnet-5-6 +1M +128K +\$2 +\$10 +yes/m);
    expect(stdout).toMatch(/^corp\/big +- +- +unknown/m);
    expect(stdout).toMatch(/^groq .* yes: GROQ_API_KEY/m);
    expect(stdout).toMatch(/^corp .* yes: config/m);
    expect(stdout).toMatch(/^mistral .* no: set MISTRAL_API_KEY/m);
    expect(stdout).not.toMatch(/in-(config|env)/);
  });

  test("filters by backend or name", async () => {
    using box = project();
    const { date, backends, models } = JSON.parse((await box.phi(["models", "deepseek", "--json"])).stdout);
    expect(date).toMatch(/^\d{4}-\d\d-\d\d$/);
    expect(backends).toMatchObject([{ name: "deepseek", credentials: null }]);
    expect(models.map(({ name }) => name)).toContain("deepseek/deepseek-v4-pro");
    expect(await box.phi(["models", "antropic"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("anthropic?"),
    });
  });
});

test("the example of a custom protocol runs", async () => {
  using server = rawServer(({ body }) => Response.json({ text: `You said: ${body.prompt}`, tokens: 3 }));
  using box = project({}, { ACME_URL: server.url });
  const example = join(import.meta.dir, "../../docs/examples/custom-provider.ts");
  expect(await box.shell(`"${process.execPath}" "${example}"`)).toMatchObject({
    stdout: "You said: user: Say hello\n",
  });
});
