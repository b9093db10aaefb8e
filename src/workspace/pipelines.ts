/** A command that ends by piping into a filter, as models do to keep output short. */
const FILTERED = /(?<![|\\])\|&?\s*(?:tail|head|tee|grep|cat|sort|uniq|wc|sed|awk|cut)\b[^\n;&]*(?<![\\|])$/;
const LAST_LINES = /(?<![|\\])\|\s*(tail(?: +(?:-n *|-)\d+)?)$/;
/** 141 is SIGPIPE, which only means that the filter had seen enough. */
const REPORT =
  'set -- "$?" "${PIPESTATUS[0]}"; case "$1 $2" in "0 0" | "0 141") ;; "0 "*) ' +
  'printf "\\n[Exit code %s before the pipe]\\n" "$2" ;; esac; exit "$1"';
const REPORTED = /\n?\n\[Exit code (\d+) before the pipe]\n$/;

/**
 * A bash command that does the same, but whose closing filter hides less. `npm test | tail` exits 0 whatever the tests
 * did, so their code is printed. And `tail` outlasts a timeout's SIGTERM, to print what it holds once its input ends.
 */
export function withOpenPipeline(command: string): string {
  const trimmed = command.trimEnd();
  if (!FILTERED.test(trimmed) || trimmed.includes("<<")) return command;
  return `${trimmed.replace(LAST_LINES, "| (trap '' TERM; exec $1)")}\n${REPORT}`;
}

/** Takes that report off the end of the output. */
export function codeBeforePipe(output: string): { output: string; exitCode?: number } {
  const match = REPORTED.exec(output);
  return match ? { output: output.slice(0, match.index), exitCode: Number(match[1]) } : { output };
}
