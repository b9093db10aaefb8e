import { statOf } from "../../util/paths.ts";
import type { SandboxBackend } from "./backends.ts";
import type { Mount, PrivateTmp } from "./private-tmp.ts";
import { networkViewOf, type Profile } from "./profile.ts";

function mountFor({ path, access, link, at = path }: Mount): { mount: string[]; seal?: string[] } {
  if (link) return { mount: ["--symlink", link, at] };
  const stats = statOf(path);
  if (!stats || stats.isSymbolicLink()) return { mount: [] };
  // A private copy may lack what its original has.
  if (access === "write") return { mount: ["--bind-try", path, at] };
  if (access === "read" || access === "protected") return { mount: ["--ro-bind-try", path, at] };
  if (!stats.isDirectory()) return { mount: ["--dev-bind", "/dev/null", at] };
  // Sealed last, as deeper paths need their mount points made in it.
  return { mount: ["--tmpfs", at], seal: ["--remount-ro", at] };
}

function bubblewrapArguments(profile: Profile, tmp?: PrivateTmp): string[] {
  const { rules } = profile;
  const wanted: Mount[] = [{ path: "/", access: "read" }, ...rules, ...(tmp?.prepareMounts() ?? [])];
  const mounts = wanted.sort((a, b) => (a.at ?? a.path).length - (b.at ?? b.path).length).map(mountFor);
  const ofRoot = 1 + rules.filter(({ path }) => path === "/").length;
  return [
    // As process 1, the helper gets no signal from a command, and takes every command with it when it ends.
    ...["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--die-with-parent"],
    ...(networkViewOf("bubblewrap", profile) === "private" ? ["--unshare-net"] : []),
    ...mounts.slice(0, ofRoot).flatMap(({ mount }) => mount),
    ...["--dev", "/dev", "--proc", "/proc"],
    ...mounts.slice(ofRoot).flatMap(({ mount }) => mount),
    ...mounts.flatMap(({ seal = [] }) => seal),
  ];
}

/** Services that ordinary programs need: user names, logging, preferences and the temporary folder's name. */
const MACH_SERVICES = `
  com.apple.system.opendirectoryd.libinfo com.apple.system.opendirectoryd.membership com.apple.system.logger
  com.apple.logd com.apple.system.notification_center com.apple.bsd.dirhelper com.apple.FSEvents`;
const MACH_NETWORK_SERVICES = `
  com.apple.SystemConfiguration.configd com.apple.SystemConfiguration.DNSConfiguration com.apple.networkd
  com.apple.trustd com.apple.trustd.agent com.apple.ocspd`;

/** Of two rules that fit, the later holds. */
function seatbeltProfile({ rules, network, ports }: Profile): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const services = (MACH_SERVICES + (network ? MACH_NETWORK_SERVICES : "")).trim().split(/\s+/);
  const files = rules.map(({ path, access }) => {
    const permission = (allowed: boolean): string => (allowed ? "allow" : "deny");
    const place = `(subpath ${quoted(path)})`;
    return `(${permission(access !== "none")} file-read-data ${place}) (${permission(access === "write")} file-write* ${place})`;
  });
  const opened = ports.flatMap(([first, last]): (number | "*")[] =>
    first === 1 && last === 65_535 ? ["*"] : Array.from({ length: last - first + 1 }, (_, index) => first + index),
  );
  return [
    "(version 1) (deny default)",
    "(allow process-fork process-exec file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)",
    "(allow signal process-info* (target same-sandbox))",
    '(allow sysctl-read) (deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
    '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|fd/[0-9]+|dtracehelper)$"))',
    `(allow mach-lookup ${services.map((name) => `(global-name ${quoted(name)})`).join(" ")})`,
    ...files,
    // Bun unpacks ripgrep under such a name, and phi runs it outside the sandbox.
    '(deny file-write* (regex #"/[.]bun-[^/]*[.]exe$"))',
    // A folder that could be renamed would take what is kept in it along.
    ...rules.map(({ path }) => `(deny file-write-unlink (literal ${quoted(path)}))`),
    network
      ? '(allow system-socket) (allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))'
      : "",
    ...opened.map((port) => `(allow network* (remote tcp "localhost:${port}") (local tcp "localhost:${port}"))`),
  ].join("\n");
}

/** What goes before the helper's own command line. */
export function launcherOf({ kind, program = "" }: SandboxBackend, profile: Profile, tmp?: PrivateTmp): string[] {
  if (kind === "bubblewrap") return [program, ...bubblewrapArguments(profile, tmp), "--"];
  return kind === "sandbox-exec" ? [program, "-p", seatbeltProfile(profile)] : [];
}
