import { resolve } from "node:path";
import { UsageError } from "../../util/errors.ts";
import * as sdk from "./sdk/index.ts";
import { redirectConsole } from "./sdk/link.ts";

/** Runs a TypeScript or JavaScript extension in this process, with `phi/extension` there to import. */
export async function main([file, ...args]: string[]): Promise<void> {
  if (!file) throw new UsageError("Name the extension's script.");
  const script = resolve(file);
  process.argv = [process.execPath, script, ...args];
  redirectConsole();
  Bun.plugin({
    name: "phi/extension",
    setup: (build) => void build.module("phi/extension", () => ({ exports: { ...sdk }, loader: "object" })),
  });
  await import(script);
}
