import { runGit } from "../git/run.ts";
import { messageOf } from "../util/errors.ts";
import { listPaths } from "../util/paths.ts";
import { decodeText } from "../util/text.ts";
import { landlockAbi } from "../workspace/kernel.ts";
import { localWorkspace } from "../workspace/local.ts";
import { filesystemPolicy, isCredential, type WorkspaceRoot } from "./permissions/filesystem-policy.ts";
import { closeHome } from "./permissions/home.ts";
import type { Mode } from "./permissions/permission-rules.ts";
import type { SandboxBackend } from "./sandbox/backends.ts";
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

/** What an older Landlock lacks, by the ability that mends it. */
const LANDLOCK_GAPS: [since: number, gap: string][] = [
  [LANDLOCK_SINCE.renames, "moving a file between folders fails with EXDEV (mended in Linux 5.19)"],
  [LANDLOCK_SINCE.ports, "--allow-port is refused (6.7)"],
  [LANDLOCK_SINCE.signals, "commands can signal your other processes (6.12)"],
];

function limitsOf({ kind, maxAbi = Infinity }: SandboxBackend): Finding[] {
  if (kind === "sandbox-exec") return [{ status: "warning", detail: "sandbox-exec, which is untried" }];
  const abi = Math.min(landlockAbi(), maxAbi);
  const sockets = abi < LANDLOCK_SINCE.unixSockets ? "; commands cannot connect to Unix sockets before Linux 7.1" : "";
  if (kind === "bubblewrap") return [{ status: "ok", detail: `bubblewrap${sockets}` }];
  const gaps = [
    "tests cannot listen on localhost without --allow-port",
    ...LANDLOCK_GAPS.flatMap(([since, gap]) => (abi < since ? gap : [])),
  ];
  return [
    { status: "ok", detail: `Landlock, version ${abi}${sockets}` },
    { status: "warning", detail: `Under Landlock, ${gaps.join("; ")}`, fix: GET_BUBBLEWRAP },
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
    ports: [],
    base,
    onNote() {},
  });
  try {
    return limitsOf((await sandbox.connect({ writes: true, network: false })).backend);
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
