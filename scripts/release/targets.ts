import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { optionalDependencies } from "../../package.json";

export interface Target {
  os: "linux" | "darwin";
  cpu: "x64" | "arm64";
  /** The npm package that holds Bun for it. */
  runtime: string;
}

/** Bun has one runtime for x64, which needs no AVX2, so there is no separate baseline build. */
export const TARGETS: Readonly<Record<string, Target>> = {
  "linux-x64": { os: "linux", cpu: "x64", runtime: "@oven/bun-linux-x64" },
  "linux-x64-musl": { os: "linux", cpu: "x64", runtime: "@oven/bun-linux-x64-musl" },
  "linux-arm64": { os: "linux", cpu: "arm64", runtime: "@oven/bun-linux-aarch64" },
  "linux-arm64-musl": { os: "linux", cpu: "arm64", runtime: "@oven/bun-linux-aarch64-musl" },
  "darwin-x64": { os: "darwin", cpu: "x64", runtime: "@oven/bun-darwin-x64" },
  "darwin-arm64": { os: "darwin", cpu: "arm64", runtime: "@oven/bun-darwin-aarch64" },
};

export function hostTarget(): string {
  const musl = existsSync("/proc/self/maps") && readFileSync("/proc/self/maps", "utf8").includes("/ld-musl-");
  return `${process.platform}-${process.arch}${musl ? "-musl" : ""}`;
}

/** Installs another system's Bun and ripgrep under `folder`, and returns the `node_modules` that holds them. */
export async function installTarget({ os, cpu, runtime }: Target, folder: string): Promise<string> {
  const ripgrep = `@vscode/ripgrep-${os}-${cpu}` as const;
  const dependencies = { [runtime]: Bun.version, [ripgrep]: optionalDependencies[ripgrep] };
  await Bun.write(join(folder, "package.json"), JSON.stringify({ dependencies }));
  await $`${process.execPath} install --os=${os} --cpu=${cpu} --ignore-scripts`.cwd(folder).quiet();
  return join(folder, "node_modules");
}
