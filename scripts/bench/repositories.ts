/** What a checked job costs in a large checkout, beside git's own commands there. */
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import { call, modelServer, say } from "../../test/support/model-server/index.ts";
import { choose } from "./agents.ts";
import { medians, runsFrom, time } from "./measure.ts";
import { type Cell, printTable } from "./table.ts";

const SIZES = {
  "20k": { title: "20,000 files", files: 20_000, dependencies: 0 },
  modules: { title: "The same, and 100,000 in `node_modules`", files: 20_000, dependencies: 100_000 },
  "200k": { title: "200,000 files", files: 200_000, dependencies: 0 },
};
const FLAGS = ["--verify", "grep -q right main.txt", "--verify-attempts", "1", "--protect", "test/"];
const EDIT = call("edit", { path: "main.txt", old_text: "wrong", new_text: "right" });
const SHELL_EDIT = call("bash", { command: "sed -i s/wrong/right/ main.txt" });
const TRIES = 5;

function fill(root: string, folder: string, count: number): void {
  for (let index = 0; index < count; index++) {
    const file = join(
      root,
      folder,
      `package${Math.floor(index / 1000)}/part${Math.floor(index / 20) % 50}/file${index}.txt`,
    );
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `line of file ${index}\n`.repeat(40));
  }
}

async function measure(
  { title, files, dependencies }: (typeof SIZES)["20k"],
  binary: string,
  runs: number,
): Promise<Cell[]> {
  using home = mkdtempDisposableSync(join(tmpdir(), "phi-bench-"));
  const [root, env] = [join(home.path, "project"), { PATH: "/usr/bin:/bin", HOME: home.path }];
  fill(root, "src", files * 0.9);
  fill(root, "test", files * 0.1);
  fill(root, "node_modules", dependencies);
  const sh = (script: string): Promise<unknown> => $`sh -ec ${script}`.cwd(root).env(env).quiet();
  await sh(`echo wrong > main.txt; echo node_modules > .gitignore; git init -q; git add -A
    git -c gc.auto=0 -c user.name=bench -c user.email=bench@localhost commit -qm start; git gc -q; sleep 1; git status; sync`);

  /** The model edits in the last of its tries, and does nothing in the others. */
  const job =
    (flags: string[], edit: typeof EDIT, tries: number = 1) =>
    async (): Promise<number> => {
      await using server = modelServer([...Array.from({ length: tries - 1 }, () => say("Done.")), edit, say("Done.")]);
      const argv = [binary, "run", "--json", ...FLAGS, "--patch", join(home.path, "out.patch"), ...flags, "go"];
      const ms = await time(() =>
        $`${argv}`
          .cwd(root)
          .env({ ...env, ...server.env() })
          .quiet(),
      );
      await sh("git checkout -q main.txt; touch -d yesterday main.txt; git status");
      return ms;
    };
  const contenders = [
    () => time(() => sh("git status")),
    job([], EDIT),
    job([], SHELL_EDIT),
    () => time(() => sh("git worktree add -q --detach ../copy; git worktree remove ../copy")),
    job(["--worktree"], EDIT),
    job(["--worktree"], SHELL_EDIT),
    job(["--worktree", "--tries", String(TRIES)], EDIT),
    job(["--worktree", "--tries", String(TRIES)], EDIT, TRIES),
  ];
  const figures = await medians(contenders, runs, (contender) => contender());
  const [
    status = NaN,
    inPlace = NaN,
    byShell = NaN,
    worktree = NaN,
    inCopy = NaN,
    copyByShell = NaN,
    first = NaN,
    last = NaN,
  ] = figures;
  return [
    title,
    status,
    inPlace,
    inPlace / status,
    byShell,
    worktree,
    inCopy,
    inCopy / worktree,
    copyByShell,
    (last - first) / (TRIES - 1),
  ];
}

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { sizes: text, runs: text, binary: { ...text, default: "dist/phi" } } });
const rows: Cell[][] = [];
for (const size of choose(SIZES, values.sizes)) {
  rows.push(await measure(size, resolve(values.binary), runsFrom(values.runs) ?? 5));
}
const inPlace = ["`git status`", "In place", "Ratio", "By shell"];
printTable(
  ["Checkout; times in ms", ...inPlace, "`git worktree`", "In a copy", "Ratio", "By shell", "A further try"],
  rows,
);
