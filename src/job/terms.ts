import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { ProjectFiles } from "../agent/instruction-files.ts";
import type { JobTerms } from "../agent/terms.ts";
import { findRepository } from "../git/repository.ts";
import { once } from "../util/async.ts";
import { orUndefined } from "../util/errors.ts";
import { listPaths, namesIn, realPath, smallText } from "../util/paths.ts";
import { oneLine } from "../util/text.ts";
import type { JobContext, JobPlugin } from "./feature.ts";

/** Some 30 names. The list goes with every request. */
const MAX_CONTENTS_BYTES = 400;
const MAX_RULES = 20;
/** What git leaves in its folder while an operation waits for the user. */
const UNFINISHED = {
  MERGE_HEAD: "a merge",
  "rebase-merge": "a rebase",
  "rebase-apply": "a rebase",
  CHERRY_PICK_HEAD: "a cherry-pick",
};

/** Folders first. Most models would spend their first turn on asking for this. */
function contentsLine(folder: string): string {
  const entries = (orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? []).filter(
    ({ name }) => name !== ".git",
  );
  const { folders = [], files = [] } = Object.groupBy(entries, (entry) => (entry.isDirectory() ? "folders" : "files"));
  const names = [...folders.map(({ name }) => `${name}/`).sort(), ...files.map(({ name }) => name).sort()];
  const shown = names.map((name) => oneLine(name, 60));
  let room = MAX_CONTENTS_BYTES;
  const fitting = shown.filter((name) => (room -= Buffer.byteLength(name) + 2) >= 0).length;
  return `Top level of the working directory: ${listPaths(shown, fitting) || "nothing"}`;
}

/** From git's own files: starting git would take a third as long as the rest of a start. */
function gitLine(cwd: string, root: string): string {
  const repository = findRepository(realPath(cwd));
  if (!repository) return "Git: not a repository";
  const dotGit = join(repository.root, ".git");
  const linked = /^gitdir: (.+)/.exec(smallText(root + dotGit) ?? "")?.[1];
  const gitDir = root + (linked ? resolve(repository.root, linked.trim()) : dotGit);
  const [, branch, commit] =
    /^(?:ref: refs\/heads\/(\S+)|([\da-f]{7}))/.exec(smallText(join(gitDir, "HEAD")) ?? "") ?? [];
  const names = namesIn(gitDir);
  const facts = [
    // A repository that keeps its refs in a reftable has a stand-in here.
    branch && branch !== ".invalid"
      ? `on branch ${oneLine(branch, 80)}`
      : commit
        ? `detached at ${commit}`
        : "a repository",
    ...(names.includes("shallow") ? ["a shallow clone"] : []),
    ...Object.entries(UNFINISHED).flatMap(([name, what]) => (names.includes(name) ? `in the middle of ${what}` : [])),
  ];
  return `Git: ${facts.join(", ")}`;
}

function permissionLines({ settings, safety }: JobContext, hasShell: boolean): string[] {
  const { network, allow, deny, addDirs, allowHosts, allowPorts } = settings;
  const listed = (lead: string, items: readonly string[]): string[] =>
    items.length > 0 ? [`${lead}: ${listPaths(items, MAX_RULES)}`] : [];
  const modes = {
    "read-only": "Mode: read-only. You cannot change the project's files.",
    workspace: `Mode: workspace. You can write only in ${["the working directory", ...addDirs].join(", ")} and $TMPDIR.`,
    full: "Mode: full, with no sandbox.",
  };
  const confined = hasShell && safety.mode !== "full";
  return [
    modes[safety.mode],
    ...(confined ? [network ? "Commands can use the network." : "Commands have no network."] : []),
    ...listed("Open hosts, through the proxy in $HTTPS_PROXY", confined && !network ? allowHosts : []),
    ...listed("Open ports of this machine", confined ? allowPorts : []),
    ...listed("Allowed all the same, with the network", safety.mode === "full" ? [] : allow),
    ...listed("Denied", deny),
  ];
}

/** Gathers what the model would otherwise learn only by failing. `plugins` may still be getting ready. */
export function jobTerms(job: JobContext, plugins: readonly JobPlugin[], hasShell: boolean): JobTerms {
  const { cwd } = job.copy;
  const root = hostRoot(job);
  const fromPlugins = once(() => plugins.flatMap((plugin) => plugin.terms?.() ?? []));
  return {
    surroundings: () => [contentsLine(root + cwd), gitLine(cwd, root)],
    rules: () => [...permissionLines(job, hasShell), ...fromPlugins()],
  };
}

/** What goes before a path so that phi sees it as the job does, whose copy may lie in a mount namespace. */
function hostRoot({ copy }: JobContext): string {
  return copy.privateCopy?.place.namespace?.root ?? "";
}

/** An instruction file that may not be read is a warning. It is no call of the model's, so it does not block the job. */
export function projectFiles(job: JobContext): ProjectFiles {
  return {
    list: (folder) => namesIn(hostRoot(job) + folder),
    read(path) {
      job.denials();
      const file = job.safety.workspace.read(path);
      job.safety.takeDenials();
      return file;
    },
  };
}
