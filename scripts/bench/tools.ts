/** The built-in tools beside the bare programs that do the same work. */
import { closeSync, mkdirSync, openSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { ToolContext } from "../../src/core/tool.ts";
import type { JsonObject } from "../../src/util/types.ts";
import { localWorkspace } from "../../src/workspace/local.ts";
import { defaultTools } from "../../tools/index.ts";

const FILES = 100_000;
const LOG_MIB = 1024;
const env = { PATH: process.env.PATH };
const owner = localWorkspace({ cwd: ".", env });
const cwd = owner.tempDir();
const workspace = localWorkspace({ cwd, env });
const rg = Bun.resolveSync(`@vscode/ripgrep-${process.platform}-${process.arch}/bin/rg`, import.meta.dir);

interface Job {
  name: string;
  tool: string;
  args: JsonObject;
  /** What the tool's result must contain. */
  expected: string;
  bare: string[];
  runs: number;
}

const shell = (name: string, command: string, runs: number): Job => ({
  name,
  tool: "bash",
  args: { command },
  expected: "[Exit code 0]",
  bare: ["bash", "-c", command],
  runs,
});

const search = (name: string, pattern: string, expected: string): Job => ({
  name,
  tool: "grep",
  args: { pattern, path: "tree" },
  expected,
  bare: [rg, "--line-number", pattern, "tree"],
  runs: 5,
});

const JOBS: Job[] = [
  shell("`expr 1 + 2`", "expr 1 + 2", 301),
  shell("A command prints 169 MB", "seq 1 20000000", 5),
  shell("A command prints 2 GB", "yes | head -c 2000000000", 1),
  {
    name: "Read the end of a 1 GiB log (bare: `wc -l`)",
    tool: "read",
    args: { path: "log", offset: LOG_MIB * 8192 },
    expected: `of ${LOG_MIB * 8192}]`,
    bare: ["wc", "-l", "log"],
    runs: 3,
  },
  search("grep, one match in 100,000 files", "value77777 ", "value77777"),
  search("grep, a match in each of 100,000 files", "export", `${FILES} files`),
  {
    name: "ls, 100,000 files",
    tool: "ls",
    args: { path: "tree" },
    expected: `${FILES} files`,
    bare: [rg, "--files", "tree"],
    runs: 5,
  },
];

function writeFixtures(): void {
  for (let i = 0; i < FILES; i++) {
    const folder = join(cwd, "tree", `folder${Math.floor(i / 100)}`);
    if (i % 100 === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${i}.ts`), `export const value${i} = ${i};\n${"// filler\n".repeat(50)}`);
  }
  const log = openSync(join(cwd, "log"), "w");
  const mebibyte = Buffer.alloc(1024 * 1024, `${"x".repeat(127)}\n`);
  for (let i = 0; i < LOG_MIB; i++) writeSync(log, mebibyte);
  closeSync(log);
}

async function runTool({ tool: name, args, expected }: Job): Promise<void> {
  const tool = defaultTools().find((each) => each.name === name)!;
  const context: Partial<ToolContext> = { workspace, signal: new AbortController().signal, update() {} };
  const result = JSON.stringify(await tool.run(tool.parse?.(args), context as ToolContext));
  if (!result.includes(expected)) throw new Error(`${name} gave ${result.slice(-200)}`);
}

async function runBare({ bare }: Job): Promise<void> {
  const exitCode = await Bun.spawn(bare, { cwd, env, stdio: ["ignore", "ignore", "inherit"] }).exited;
  if (exitCode !== 0) throw new Error(`${bare.join(" ")} exited with ${exitCode}`);
}

/** Takes turns, so that a change in the machine's load falls on both. */
async function medians(job: Job): Promise<number[]> {
  const sides = [runTool, runBare].map((run) => ({ run, times: [] as number[] }));
  for (let i = 0; i < job.runs; i++) {
    for (const { run, times } of sides) {
      const start = performance.now();
      await run(job);
      times.push(performance.now() - start);
    }
  }
  return sides.map(({ times }) => times.sort((a, b) => a - b)[job.runs >> 1]!);
}

try {
  writeFixtures();
  console.log(
    "| Job | Tool, ms | Bare, output discarded, ms | Ratio | Peak memory so far, MB |\n|---|---|---|---|---|",
  );
  for (const job of JOBS) {
    const [tool = 0, bare = 0] = await medians(job);
    const peak = Math.round(process.resourceUsage().maxRSS / 1024);
    console.log(`| ${job.name} | ${tool.toFixed(1)} | ${bare.toFixed(1)} | ${(tool / bare).toFixed(2)} | ${peak} |`);
  }
} finally {
  await workspace.dispose();
  await owner.dispose();
}
