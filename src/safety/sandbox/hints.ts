import { basename } from "node:path";
import { isWithin } from "../../util/paths.ts";
import type { Profile } from "./profile.ts";

const SCANNED_LENGTH = 4096;

interface Situation extends Profile {
  writes: boolean;
  /** Whether `/tmp` is the job's own. */
  hasTmp: boolean;
}

interface Hint {
  /** How programs word the failure. */
  signs: RegExp;
  text: (situation: Situation, output: string) => string | false;
  /** Whether approving the command could help. */
  approvable?: (writes: boolean) => boolean;
}

const HINTS: Hint[] = [
  {
    signs:
      /network is unreachable|ENETUNREACH|could(?: not|n't) resolve host|failure in name resolution|EAI_AGAIN|getaddrinfo E|dial (?:tcp|udp)|failed to lookup address/i,
    text: ({ network }) =>
      !network &&
      "The sandbox has no network. --network opens it, --allow 'bash(COMMAND)' opens it for one command, and --allow-port N opens a port of this machine.",
    approvable: () => true,
  },
  {
    signs:
      /: connection refused|\] Connection refused|ECONNREFUSED|connect(?::| EACCES)|(?:failed to|couldn't|unable to) connect/i,
    text: ({ network }) =>
      !network && "The sandbox cannot reach services outside it. --allow-port N opens a port of this machine.",
    approvable: () => true,
  },
  {
    signs: /address family not supported|EAFNOSUPPORT/i,
    text: () =>
      "Before Linux 7.1 the sandbox must close Unix sockets, and only --mode full opens them. " +
      "These need none: node --import tsx in place of tsx, and the fork and spawn methods of Python's multiprocessing.",
  },
  {
    signs: /\.sock(?:et)?\b.*permission denied|EACCES \S+\.sock/i,
    text: () => "The sandbox cannot reach a Unix socket outside it. Only --mode full can.",
  },
  {
    signs:
      /(?:: |\] )(?:read-only file system|permission denied|operation not permitted|device or resource busy)|(?:EROFS|EACCES)[:,]|\((?:read-only file system|permission denied)\)|could not create local repository/i,
    text: writeHint,
    approvable: (writes) => !writes,
  },
];

function writeHint({ tempDir, writes, hasTmp, rules }: Situation, output: string): string {
  const places = writes
    ? `The sandbox lets commands write only in the workspace and in $TMPDIR (${tempDir}); --add-dir DIR adds a folder. Credentials, git's hooks and config, and .phi need --mode full.`
    : `The sandbox lets commands write only in $TMPDIR (${tempDir}); --mode workspace lets them write in the workspace.`;
  const inTmp = output
    .match(/(?<![\w.])\/tmp\/[^\s'"`‘’:,)]+/g)
    ?.findLast((path) => !rules.some((rule) => isWithin(path, rule.path)));
  if (!inTmp) return places;
  const instead = `Use "$TMPDIR/${basename(inTmp)}" for ${inTmp}.`;
  return hasTmp
    ? `What this machine already has in /tmp is read-only. ${instead} ${places}`
    : `/tmp is read-only. ${instead} A program that insists on /tmp needs --add-dir /tmp, or bubblewrap installed. ${places}`;
}

/** The system does not say what it refused, so this goes by the end of the command's output. */
export function hintsFor(output: string, situation: Situation): { notes: string[]; approvable: boolean } {
  const end = output.slice(-SCANNED_LENGTH);
  const fitting = HINTS.filter(({ signs, text }) => signs.test(end) && text(situation, end));
  return {
    notes: fitting.flatMap(({ text }) => text(situation, end) || []),
    approvable: fitting.some(({ approvable }) => approvable?.(situation.writes)),
  };
}

/** Where Landlock falls short of a profile. */
export function landlockLimits({ rules, network, ports }: Profile): string[] {
  const closed = rules.filter(({ access }) => access === "none");
  const split = rules.find(
    ({ path, access }) => access === "write" && closed.some((store) => isWithin(store.path, path)),
  );
  const limits = [
    !network && ports.length > 0 && "Landlock filters by port alone, so --allow-port opens that port on every host.",
    split &&
      `${split.path} holds credentials or phi's home, so under Landlock commands cannot add or remove files directly in it.`,
  ];
  return limits.flatMap((limit) => (limit ? `${limit} Install bubblewrap to mend that.` : []));
}
