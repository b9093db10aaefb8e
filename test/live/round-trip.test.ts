import { afterAll, expect, test } from "bun:test";
import { MODEL } from "../../scripts/bench/llama/install.ts";
import { startLlama } from "../../scripts/bench/llama/server.ts";
import { project } from "../support/phi.ts";

const TIMEOUT_MS = 15 * 60_000;
const KEY = "dummy-key-0123456789abcdef";
const PROMPT = "What is the fruit of the day? It is in note.txt.";

const llama = await startLlama();
const box = project({ "note.txt": "The fruit of the day is apricot.\n" });
afterAll(async () => {
  box[Symbol.dispose]();
  await llama[Symbol.asyncDispose]();
});

const PROTOCOLS = {
  "openai-completions": { PHI_MODEL: `llamacpp/${MODEL}`, PHI_BASE_URL: `${llama.url}/v1` },
  "anthropic-messages": { PHI_MODEL: `anthropic/${MODEL}`, ANTHROPIC_BASE_URL: llama.url, ANTHROPIC_API_KEY: KEY },
  "openai-responses": { PHI_MODEL: `openai/${MODEL}`, OPENAI_BASE_URL: `${llama.url}/v1`, OPENAI_API_KEY: KEY },
};

test.each(Object.keys(PROTOCOLS))(
  "over %s, a real model reads a file and answers from it",
  async (protocol) => {
    const args = ["run", "--json", "--max-turns", "4", PROMPT];
    const { events, result } = await box.phi(args, { env: PROTOCOLS[protocol] });

    // The model can know the word only from the tool's result.
    expect(result).toMatchObject({ exitCode: 0, text: expect.stringMatching(/apricot/i) });
    expect(events).toContainEqual(expect.objectContaining({ type: "tool_execution_end", isError: false }));
    expect(events.filter(({ type }) => type === "retry")).toEqual([]);
    expect(result.usage.input + result.usage.cacheRead).toBeGreaterThan(0);
    expect(result.usage.output).toBeGreaterThan(0);
  },
  TIMEOUT_MS,
);
