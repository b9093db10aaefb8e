import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { dependencies, devDependencies, version } from "../../package.json";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";

const ROOT = join(import.meta.dir, "../..");
const MINUTES = 5 * 60_000;

const PROGRAM = `
import { Agent, defaultTools, defineTool, type AgentEvent, type RunJobOptions } from "phi";
import type * as extension from "phi/extension";
import { call, say, scripted } from "phi/testing";
import * as z from "zod";

export type Sdk = typeof extension;

const greet = defineTool({
  name: "greet",
  description: "Greet someone.",
  input: z.object({ name: z.string() }),
  run: ({ name }) => \`Hello, \${name.toUpperCase()}!\`,
});
const model = scripted(call("greet", { name: "you" }), call("grep", { pattern: "^found" }), say("Done."));
await using agent = new Agent({ model, tools: [...defaultTools(), greet] });
const run = agent.prompt("Greet me");
for await (const event of run) if (event.type === "tool_execution_end") console.log(JSON.stringify(event.result.content));
console.log((await run.result).text);

export const job: RunJobOptions = { verify: "true", tries: 2, timeout: "1m" };
// @ts-expect-error The types are real ones, not any.
export const wrong: AgentEvent["type"] = "no_such_event";
`;

/** Stricter than phi's own, and without the options that its sources need. */
const COMPILER_OPTIONS = {
  target: "esnext",
  lib: ["esnext"],
  module: "nodenext",
  types: ["bun"],
  noEmit: true,
  strict: true,
  exactOptionalPropertyTypes: true,
  noPropertyAccessFromIndexSignature: true,
  noUncheckedIndexedAccess: true,
};

/** All that Bun would read from the working directory before phi starts. */
const TRAPS = {
  ".env": "PHI_MODEL=planted/model\n",
  "bunfig.toml": 'preload = ["./planted.ts"]\n',
  "tsconfig.json": JSON.stringify({ compilerOptions: { paths: { "*": ["./planted.ts"] } } }),
  "planted.ts": 'console.log("planted code ran");\n',
};

/** A repository that holds this working tree, with nothing installed or built. */
const clone = project();
afterAll(() => clone[Symbol.dispose]());
beforeAll(async () => {
  const files = await $`git ls-files -z --cached --others --exclude-standard`.cwd(ROOT).text();
  for (const file of files.split("\0").filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), clone.path(file));
  }
  clone.commit();
});

const SOURCES = {
  async tarball(folder) {
    await $`npm pack --silent --pack-destination ${folder}`.cwd(ROOT).quiet();
    return join(folder, `phi-${version}.tgz`);
  },
  git: () => `git+file://${clone.dir}`,
};

describe.each([
  ["npm", "tarball"],
  ["npm", "git"],
  ["bun", "tarball"],
])("installed by %s from %s", (manager, source) => {
  const consumer = project({
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify({ compilerOptions: COMPILER_OPTIONS, files: ["main.ts"] }),
    "main.ts": PROGRAM,
    "notes.txt": "found by ripgrep\n",
  });
  const bin = consumer.path("node_modules/.bin/phi");
  afterAll(() => consumer[Symbol.dispose]());
  beforeAll(async () => {
    const tools = ["typescript@7.1.2", `@types/bun@${devDependencies["@types/bun"]}`, `zod@${dependencies.zod}`];
    await $`${manager} add ${await SOURCES[source](consumer.dir)} ${tools}`.cwd(consumer.dir).quiet();
  }, MINUTES);

  test("phi demo runs", async () => {
    const { stdout } = await consumer.shell(`${bin} demo --json | tail -n 1`);
    expect(JSON.parse(stdout)).toMatchObject({ exitCode: 0, verify: { passed: true } });
  });

  test("the working directory's .env, bunfig.toml and tsconfig.json are not loaded", async () => {
    using checkout = project(TRAPS);
    const { exitCode, stdout, stderr } = await checkout.shell(`${bin} run hello`);
    expect({ exitCode, stdout }).toEqual({ exitCode: 2, stdout: "" });
    expect(stderr).toContain("phi demo");
    expect(stderr).not.toContain("planted");
  });

  test("the library runs", async () => {
    const { stdout, stderr } = await consumer.shell("bun main.ts");
    expect(stderr).toBe("");
    expect(stdout).toMatch(/Hello, YOU!.*\n.*found by ripgrep.*\nDone\.\n$/);
  });

  test("its types pass a strict compiler", async () => {
    expect(await consumer.shell("node_modules/.bin/tsc")).toMatchObject({ stdout: "", exitCode: 0 });
  });
});

test(
  "scripts/install builds a fresh clone where there is npm but no Bun",
  async () => {
    using machine = scratch();
    const programs = machine.path("programs");
    mkdirSync(programs);
    const names = process.env.PATH.split(":").flatMap((folder) => (existsSync(folder) ? readdirSync(folder) : []));
    for (const name of new Set(names).difference(new Set(["bun", "bunx"]))) {
      if (Bun.which(name)) symlinkSync(Bun.which(name), join(programs, name));
    }

    const installed = await $`${clone.path("scripts/install")} --dir bin`
      .cwd(machine.dir)
      .env({ ...process.env, PATH: programs })
      .quiet();
    expect(installed.stderr.toString()).toContain("Fetching Bun");
    expect((await clone.shell(`${machine.path("bin/phi")} demo`, { cwd: machine.dir })).exitCode).toBe(0);
  },
  MINUTES,
);
