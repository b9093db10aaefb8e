import { expect, test } from "bun:test";
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { call, modelServer, say } from "../support/model-server/index.ts";
import { project } from "../support/phi.ts";
import { scratch } from "../support/scratch.ts";

const ROOT = join(import.meta.dir, "../..");
const COPIED = ["src", "providers", "tools", "skills", "scripts", "package.json", "tsconfig.json"];

/** Deletes the feature's folder and the line that names it, in the list of features and in the library's exports. */
async function buildWithout(feature, dir) {
  for (const name of COPIED) cpSync(join(ROOT, name), join(dir, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  rmSync(join(dir, "src/features", feature), { recursive: true });
  for (const file of ["src/features/index.ts", "src/index.ts"]) {
    const lines = readFileSync(join(dir, file), "utf8").split("\n");
    const kept = lines.filter((line) => !line.includes(`/${feature}/`));
    expect(lines.length - kept.length).toBeLessThanOrEqual(1);
    writeFileSync(join(dir, file), kept.join("\n"));
  }
  const config = JSON.parse(readFileSync(join(dir, "tsconfig.json"), "utf8"));
  writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ ...config, include: ["src", "providers", "tools"] }));
  await $`${process.execPath} check && ${process.execPath} scripts/build.ts`.cwd(dir).quiet();
  return join(dir, "dist/phi");
}

test.each(
  [
    ["verify", ["demo"], ["run", "go", "--verify", "true"]],
    ["metrics", ["metrics", "list"]],
    ["extensions", ["plugin", "list"], ["run", "go", "--command", "/x"]],
  ].map(([feature, ...gone]) => [feature, gone]),
)(
  "without %s, phi still builds and runs a job, and has neither its commands nor its flags",
  async (feature, gone) => {
    using source = scratch();
    const binary = await buildWithout(feature, source.dir);
    using box = project();
    const phi = (args, env) => box.shell(`'${binary}' ${args.join(" ")}`, { env });

    await using working = modelServer([call("bash", { command: "echo hi > made.txt" }), say("Done.")]);
    expect(await phi(["run", "go", "--report", "r.html"], working.env())).toMatchObject({
      exitCode: 0,
      stdout: "Done.\n",
    });
    expect(box.read("made.txt")).toBe("hi\n");

    await using blocked = modelServer([call("write", { path: ".git/hooks/x", content: "" }), say("Done.")]);
    expect((await phi(["run", "go"], blocked.env())).exitCode).toBe(5);
    await using silent = modelServer([say(""), say(""), say("")]);
    expect((await phi(["run", "go"], silent.env())).exitCode).toBe(1);

    for (const args of gone) {
      expect(await phi(args)).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/Unknown (command|flag)/) });
    }
  },
  300_000,
);
