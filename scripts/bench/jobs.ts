import type { Plan } from "./model.ts";
import type { RunFigures } from "./run-agent.ts";

/** How phi's figure is set against the best peer's, and what it should come to. */
export type Target = { timesFaster: number } | { shareOfBest: number } | { atMost: number };

export interface Job {
  title: string;
  runs: number;
  plan?: Plan;
  measureMemory?: boolean;
  figure(run: RunFigures): number;
  target: Target;
}

function shellSteps(count: number): Plan {
  return {
    commands: Array.from({ length: count }, (_, step) => `expr 7000 + ${step + 1}`),
    lastOutput: `(?<![\\d.])${7000 + count}(?!\\d)`,
  };
}

// Agents keep the start of a long output, or its end, or both.
const FLOOD: Plan = { commands: ["seq 1 20000000"], lastOutput: String.raw`\\n100\\n101\\n|\\n19999999\\n` };

const timed = { runs: 3, figure: ({ ms }: RunFigures): number => ms };

export const JOBS = {
  reply: { ...timed, title: "One reply, ms", runs: 9, target: { timesFaster: 4 } },
  steps50: { ...timed, title: "50 shell steps, ms", plan: shellSteps(50), target: { timesFaster: 6 } },
  steps500: { ...timed, title: "500 shell steps, ms", plan: shellSteps(500), target: { timesFaster: 5 } },
  deltas: { ...timed, title: "20,000 text deltas, ms", plan: { deltas: 20_000 }, target: { timesFaster: 6 } },
  flood: { ...timed, title: "A command prints 169 MB, ms", plan: FLOOD, target: { timesFaster: 2 } },
  memory: {
    title: "Peak memory, one reply, MB",
    runs: 3,
    measureMemory: true,
    figure: ({ peakBytes }) => peakBytes / 1024 ** 2,
    target: { shareOfBest: 0.66 },
  },
  request: {
    title: "First request, KB",
    runs: 1,
    figure: ({ firstRequestBytes }) => firstRequestBytes / 1000,
    target: { atMost: 6 },
  },
} satisfies Record<string, Job>;
