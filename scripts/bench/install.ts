import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Outside the project, whose dependencies the peers never are, and outside the temporary folder, where Codex balks. */
export const BENCH_DIR = resolve(process.env.PHI_BENCH_DIR || join(homedir(), ".cache", "phi-bench"));

/** Gives the folder, first running the command that fills it unless that has succeeded before. */
export function installed(
  folder: string,
  command: (dir: string) => [string, ...string[]],
  path: string[] = [],
): string {
  const dir = join(BENCH_DIR, folder);
  const done = join(dir, ".installed");
  if (existsSync(done)) return dir;
  const env = { ...process.env, PATH: [...path, process.env.PATH].join(":") };
  const argv = command(dir);
  if (!Bun.which(argv[0], env)) throw new Error(`Installing ${folder} needs ${argv[0]} on the PATH.`);
  console.error(`Installing ${folder} in ${BENCH_DIR}`);
  rmSync(dir, { recursive: true, force: true });
  if (!Bun.spawnSync(argv, { env, stdio: ["ignore", 2, 2] }).success) throw new Error(`Could not install ${folder}.`);
  writeFileSync(done, "");
  return dir;
}

/** Gives the folder of the package's programs. `companions` go into the same environment. */
export function fromConda(name: string, version: string, ...companions: string[]): string {
  const create = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
  return join(
    installed(`${name}-${version}`, (dir) => [
      "micromamba",
      ...create,
      "--prefix",
      dir,
      `${name}=${version}`,
      ...companions,
    ]),
    "bin",
  );
}

/** The folder of a Node that is new enough for every peer. */
export function nodeBin(): string {
  return fromConda("nodejs", "22.22.3");
}

/** Gives the `node_modules` that holds the package. */
export function fromNpm(name: string, version: string): string {
  const folder = `${name.replace(/.*\//, "")}-${version}`;
  const install = ["install", "--no-audit", "--no-fund", `${name}@${version}`];
  return join(
    installed(folder, (dir) => ["npm", ...install, "--prefix", dir], [nodeBin()]),
    "node_modules",
  );
}
