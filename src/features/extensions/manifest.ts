import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import * as z from "zod";
import { messageOf, UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { selfCommand } from "../../util/self.ts";
import type { Env } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import { parseYaml } from "../../util/yaml.ts";
import { manifestsBelow, originalName } from "./discovery.ts";

export interface Manifest extends z.output<typeof manifestSchema> {
  /** The folder that holds the manifest. */
  dir: string;
}

const SCRIPT = /\.[cm]?[jt]s$/;

// Every scalar is read as text, so that `version: 1.10` and `args: [--port, 080]` stay as they were written.
const text = z.string().trim().default("");
const manifestSchema = z.object({
  name: text,
  version: text,
  description: text,
  enabled: z.stringbool({ truthy: ["true", "yes", "on", ""], falsy: ["false", "no", "off"] }).default(true),
  exec: z.string({ error: "name the program to run" }).trim().min(1, "name the program to run"),
  args: z.preprocess((args) => args || [], z.array(z.string())).default([]),
});

/** An extension whose manifest gives no name is named after `folder`. */
export async function readManifest(path: string, folder: string = dirname(path)): Promise<Manifest> {
  const parsed = manifestSchema.safeParse(parseYaml(readUserText(path), path, { schema: "failsafe" }) ?? {});
  if (!parsed.success) throw new UsageError(`${path}: ${describeIssues(parsed.error)}.`);
  const name = parsed.data.name || (originalName(folder) ?? basename(folder));
  // The name becomes part of the log's path.
  if (/[/\\\p{Cc}]|\.\./u.test(name)) throw new UsageError(`${path}: name: it may not hold a slash or "..".`);
  return { ...parsed.data, name, dir: dirname(path) };
}

/** The manifests below `root` that can be read. The others are reported. */
export async function readManifests(root: string, warn: (message: string) => void): Promise<Manifest[]> {
  const read = await Promise.allSettled(manifestsBelow(root).map((path) => readManifest(path)));
  for (const result of read) if (result.status === "rejected") warn(messageOf(result.reason));
  return read.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
}

export function byName(a: { name: string }, b: { name: string }): number {
  return Buffer.compare(Buffer.from(a.name), Buffer.from(b.name));
}

/** The extensions to run, in the order in which they are asked. */
export async function enabledManifests(roots: readonly string[], warn: (message: string) => void): Promise<Manifest[]> {
  const chosen = new Map<string, Manifest>();
  for (const root of roots) {
    for (const manifest of await readManifests(root, warn)) {
      if (!manifest.enabled) continue;
      const namesake = chosen.get(manifest.name);
      if (namesake && dirname(namesake.dir) === dirname(manifest.dir)) {
        warn(`${manifest.dir} is skipped: ${namesake.dir} is also named "${manifest.name}". Rename one of them.`);
      } else chosen.set(manifest.name, manifest);
    }
  }
  return [...chosen.values()].sort(byName);
}

/** The file that `exec` names. A bare name that is not in the extension's folder is looked up on PATH. */
export function programOf({ exec, dir }: Manifest, env: Env): string {
  const path = resolve(dir, exec);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return path;
  const bare = !exec.includes("/");
  const onPath = bare && Bun.which(exec, { PATH: env.PATH ?? "" });
  if (onPath) return onPath;
  throw new UsageError(`its exec, ${exec}, is not a file in its folder${bare ? " or on PATH" : ""}`);
}

export function commandOf(manifest: Manifest, env: Env): string[] {
  const program = programOf(manifest, env);
  const runtime = SCRIPT.test(program) ? selfCommand("__extension", resolve(import.meta.dir, "runtime.ts")) : [];
  return [...runtime, program, ...manifest.args];
}
