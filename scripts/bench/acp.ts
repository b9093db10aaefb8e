import { join } from "node:path";
import { parseArgs } from "node:util";
import { client, type ClientContext, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { messageOf, orUndefined } from "../../src/util/errors.ts";
import { type Agent, choose, KEY, phi, PROMPT } from "./agents.ts";
import { fromNpm, nodeBin } from "./install.ts";
import { isolateNetwork } from "./isolate.ts";
import { medians, proportionalMb } from "./measure.ts";
import { type BenchModel, startModel } from "./model.ts";
import { type Stage, stage } from "./run-agent.ts";
import { formatFigure, printTable } from "./table.ts";

const USAGE = `Measures phi acp beside the ACP modes of its peers, against a scripted model that answers at once.

Usage: bun run bench acp [options]

  --agents a,b   phi, gemini, opencode (default: all)
  --runs N       Starts of each agent (default: 9)
  --sessions N   Sessions to hold for the memory figures (default: 100)`;

const TIMEOUT_MS = 900_000;
const NO_CLOUD = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };

function phiAcp(): Agent {
  const agent = phi();
  return { ...agent, argv: [...agent.argv.slice(0, 1), "acp"] };
}

function gemini(version: string): Agent {
  const settings = {
    security: { auth: { selectedType: "gemini-api-key" } },
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false },
  };
  const script = join(fromNpm("@google/gemini-cli", version), ".bin/gemini");
  return {
    name: `Gemini CLI ${version}`,
    argv: [join(nodeBin(), "node"), script, "--acp", "--model", "gemini-2.5-flash"],
    // By default it starts itself a second time, with a larger heap, which would count against it.
    env: (url) => ({ ...NO_CLOUD, GEMINI_API_KEY: KEY, GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_NO_RELAUNCH: "true" }),
    files: () => ({ ".gemini/settings.json": JSON.stringify(settings) }),
  };
}

function opencode(version: string): Agent {
  const provider = (url: string): object => ({ anthropic: { options: { baseURL: `${url}/v1` } } });
  return {
    name: `opencode ${version}`,
    argv: [join(fromNpm("opencode-ai", version), ".bin/opencode"), "acp"],
    env: () => ({
      ...NO_CLOUD,
      ANTHROPIC_API_KEY: KEY,
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    }),
    files: (url) => ({
      ".config/opencode/opencode.json": JSON.stringify({
        model: "anthropic/claude-sonnet-4-5",
        provider: provider(url),
      }),
    }),
  };
}

const AGENTS = { phi: phiAcp, gemini: (): Agent => gemini("0.72.0"), opencode: (): Agent => opencode("1.19.5") };

interface Contender {
  program: Agent;
  staged: Stage;
}

interface Connection extends AsyncDisposable {
  agent: ClientContext;
  pid: number;
  /** From the start of the process to the answer to `initialize`. */
  startMs: number;
}

async function connect({ argv }: Agent, { cwd, env }: Stage): Promise<Connection> {
  const started = performance.now();
  const child = Bun.spawn(argv, { cwd, env, stdio: ["pipe", "pipe", "ignore"], detached: true, timeout: TIMEOUT_MS });
  async function end(): Promise<void> {
    orUndefined(() => process.kill(-child.pid, "SIGKILL"));
    await child.exited;
  }
  const input = new WritableStream<Uint8Array>({ write: async (bytes) => void (await child.stdin.write(bytes)) });
  const { agent } = client({ name: "bench" })
    .onNotification("session/update", () => {})
    .onRequest("session/request_permission", ({ params: { options } }) => ({
      outcome: { outcome: "selected", optionId: options.find(({ kind }) => kind === "allow_once")?.optionId ?? "" },
    }))
    .connect(ndJsonStream(input, child.stdout));
  await agent.request("initialize", { protocolVersion: PROTOCOL_VERSION }).catch(async (error: unknown) => {
    await end();
    throw error;
  });
  return { agent, pid: child.pid, startMs: performance.now() - started, [Symbol.asyncDispose]: end };
}

/** Memory with the sessions open, and after a turn with a shell command in each. What an agent does not get to is left out. */
async function holdSessions({ program, staged }: Contender, model: BenchModel, count: number): Promise<number[]> {
  await using connection = await connect(program, staged);
  const { agent, pid } = connection;
  const figures: number[] = [];
  try {
    const ids: string[] = [];
    while (ids.length < count) {
      ids.push((await agent.request("session/new", { cwd: staged.cwd, mcpServers: [] })).sessionId);
    }
    figures.push(proportionalMb(pid));
    for (const sessionId of ids) {
      await model.follow({ commands: ["expr 1234 + 4321"], lastOutput: "5555" });
      await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: PROMPT }] });
      if (!(await model.report()).sawLastOutput) throw new Error("It did not send back the command's output.");
    }
    figures.push(proportionalMb(pid));
  } catch (error) {
    console.error(`${program.name}: ${messageOf(error)}`);
    process.exitCode = 1;
  }
  return figures;
}

export async function benchAcp(args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    args,
    options: {
      agents: text,
      runs: { ...text, default: "9" },
      sessions: { ...text, default: "100" },
      help: { type: "boolean" },
    },
  });
  if (values.help) return console.log(USAGE);
  if (![values.runs, values.sessions].every((count) => /^[1-9]\d*$/.test(count))) {
    throw new Error("--runs and --sessions take a whole number from 1.");
  }
  const programs = choose(AGENTS, values.agents).map((make) => make());
  isolateNetwork();
  await using model = await startModel();
  using stages = new DisposableStack();
  const contenders: Contender[] = [];
  for (const program of programs) contenders.push({ program, staged: stages.use(await stage(program, model.url)) });

  // Each keeps its home folder, and this comes first, so that the starts that are timed find its caches made.
  const memory: number[][] = [];
  for (const contender of contenders) memory.push(await holdSessions(contender, model, Number(values.sessions)));
  const starts = await medians(contenders, Number(values.runs), async ({ program, staged }) => {
    await using connection = await connect(program, staged);
    return connection.startMs;
  });

  const [first = NaN] = starts;
  printTable(
    ["", ...programs.map(({ name }) => name)],
    [
      ["Start to the answer to `initialize`, ms", ...starts],
      ["The same, against the first", ...starts.map((ms) => `${formatFigure(ms / first)}×`)],
      [`Memory with ${values.sessions} sessions open, MB`, ...memory.map(([open = NaN]) => open)],
      ["Memory after a turn with a shell command in each, MB", ...memory.map(([, replied = NaN]) => replied)],
    ],
  );
}
