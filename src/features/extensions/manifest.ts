import { statSync } from "node:fs";
import { basename, dirname, parse, resolve } from "node:path";
import * as z from "zod";
import { messageOf, onUserPath, orUndefined, UsageError } from "../../util/errors.ts";
import { readUserText } from "../../util/files.ts";
import { selfCommand } from "../../util/self.ts";
import type { Env } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import { parseYaml } from "../../util/yaml.ts";
import { manifestIn, manifestsBelow, originalName } from "./discovery.ts";

export interface Manifest extends z.output<typeof manifestSchema> {
  /** The folder that holds the manifest. */
  dir: string;
}

/** Something that was to be loaded, and was not. */
export interface LoadFailure {
  message: string;
  /** Whether its manifest lets a job go on without it. */
  optional: boolean;
}

const SCRIPT = /\.[cm]?[jt]s$/;
const MAX_START_TIMEOUT_SEC = 600;

// Every scalar is read as text, so that `version: 1.10` and `args: [--port, 080]` stay as they were written.
const text = z.string().trim().default("");
const TRUTHY = ["true", "yes", "on"];
const FALSY = ["false", "no", "off"];
const switches = z.object({
  enabled: z.stringbool({ truthy: [...TRUTHY, ""], falsy: FALSY }).default(true),
  optional: z.stringbool({ truthy: TRUTHY, falsy: [...FALSY, ""] }).default(false),
});
const manifestSchema = switches.extend({
  name: text,
  version: text,
  description: text,
  exec: z.string({ error: "name the program to run" }).trim().min(1, "name the program to run"),
  args: z.preprocess((args) => args || [], z.array(z.string())).default([]),
  startTimeoutSec: z.coerce.number().positive().max(MAX_START_TIMEOUT_SEC).optional(),
});

function manifestData(path: string): unknown {
  return parseYaml(readUserText(path), path, { schema: "failsafe" }) ?? {};
}

/** An extension whose manifest gives no name is named after `folder`. */
export async function readManifest(path: string, folder: string = dirname(path)): Promise<Manifest> {
  const parsed = manifestSchema.safeParse(manifestData(path));
  if (!parsed.success) throw new UsageError(`${path}: ${describeIssues(parsed.error)}.`);
  const name = parsed.data.name || (originalName(folder) ?? basename(folder));
  // The name becomes part of the log's path.
  if (/[/\\\p{Cc}]|\.\./u.test(name)) throw new UsageError(`${path}: name: it may not hold a slash or "..".`);
  return { ...parsed.data, name, dir: dirname(path) };
}

/** The manifests below `root` that can be read. The others are reported. */
export async function readManifests(root: string, report: (failure: LoadFailure) => void): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  for (const path of manifestsBelow(root)) {
    try {
      manifests.push(await readManifest(path));
    } catch (error) {
      const { enabled = true, optional = false } = orUndefined(() => switches.parse(manifestData(path))) ?? {};
      report({ message: messageOf(error), optional: optional || !enabled });
    }
  }
  return manifests;
}

/** For `--extension`: a folder, its manifest, or a program that needs none. It was asked for, so it is never left out. */
async function givenManifest(path: string): Promise<Manifest> {
  const isFolder = onUserPath(`load the extension ${path}`, () => statSync(path).isDirectory());
  const file = isFolder ? manifestIn(path) : /\.ya?ml$/.test(path) && path;
  if (file) return readManifest(file);
  if (isFolder) throw new UsageError(`${path} has no phi.yaml. Add one, or name the extension's program.`);
  return { ...manifestSchema.parse({ exec: path, name: parse(path).name }), dir: dirname(path) };
}

export function byName(a: { name: string }, b: { name: string }): number {
  return Buffer.compare(Buffer.from(a.name), Buffer.from(b.name));
}

export interface ExtensionSources {
  /** Folders of extensions. One in a later folder replaces its namesake. */
  roots: readonly string[];
  /** Single extensions, which replace their namesakes in the folders. */
  paths?: readonly string[];
}

/** The extensions to run, in the order in which they are asked. */
export async function enabledManifests(
  { roots, paths = [] }: ExtensionSources,
  report: (failure: LoadFailure) => void,
): Promise<Manifest[]> {
  const layers: Manifest[][] = [];
  for (const root of roots) layers.push((await readManifests(root, report)).filter(({ enabled }) => enabled));
  layers.push(await Promise.all([...new Set(paths)].map(givenManifest)));

  const chosen = new Map<string, Manifest>();
  for (const layer of layers) {
    for (const manifest of layer) {
      const { name, dir, optional } = manifest;
      const namesake = chosen.get(name);
      if (namesake && layer.includes(namesake)) {
        report({
          message: `${dir} is skipped: ${namesake.dir} is also named "${name}". Rename one of them.`,
          optional,
        });
      } else chosen.set(name, manifest);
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
