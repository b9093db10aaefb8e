import { join, resolve } from "node:path";
import { fromConda, fromNpm, nodeBin } from "./install.ts";

export const KEY = "dummy-key-0123456789abcdef";
export const PROMPT = "Do the task.";
const CLAUDE_MODEL = "claude-sonnet-5-6";

/** How to start an agent, unattended, against the model at a URL. */
export interface Agent {
  name: string;
  argv: string[];
  env(url: string): Record<string, string>;
  /** Config files, by their path in the home folder. */
  files?(url: string): Record<string, string>;
}

export function phi(binary: string = join(import.meta.dir, "../../dist/phi")): Agent {
  return {
    name: "phi",
    // All defaults, but for a limit on turns that the longest job would reach.
    argv: [resolve(binary), "run", "--json", "--max-turns", "1000", PROMPT],
    env: (url) => ({ PHI_MODEL: `anthropic/${CLAUDE_MODEL}`, ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url }),
  };
}

function codex(version: string): Agent {
  // The native binary, without the Node launcher that the package puts in front of it.
  const cwd = fromNpm("@openai/codex", version);
  const [binary = ""] = new Bun.Glob("@openai/codex-*/vendor/*/bin/codex").scanSync({ cwd, absolute: true });
  return {
    name: `Codex ${version}`,
    argv: [binary, "exec", "--json", "--skip-git-repo-check", "-s", "danger-full-access", PROMPT],
    env: () => ({ BENCH_KEY: KEY }),
    files: (url) => ({
      ".codex/config.toml": [
        'model = "scripted"',
        'model_provider = "bench"',
        "analytics = { enabled = false }",
        `model_providers.bench = { name = "bench", base_url = "${url}/v1", wire_api = "responses", env_key = "BENCH_KEY" }`,
      ].join("\n"),
    }),
  };
}

function claude(version: string): Agent {
  const binary = join(fromNpm("@anthropic-ai/claude-code", version), ".bin/claude");
  const output = ["--output-format", "stream-json", "--verbose", "--include-partial-messages"];
  return {
    name: `Claude Code ${version}`,
    argv: [binary, "-p", PROMPT, "--bare", ...output, "--allowedTools", "Bash"],
    env: (url) => ({ ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }),
  };
}

function pi(version: string): Agent {
  const script = join(fromNpm("@earendil-works/pi-coding-agent", version), ".bin/pi");
  return {
    name: `pi ${version}`,
    argv: [join(nodeBin(), "node"), script, "-p", "--mode", "json", "--model", `anthropic/${CLAUDE_MODEL}`, PROMPT],
    env: () => ({ ANTHROPIC_API_KEY: KEY, PI_OFFLINE: "1" }),
    files: (url) => ({ ".pi/agent/models.json": JSON.stringify({ providers: { anthropic: { baseUrl: url } } }) }),
  };
}

function crush(version: string): Agent {
  const models = [{ id: "scripted", name: "scripted", context_window: 1_000_000, default_max_tokens: 8000 }];
  const choice = { provider: "bench", model: "scripted" };
  return {
    name: `Crush ${version}`,
    argv: [join(fromConda("crush", version), "crush"), "run", "-q", PROMPT],
    env: () => ({ CRUSH_DISABLE_PROVIDER_AUTO_UPDATE: "1", CRUSH_DISABLE_METRICS: "1" }),
    files: (url) => ({
      ".config/crush/crush.json": JSON.stringify({
        providers: { bench: { type: "openai-compat", base_url: `${url}/v1`, api_key: KEY, models } },
        models: { large: choice, small: choice },
      }),
    }),
  };
}

/** Each is installed on first use, so call it before `isolateNetwork`. */
export const PEERS = {
  codex: (): Agent => codex("0.177.4"),
  claude: (): Agent => claude("2.1.358"),
  pi: (): Agent => pi("1.11.0"),
  crush: (): Agent => crush("0.46.1"),
};

/** The entries that a list such as `a,b` names, or else all of them. */
export function choose<T>(table: Record<string, T>, names: string | undefined): T[] {
  return (names?.split(",") ?? Object.keys(table)).map((name) => {
    const chosen = table[name];
    if (!chosen) throw new Error(`There is no "${name}". Choose from ${Object.keys(table).join(", ")}.`);
    return chosen;
  });
}
