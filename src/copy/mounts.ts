import { mkdtempSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { orUndefined } from "../util/errors.ts";
import { findProgram, isWithin } from "../util/paths.ts";
import type { Env } from "../util/types.ts";
import type { MountNamespace } from "../workspace/namespace.ts";

/** How a copy is mounted at its original's path. Paths are entries of the copy's own folder. */
export type Mount = { kind: "overlay"; lower: readonly string[] } | { kind: "bind" };

/** Root keeps every user's files as they are in a mount namespace alone. Others need a user namespace for one. */
const PRIVILEGES = {
  root: { unshare: [], enter: [], overlay: "redirect_dir=on,index=off,metacopy=off" },
  user: {
    unshare: ["--map-current-user", "--keep-caps"],
    enter: ["--user", "--preserve-credentials"],
    overlay: "userxattr",
  },
};

/** Mounts, says so, and then keeps the namespace alive until phi closes its input or dies. */
const HOLDER = '"$@" && echo mounted && read -r _';

/** Whether an overlay of the folder would show all that is in it, and let this user change it. */
export function suitsOverlay(root: string): boolean {
  const mountPoints = (orUndefined(() => readFileSync("/proc/self/mountinfo", "utf8")) ?? "")
    .split("\n")
    .map((line) =>
      (line.split(" ")[4] ?? "").replace(/\\(\d{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8))),
    );
  const { uid, gid } = statSync(root);
  const isOwn = process.getuid?.() === 0 || (uid === process.getuid?.() && gid === process.getgid?.());
  return isOwn && !mountPoints.some((point) => point !== root && isWithin(point, root));
}

function mountArguments(mount: Mount, folder: string, options: string): string[] {
  if (mount.kind === "bind") return ["--bind", "tree"];
  // `volatile` spares a sync of the whole disk at the end, and in return wants a new work folder each time.
  const work = basename(mkdtempSync(join(folder, "work-")));
  return [
    "-t",
    "overlay",
    "-o",
    `lowerdir=${mount.lower.join(":")},upperdir=tree,workdir=${work},volatile,${options}`,
    "overlay",
  ];
}

/** Starts a mount namespace in which `root` shows the copy in `folder`. Gives nothing where the system does not allow it. */
export async function openNamespace(
  mount: Mount,
  { folder, root, env }: { folder: string; root: string; env: Env },
): Promise<(MountNamespace & AsyncDisposable) | undefined> {
  const [unshare, nsenter, mounter] = ["unshare", "nsenter", "mount"].map((name) =>
    findProgram(name, { cwd: root, env }),
  );
  if (process.platform !== "linux" || !unshare || !nsenter || !mounter) return undefined;
  for (const privileges of process.getuid?.() === 0 ? [PRIVILEGES.root, PRIVILEGES.user] : [PRIVILEGES.user]) {
    const command = [mounter, "-n", ...mountArguments(mount, folder, privileges.overlay), root];
    const holder = Bun.spawn([unshare, ...privileges.unshare, "--mount", "/bin/sh", "-c", HOLDER, "sh", ...command], {
      cwd: folder,
      env: {},
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    if ((await holder.stdout.getReader().read()).done) continue;
    holder.unref();
    const view = `/proc/${holder.pid}/root`;
    return {
      root: view,
      launcher: (cwd) => [
        nsenter,
        `--target=${holder.pid}`,
        "--mount",
        ...privileges.enter,
        `--wd=${view}${cwd}`,
        "--",
      ],
      async [Symbol.asyncDispose]() {
        holder.ref();
        holder.kill("SIGKILL");
        await holder.exited;
      },
    };
  }
}
