import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createSafety } from "../../src/index.ts";
import { filterEnv } from "../../src/safety/environment.ts";
import { project } from "../support/phi.ts";
import { runAgent } from "../support/safety.ts";

const SECRET = "sk-sk-0123456789";

test("variables are withheld by name or by a password in the value", () => {
  const secret = `ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS
    SYSTEM_ACCESSTOKEN npm_config__authToken SSH_AUTH_SOCK SENTRY_DSN OTEL_EXPORTER_OTLP_HEADERS`.split(/\s+/);
  const plain = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM MAX_TOKENS KEYBOARD GIT_CONFIG_KEY_0".split(
    " ",
  );
  const urls = { REDIS_URL: "redis://:p%40ss@localhost", SITE: "https://user@example.com:8080/a@b" };
  const { env, withheld } = filterEnv(
    { ...Object.fromEntries([...secret, ...plain].map((name) => [name, "x"])), ...urls },
    ["DB_PASS"],
  );
  expect(withheld).toEqual([...secret.filter((name) => name !== "DB_PASS"), "REDIS_URL"].sort());
  expect(Object.keys(env).sort()).toEqual([...plain, "DB_PASS", "SITE"].sort());
});

test("git's settings are withheld together, or git would not start", () => {
  const whole = {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "http.extraheader",
    GIT_CONFIG_VALUE_0: "Authorization: Bearer abc",
  };
  expect(filterEnv(whole).env).toEqual({});
});

test("a configured key is withheld whatever its variable is called", () => {
  const safety = createSafety({ cwd: "/", env: { GATEWAY: SECRET, OTHER: "x" } });
  safety.addSecret(SECRET);
  expect([safety.withheldEnv(), safety.workspace.env]).toEqual([["GATEWAY"], { OTHER: "x" }]);
});

test("a secret is masked in JSON, in a URL and line by line; ordinary words and paths are not", () => {
  const line = "A1b2".repeat(16);
  const env = {
    A_TOKEN: 'p@ss"word/$&1',
    SSH_KEY: `BEGIN\n${line}\nEND`,
    DB_PASSWORD: "postgres",
    B_KEY: "short1",
    TOKEN_FILE: "/run/the-token",
  };
  const safety = createSafety({ cwd: "/", env });
  expect(safety.mask(`${JSON.stringify(env.A_TOKEN)} ${encodeURIComponent(env.A_TOKEN)} 2 | ${line}`)).toBe(
    '"[masked:A_TOKEN]" [masked:A_TOKEN] 2 | [masked:SSH_KEY]',
  );
  expect(safety.mask("postgres short1 /run/the-token")).toBe("postgres short1 /run/the-token");
});

test("however a reply is cut into deltas, they add up to its masked text", async () => {
  using box = project();
  const text = fc
    .array(fc.constantFrom(SECRET, "sk-", "s", " ", "sk-sk-01"), { minLength: 1, maxLength: 6 })
    .map((parts) => parts.join(""));
  const property = fc.asyncProperty(text, text, fc.integer({ min: 1, max: 20 }), async (thinking, answer, size) => {
    const step = async (_, stream) => {
      for (const [type, whole] of [
        ["thinking", thinking],
        ["text", answer],
      ]) {
        for (let at = 0; at < whole.length; at += size)
          await stream.onDelta({ type, delta: whole.slice(at, at + size) });
      }
      return { content: [] };
    };
    const { events } = await runAgent(box, [step], { secrets: [SECRET] });
    const deltas = events
      .slice(
        0,
        events.findIndex(({ type }) => type === "turn_end"),
      )
      .flatMap(({ delta }) => delta ?? []);
    const streamed = (kind) => deltas.flatMap(({ type, delta }) => (type === kind ? delta : [])).join("");
    expect([streamed("thinking"), streamed("text")]).toEqual(
      [thinking, answer].map((whole) => whole.replaceAll(SECRET, "[masked:secret]")),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
