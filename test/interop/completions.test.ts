import { describe, expect, test } from "bun:test";
import { PHI, project } from "../support/phi.ts";
import { until } from "../support/wait.ts";

const SHELLS = [
  ["bash", "bash --norc -i", "source <(phi completions bash)"],
  ["zsh", "zsh -f", "autoload compinit; compinit -u; source <(phi completions zsh)"],
  ["zsh, from fpath", "zsh -f", "phi completions zsh > ~/_phi; fpath=(~ $fpath); autoload compinit; compinit -u"],
  ["fish", "fish --no-config -i", "phi completions fish | source"],
];

/** What is typed, and what it becomes. */
const LINES = [
  ["phi sess\t", "phi sessions"],
  ["phi sessions sh\t", "phi sessions show"],
  ["phi mcp add --req\t", "phi mcp add --required"],
  ["phi run fix --verify-a\t", "phi run fix --verify-attempts"],
  ["phi run --mode re\t", "phi run --mode read-only"],
  ["phi run --thinking=mi\t", "phi run --thinking=minimal"],
  ["phi run -f no\t", "phi run -f notes for you.md"],
  ["phi run --cwd pa\t", "phi run --cwd packages"],
  ["phi run --max-turns no\t", "phi run --max-turns no"],
  ["phi run sess\t", "phi run sess"],
  ["phi completions f\t", "phi completions fish"],
];

describe.each(SHELLS)("in %s", (_name, program, load) => {
  test("Tab completes commands, flags, choices and paths", async () => {
    using box = project({ "notes for you.md": "", "packages/a": "", "patch.diff": "" });
    const recorder = `#!/bin/sh\n[ -e ~/loaded ] && echo "phi $*" >> ~/lines || exec ${PHI} "$@"\n`;
    box.home.write("bin/phi", recorder, { mode: 0o755 });
    box.home.write("lines", "");
    const env = { ...box.env, TERM: "xterm", PATH: `${box.home.path("bin")}:${box.env.PATH}` };
    const shell = Bun.spawn(program.split(" "), { cwd: box.dir, env, terminal: { cols: 200, data() {} } });
    try {
      const recorded = () => box.home.read("lines").split("\n").slice(0, -1);
      for (const [index, typed] of [`${load}; touch ~/loaded; phi ready`, ...LINES.map(([keys]) => keys)].entries()) {
        shell.terminal.write(`${typed}\n`);
        await until(() => recorded().length > index);
      }
      // Shells differ in whether they keep what follows a folder or a flag.
      const completed = recorded().map((line) => line.replace(/[/=]$/, ""));
      expect(completed.slice(1)).toEqual(LINES.map(([, line]) => line));
    } finally {
      shell.kill("SIGKILL");
      shell.terminal.close();
    }
  });
});
