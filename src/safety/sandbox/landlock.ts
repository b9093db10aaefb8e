import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../util/errors.ts";
import { isWithin, namesIn } from "../../util/paths.ts";
import { O_PATH, requireCall, systemCall } from "../../workspace/kernel.ts";
import type { PathRule } from "../permissions/filesystem-policy.ts";

/** The version of Landlock that brought each ability. */
export const LANDLOCK_SINCE = { renames: 2, truncation: 3, signals: 6, unixSockets: 9 } as const;

const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR] = [1 << 0, 1 << 1, 1 << 2, 1 << 3];
const [MAKE_CHAR, MAKE_BLOCK, REFER, TRUNCATE, RESOLVE_UNIX] = [1 << 6, 1 << 11, 1 << 13, 1 << 14, 1 << 16];
const FIRST_RIGHTS = REFER - 1;
const FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE;
const READ = EXECUTE | READ_FILE | READ_DIR;
const WRITE = (FIRST_RIGHTS | REFER | TRUNCATE) & ~(MAKE_CHAR | MAKE_BLOCK);
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11;
const RULE_PATH = 1;

const RIGHTS = { none: 0, read: READ, write: WRITE };

export interface LandlockRules {
  abi: number;
  /** Absent if mounts already guard the files. */
  rules?: readonly PathRule[];
}

interface Grant {
  path: string;
  rights: number;
}

/** Root may read the disks under `/dev`, and a terminal that is there already is somebody's. */
function devices(): Grant[] {
  const terminals = namesIn("/dev/pts").every((name) => name === "ptmx") ? ["ptmx", "pts", "tty"] : [];
  const names = ["null", "zero", "full", "random", "urandom", "shm", ...terminals];
  return [{ path: "/dev", rights: 0 }, ...names.map((name) => ({ path: `/dev/${name}`, rights: WRITE }))];
}

/** Landlock can only add rights. So a folder that holds something closed gets none, and its other entries get them. */
function grantsAround(closed: readonly string[], { path, rights }: Grant): Grant[] {
  const beneath = closed.filter((other) => isWithin(other, path));
  if (beneath.length === 0) return [{ path, rights }];
  if (beneath.includes(path)) return [];
  return namesIn(path).flatMap((name) => grantsAround(beneath, { path: join(path, name), rights }));
}

function grantsFor(rules: readonly PathRule[]): Grant[] {
  const wanted = [
    { path: "/", rights: READ },
    ...devices(),
    ...rules.flatMap(({ path, access }) =>
      access === "protected" || access === "concealed" ? [] : { path, rights: RIGHTS[access] },
    ),
  ];
  const closed = wanted.filter(({ rights }) => rights === 0).map(({ path }) => path);
  const open = wanted.filter(({ rights }) => rights !== 0);
  return [{ path: "/", rights: READ_DIR }, ...open.flatMap((grant) => grantsAround(closed, grant))];
}

function addGrant(ruleset: number, { path, rights }: Grant): void {
  const fd = orUndefined(() => openSync(path, O_PATH | constants.O_NOFOLLOW));
  if (fd === undefined) return;
  const stats = fstatSync(fd);
  const fitting = stats.isDirectory() ? rights : rights & FILE_RIGHTS;
  // A rule that the kernel refuses leaves its path closed, which is safe.
  if (!stats.isSymbolicLink()) systemCall("landlock_add_rule", ruleset, RULE_PATH, Uint32Array.of(fitting, 0, fd));
  closeSync(fd);
}

/** Confines this thread and all that it starts. */
export function applyLandlock({ abi, rules }: LandlockRules): void {
  const from = (version: number, bits: number): number => (abi >= version ? bits : 0);
  const files = rules ? FIRST_RIGHTS | from(LANDLOCK_SINCE.truncation, TRUNCATE) : 0;
  const handled = files | from(LANDLOCK_SINCE.renames, REFER) | from(LANDLOCK_SINCE.unixSockets, RESOLVE_UNIX);
  const scoped = from(LANDLOCK_SINCE.signals, SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS);
  const attributes = Uint32Array.of(handled, 0, 0, 0, scoped, 0);
  const ruleset = requireCall("landlock_create_ruleset", attributes, attributes.byteLength);

  for (const { path, rights } of rules ? grantsFor(rules) : [{ path: "/", rights: REFER }]) {
    addGrant(ruleset, { path, rights: rights & handled });
  }
  requireCall("landlock_restrict_self", ruleset);
  closeSync(ruleset);
}
