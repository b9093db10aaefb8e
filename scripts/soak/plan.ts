import type { ApiProtocol } from "../../src/core/provider.ts";
import {
  call,
  closeEarly,
  fail,
  failMidStream,
  PROTOCOL_NAMES,
  reply,
  reset,
  say,
  stall,
} from "../../test/support/model-server/index.ts";
import type { Step } from "../../test/support/model-server/script.ts";

export const ANSWER = "All done.";
/** Made only by calls in broken replies, which must never run. */
export const FORBIDDEN_FILE = "forbidden";
/** Each command of a whole reply adds a line to it. */
export const TALLY_FILE = "tally";

export interface Turn {
  /** What the first requests of this turn get. */
  faults: Step[];
  /** What every later one gets. */
  step: Step;
}

/** Where a run works. All but the first are in a git repository. */
const PLACES = {
  folder: [],
  checkout: [],
  copy: ["--worktree"],
  tries: ["--tries", "2"],
  race: ["--tries", "2", "--race"],
} satisfies Record<string, string[]>;

/** One run, and what must come of it. */
export interface Plan {
  ending: string;
  protocol: ApiProtocol;
  json: boolean;
  place: keyof typeof PLACES;
  /** Whether copies are plain ones, and not mounted. */
  isPlain: boolean;
  flags: string[];
  turns: Turn[];
  /** More than one only where a signal races the end of the run. */
  exitCodes: number[];
  /** How many commands run to their end, unless the run is cut short. */
  commands?: number;
  /** Happens `delayMs` after the first request of a turn, or after the start if there is no `turn`. */
  blow?: { kind: NodeJS.Signals | "closeStdout"; turn?: number; delayMs: number };
}

class Dice {
  readonly #seed: string;
  #throws = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  below(bound: number): number {
    return Number(BigInt(Bun.hash(`${this.#seed}/${this.#throws++}`)) % BigInt(bound));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)] as Item;
  }
}

const AT_ONCE = { headers: { "retry-after": "0" } };
const BROKEN = { text: "Let me", calls: [{ name: "bash", args: { command: `touch ${FORBIDDEN_FILE}` } }] };
const STALLS = [stall(), stall({ ...BROKEN, pings: true })];
const FAULTS = [
  ...[429, 429, 500, 502, 503, 529].map((status) => fail(status, AT_ONCE)),
  reset(),
  reset(BROKEN),
  closeEarly(BROKEN),
  failMidStream(BROKEN),
  ...STALLS,
];
const SIGNALS = [
  ["SIGHUP", 129],
  ["SIGINT", 130],
  ["SIGTERM", 143],
] as const;

function commands(sleep: string): string[] {
  return [
    "echo hello",
    "seq 100000",
    'echo scratch > "$TMPDIR/scratch"; false',
    `${sleep} &`,
    `(trap '' TERM HUP; ${sleep}) &`,
    `setsid ${sleep} >/dev/null 2>&1 &`,
    "(while :; do echo more; sleep 0.1; done) &",
  ];
}

type Ending = Pick<Plan, "exitCodes" | "blow"> & { step: Step; flags?: string[]; cutShort?: boolean };

function endings(dice: Dice, lastTurn: number, sleep: string): Record<string, Ending> {
  const answer = say(ANSWER, { chunkSize: 2 });
  const endless = dice.pick([stall(), call("bash", { command: sleep })]);
  const [kind, code] = dice.pick(SIGNALS);
  const turn = dice.below(lastTurn + 1);
  const delayMs = dice.below(150);
  const cut = { step: endless, cutShort: true };
  return {
    answer: { step: answer, exitCodes: [0] },
    verified: { step: answer, flags: ["--verify", `${sleep} & true`], exitCodes: [0] },
    unverified: { step: answer, flags: ["--verify", `${sleep} & false`], exitCodes: [4] },
    refused: { step: fail(dice.pick([400, 401, 404])), exitCodes: [1] },
    "gave up": { step: call("give_up", { reason: "It cannot be done." }), exitCodes: [1] },
    outage: { step: dice.pick(FAULTS), flags: ["--retries", "2"], exitCodes: [75] },
    "turn limit": { step: call("ls"), flags: ["--max-turns", `${lastTurn + 1}`], exitCodes: [3] },
    "time limit": { ...cut, flags: ["--timeout", `${100 + dice.below(900)}ms`], exitCodes: [3] },
    "signal at start": { ...cut, blow: { kind, delayMs }, exitCodes: [code] },
    "signal in mid-run": { ...cut, blow: { kind, turn, delayMs }, exitCodes: [code] },
    "signal at the end": { step: answer, blow: { kind, turn: lastTurn, delayMs: delayMs / 4 }, exitCodes: [0, code] },
    killed: { ...cut, blow: { kind: "SIGKILL", turn, delayMs }, exitCodes: [137] },
    "closed stdout": { ...cut, step: answer, blow: { kind: "closeStdout", turn, delayMs: 0 }, exitCodes: [141] },
  };
}

/** The same `seed` gives the same plan. `sleep` is a command that never ends by itself. */
export function planRun(seed: string, sleep: string): Plan {
  const dice = new Dice(seed);
  const faults = (): Step[] => Array.from({ length: dice.pick([0, 0, 0, 1, 1, 2]) }, () => dice.pick(FAULTS));
  const work = Array.from({ length: dice.below(4) }, (): Turn => {
    const command = `echo >> ${TALLY_FILE}; ${dice.pick(commands(sleep))}`;
    return { faults: faults(), step: reply({ calls: [{ name: "bash", args: { command } }], chunkSize: 16 }) };
  });
  const [ending, chosen] = dice.pick(Object.entries(endings(dice, work.length, sleep)));
  const { step, flags = [], cutShort, ...outcome } = chosen;
  const turns = [...work, { faults: faults(), step }];
  // Only a run that needs a short idle limit gets one, which a busy machine could otherwise reach.
  const stalls = turns.flatMap((turn) => [...turn.faults, turn.step]).some((each) => STALLS.includes(each));
  const place = dice.pick(Object.keys(PLACES) as Plan["place"][]);
  const placeFlags: string[] = PLACES[place];
  const check = placeFlags.includes("--tries") && !flags.includes("--verify") ? ["--verify", "true"] : [];
  return {
    ...outcome,
    place,
    isPlain: dice.below(3) === 0,
    ending,
    protocol: dice.pick(PROTOCOL_NAMES),
    json: dice.below(4) > 0,
    flags: [...(stalls ? ["--idle-timeout", "2s"] : []), ...flags, ...placeFlags, ...check],
    turns,
    commands: cutShort ? undefined : work.length,
  };
}
