import { runGit } from "../git/run.ts";
import { messageOf } from "../util/errors.ts";
import { listPaths } from "../util/paths.ts";
import { decodeText } from "../util/text.ts";
import { landlockAbi } from "../workspace/kernel.ts";
import { localWorkspace } from "../workspace/local.ts";
import { filesystemPolicy, isCredential, type WorkspaceRoot } from "./permissions/filesystem-policy.ts";
import { closeHome } from "./permissions/home.ts";
import type { Mode } from "./permissions/permission-rules.ts";
import type { SandboxProcess } from "./sandbox/connection.ts";
import { LANDLOCK_SINCE } from "./sandbox/landlock.ts";
import { Sandbox } from "./sandbox/sandbox.ts";
import { filterEnv } from "./secrets/environment.ts";

export interface Finding {
  /** A problem stops a run; a warning weakens one. */
  status: "ok" | "warning" | "problem";
  detail: string;
  fix?: string;
}

const GET_BUBBLEWRAP = "Install bubblewrap and let it make user namespaces";

function limitsOf({ backend: { kind, maxAbi = Infinity }, supervised }: SandboxProcess): Finding[] {
  if (kind === "sandbox-exec") return [{ status: "warning", detail: "sandbox-exec, which is untried" }];
  if (kind === "bubblewrap") {
    const detail =
      "bubblewrap, but phi may not supervise system calls here, so hard-linked files are not guarded and Unix sockets need Linux 7.1";
    return [supervised ? { status: "ok", detail: "bubblewrap" } : { status: "warning", detail }];
  }
  const abi = Math.min(landlockAbi(), maxAbi);
  const renames = abi < LANDLOCK_SINCE.renames ? ", and moving a file between folders fails before Linux 5.19" : "";
  const detail = `Under Landlock, commands cannot send UDP or write in /tmp${renames}`;
  return [
    { status: "ok", detail: `Landlock, version ${abi}` },
    { status: "warning", detail, fix: GET_BUBBLEWRAP },
  ];
}

/** Starts the sandbox as a job would. */
export async function sandboxFindings(place: WorkspaceRoot, mode: Mode): Promise<Finding[]> {
  if (mode === "full") {
    return [{ status: "warning", detail: "None, as the mode is full", fix: "Remove mode from the config" }];
  }
  const base = localWorkspace({ cwd: place.cwd, env: {} });
  const sandbox = new Sandbox({
    ...place,
    filesystem: () => closeHome(filesystemPolicy(place), place),
    base,
    onNote() {},
  });
  try {
    return limitsOf(await sandbox.connect({ writes: true, network: false }));
  } catch (error) {
    return [{ status: "problem", detail: messageOf(error), fix: `${GET_BUBBLEWRAP}, or use a kernel with Landlock` }];
  } finally {
    await sandbox.dispose();
    await base.dispose();
  }
}

export function secretFindings(place: WorkspaceRoot, passEnv: readonly string[]): Finding[] {
  const { rules } = closeHome(filesystemPolicy(place), place);
  const { withheld } = filterEnv(place.env, passEnv);
  return [
    { status: "ok", detail: `Withheld from commands: ${withheld.join(", ") || "no variable"}` },
    { status: "ok", detail: `Closed: ${listPaths(rules.filter(isCredential).map(({ path }) => path))}` },
  ];
}

export async function gitFindings(place: WorkspaceRoot): Promise<Finding[]> {
  const found = await runGit(["version"], place).then(
    ({ stdout }) => /\d+\.\d+\.\d+/.exec(decodeText(stdout))?.[0],
    () => undefined,
  );
  if (found && Bun.semver.satisfies(found, ">=2.31")) return [{ status: "ok", detail: found }];
  return [
    { status: "warning", detail: found ?? "Not found", fix: "Install git 2.31 or later, for --worktree and --patch" },
  ];
}
