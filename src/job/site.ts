import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, PhiError, UsageError } from "../core/errors.ts";
import { phiHome } from "../core/files.ts";
import { lastLines, plural } from "../core/text.ts";
import { writeFile } from "../workspace/files.ts";
import type { JobSetup, Site } from "./feature.ts";
import { Checkout } from "./git/checkout.ts";
import { filesDownstream } from "./git/downstream.ts";
import { Snapshots } from "./git/snapshots.ts";
import { createWorktree } from "./git/worktree.ts";
import type { JobResult } from "./result.ts";
import { safetyIn, type SafetySetup } from "./safety.ts";

type SiteSetup = SafetySetup & Pick<JobSetup, "signal" | "resources">;

/** For a job with `--worktree`, `--setup`, `--patch` or `--verify`. */
export async function prepareSite(job: SiteSetup): Promise<Site> {
  const { settings, host, signal, resources } = job;
  const needsGit = settings.worktree || settings.patch !== undefined;
  const unlessOptional = (error: unknown): undefined => {
    signal.throwIfAborted();
    if (!needsGit) return undefined;
    const flag = settings.worktree ? "--worktree" : "--patch";
    throw new UsageError(`${flag} needs a git repository that phi can read. ${messageOf(error)}`, { cause: error });
  };

  const place = { cwd: settings.cwd, env: host.env, addDirs: settings.addDirs, signal };
  const source = await Checkout.find(place).catch(unlessOptional);
  const worktree = source && settings.worktree ? await createWorktree(source, { signal }) : undefined;
  const checkout = worktree?.checkout ?? source;
  const cwd = source && worktree ? resolve(worktree.checkout.root, source.prefix) : settings.cwd;
  let unsavedWork = false;
  if (worktree) {
    resources.defer(async () => {
      if (!unsavedWork) return worktree.remove();
      host.notice({
        level: "warning",
        message: `Kept the worktree, as it holds work that is in no patch: ${worktree.checkout.root}`,
      });
    });
    mkdirSync(cwd, { recursive: true });
  }

  const tempDir = settings.setup && (await runSetup(settings.setup, cwd, job));
  if (!checkout) return { cwd, tempDir };
  const { logFiles = [] } = host;
  const notWork = (): string[] => [phiHome(host.env), ...logFiles, ...filesDownstream(logFiles)];
  const snapshots = resources.use(new Snapshots(checkout, notWork));
  const start = await snapshots.take(signal).catch(unlessOptional);
  if (!start) return { cwd, tempDir };

  const finish = async ({ sessionId }: JobResult): Promise<Partial<JobResult>> => {
    const end = await snapshots.take();
    const { paths, touchesRepositories } = await snapshots.compare(start, end);
    const rescue = worktree && paths.length > 0 ? join(phiHome(host.env), "patches", `${sessionId}.patch`) : undefined;
    const patch = settings.patch ?? rescue;
    if (patch) await writeFile("/", patch, await snapshots.patch(start, end));
    if (patch) host.notice({ level: "info", message: `Wrote a patch of ${plural(paths.length, "file")} to ${patch}` });
    if (patch && touchesRepositories) {
      throw new PhiError("patch", "The run changed a git repository inside the project, which a patch cannot hold.");
    }
    unsavedWork = false;
    return { changed: paths, patch };
  };

  return {
    cwd,
    tempDir,
    changed: async () => (await snapshots.compare(start, await snapshots.take())).paths,
    part: {
      agent: { hooks: [{ onStart: () => void (unsavedWork = true) }] },
      finish: (result) => (needsGit ? finish(result) : finish(result).catch(() => undefined)),
    },
  };
}

/**
 * The command is the user's but runs the checkout's code, so it is confined. What it starts lasts as long as the job,
 * as does its temporary folder, which is returned.
 */
async function runSetup(command: string, cwd: string, job: SiteSetup): Promise<string> {
  const { settings, host, signal, resources } = job;
  const mode = settings.mode === "full" ? "full" : "workspace";
  const safety = safetyIn({ cwd }, { ...job, settings: { ...settings, mode, network: true } });
  const { workspace } = safety;
  resources.defer(() => workspace.dispose());
  host.notice({ level: "info", message: safety.mask(`Setting up: ${command}`) });
  const { exitCode, output, notes = [] } = await workspace.exec({ command, signal });
  signal.throwIfAborted();
  if (exitCode === 0) return workspace.tempDir();
  host.notice({ level: "warning", message: safety.mask([lastLines(output), ...notes].join("\n")) });
  throw new UsageError(`--setup failed with exit ${exitCode}.`);
}
