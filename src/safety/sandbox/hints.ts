import { hostname } from "node:os";
import { basename } from "node:path";
import type { ExecResult } from "../../core/workspace.ts";
import { isWithin, listPaths } from "../../util/paths.ts";
import { oneLine } from "../../util/text.ts";
import { hasHost } from "../network/hosts.ts";
import type { Profile } from "./profile.ts";
import type { Refusal } from "./refusal.ts";
import { isInStore } from "./stores.ts";

const SCANNED_LENGTH = 4096;
const MAX_NAMED = 4;
const MAX_PATH_LENGTH = 200;

/** Programs try these by habit, and do without. */
const OPTIONAL_SOCKETS = /^(?:\/var)?\/run\/(?:nscd|systemd|dbus)\/|^\/var\/lib\/sss\/|^\/dev\/log$/;
const OPTIONAL_WRITES =
  /\/__pycache__\b|\/hsperfdata_|\/go\/telemetry\b|\/\.(?:package|global)-cache|^\/(?:proc|sys)\//;

/** How programs word the failures that the sandbox does not see. */
const WRITE_SIGNS =
  /(?:: |\] )(?:read-only file system|permission denied|operation not permitted|device or resource busy)|(?:EROFS|EACCES)[:,]|\((?:read-only file system|permission denied)\)|could not create local repository/i;
const NETWORK_SIGNS =
  /network is unreachable|ENETUNREACH|could(?: not|n't) resolve host|failure in name resolution|EAI_AGAIN|getaddrinfo E|dial (?:tcp|udp)|failed to lookup address|: connection refused|\] Connection refused|ECONNREFUSED|(?:failed to|couldn't|unable to) connect/i;
const SOCKET_SIGNS = /address family not supported|EAFNOSUPPORT/i;

export interface Situation extends Profile {
  writes: boolean;
  /** Whether `/tmp` is the job's own. */
  hasTmp: boolean;
  /** Whether the sandbox sees what it refuses. */
  supervised: boolean;
}

export interface Hint {
  text: string;
  /** Whether approving the command could help. */
  approvable?: boolean;
}

const named = (items: readonly string[]): string =>
  listPaths(
    items.map((item) => oneLine(item, MAX_PATH_LENGTH)),
    MAX_NAMED,
  );
const flags = (flag: string, values: readonly (string | number)[]): string =>
  values
    .slice(0, MAX_NAMED)
    .map((value) => `${flag} ${value}`)
    .join(" ");

function ofKind<Kind extends Refusal["kind"]>(
  refusals: readonly Refusal[],
  kind: Kind,
): Extract<Refusal, { kind: Kind }>[] {
  return refusals.filter((refusal): refusal is Extract<Refusal, { kind: Kind }> => refusal.kind === kind);
}

function hostHints(refusals: readonly Refusal[], { hosts }: Situation, failed: boolean): Hint[] {
  if (refusals.length === 0) return [];
  const all = ofKind(refusals, "host");
  // A resolver also tries a name with each of its search domains, and programs look up their own machine.
  const known = [hostname().toLowerCase(), ...all.map(({ host }) => host)];
  const tried = all.filter(
    ({ host, direct }) =>
      !direct || !(host === known[0] || host.endsWith(".arpa") || known.some((name) => host.startsWith(`${name}.`))),
  );
  const names = [...new Set(tried.map(({ host }) => host))];
  const closed = names.filter((host) => !hasHost(hosts, { host }));
  const bypassed = failed ? names.filter((host) => hasHost(hosts, { host })) : [];
  const texts = [
    closed.length > 0 &&
      `The sandbox stopped a connection to ${named(closed)}. To allow it, pass ${flags("--allow-host", closed)}, or --network for every host.`,
    bypassed.length > 0 &&
      `${named(bypassed)} can be reached only through the proxy in $HTTPS_PROXY, which this program did not use. If it cannot, it needs --network.`,
    ...ofKind(refusals, "private").map(
      ({ host, address }) =>
        `The sandbox stopped a connection to ${host}, which is at the private address ${address}. To allow it, also pass --allow-host ${address}.`,
    ),
  ];
  return texts.flatMap((text) => (text ? { text, approvable: true } : []));
}

function localHints(refusals: readonly Refusal[], failed: boolean): Hint[] {
  const ports = ofKind(refusals, "port").map(({ port }) => String(port));
  const sockets = ofKind(refusals, "socket").flatMap(({ path }) => (OPTIONAL_SOCKETS.test(path) ? [] : path));
  const pids = ofKind(refusals, "signal").map(({ pid }) => String(pid));
  const hints = [
    ports.length > 0 && {
      text: `The sandbox stopped a connection to this machine's service on port ${named(ports)}. To allow it, pass ${flags("--allow-port", ports)}.`,
      approvable: true,
    },
    ...ofKind(refusals, "taken")
      .slice(-MAX_NAMED)
      .map(({ port, given }) => ({
        text: `Port ${port} is in use on this machine, so the server got port ${given}. Commands reach it at either.`,
      })),
    sockets.length > 0 && {
      text: `The sandbox stopped a connection to ${named(sockets)}, which no command of this job opened. Only --mode full allows it.`,
    },
    pids.length > 0 && {
      text: `The sandbox stopped a signal to process ${named(pids)}, which no command of this job started. Only --mode full allows it.`,
    },
    failed &&
      ofKind(refusals, "datagram").length > 0 && {
        text: "Under Landlock, commands cannot send UDP. To allow it, pass --network, or install bubblewrap.",
        approvable: true,
      },
  ];
  return hints.filter((hint) => hint !== false);
}

function writeHint({ tempDir, writes, hasTmp, rules }: Situation, paths: readonly string[], output: string): Hint {
  const stopped = paths.length > 0 ? `The sandbox stopped a write to ${named(paths)}. It` : "The sandbox";
  const places = writes
    ? `${stopped} lets commands write only in the workspace and in $TMPDIR (${tempDir}); --add-dir DIR adds a folder. Credentials, git's hooks and config, and .phi need --mode full.`
    : `${stopped} lets commands write only in $TMPDIR (${tempDir}); --mode workspace lets them write in the workspace.`;
  const inTmp = output
    .match(/(?<![\w.])\/tmp\/[^\s'"`‘’:,)]+/g)
    ?.findLast((path) => !rules.some((rule) => isWithin(path, rule.path)));
  const instead = inTmp && `Use "$TMPDIR/${basename(inTmp)}" for ${inTmp}.`;
  const aboutTmp = hasTmp
    ? `What this machine already has in /tmp is read-only. ${instead}`
    : `/tmp is read-only. ${instead} A program that insists on /tmp needs --add-dir /tmp, or bubblewrap installed.`;
  return { text: inTmp ? `${places} ${aboutTmp}` : places, approvable: !writes };
}

function storeHint(paths: readonly string[]): Hint {
  return {
    text: `The sandbox stopped a download into ${named(paths)}. To allow it, pass --allow-host with the registry's name, or --network. The job then gets its own copy of that package store.`,
    approvable: true,
  };
}

function guessedHints({ network }: Situation, output: string): Hint[] {
  const hints = [
    !network &&
      NETWORK_SIGNS.test(output) && {
        text: "The sandbox has no network. --allow-host NAME opens a host, --allow-port N a port of this machine, and --network everything.",
        approvable: true,
      },
    SOCKET_SIGNS.test(output) && { text: "Here the sandbox must close Unix sockets, and only --mode full opens them." },
  ];
  return hints.filter((hint) => hint !== false);
}

/** What the sandbox stopped, and the flag that permits it. Where it cannot know, this goes by the end of the output. */
export function hintsFor({ output, exitCode }: ExecResult, refusals: readonly Refusal[], situation: Situation): Hint[] {
  const end = output.slice(-SCANNED_LENGTH);
  const failed = exitCode !== 0;
  const written = ofKind(refusals, "write").flatMap(({ path }) => (OPTIONAL_WRITES.test(path) ? [] : path));
  const hints = [
    ...hostHints(refusals, situation, failed),
    ...localHints(refusals, failed),
    ...(situation.supervised ? [] : guessedHints(situation, end)),
  ];
  // The C library asks for one by habit, and does without.
  if (ofKind(refusals, "unixDatagram").length > 0 && SOCKET_SIGNS.test(end)) {
    hints.push({
      text: "Before Linux 7.1, the sandbox must close Unix datagram sockets. Only --mode full opens them.",
    });
  }
  const isExplained = refusals.some(({ kind }) => kind === "socket" || kind === "signal") && hints.length > 0;
  // Many programs try to save something, and go on without a word if they cannot.
  const matters = written.length > 0 ? failed || WRITE_SIGNS.test(end) : !isExplained && WRITE_SIGNS.test(end);
  if (!matters) return hints;
  const isOffline = !situation.network && situation.hosts.length === 0;
  const downloads = isOffline ? written.filter((path) => isInStore(path, situation.env)) : [];
  const others = written.filter((path) => !downloads.includes(path));
  if (downloads.length > 0) hints.push(storeHint(downloads));
  if (downloads.length === 0 || others.length > 0) hints.push(writeHint(situation, others, end));
  return hints;
}

/** Where Landlock falls short of a profile. */
export function landlockLimits({ rules }: Profile): string[] {
  const closed = rules.filter(({ access }) => access === "none");
  const split = rules.find(
    ({ path, access }) => access === "write" && closed.some((store) => isWithin(store.path, path)),
  );
  if (!split) return [];
  return [
    `${split.path} holds credentials or phi's home, so under Landlock commands cannot add or remove files directly in it. Install bubblewrap to mend that.`,
  ];
}
