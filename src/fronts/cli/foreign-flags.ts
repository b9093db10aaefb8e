/** Flags of `claude -p` and `codex exec`, and what to do in their place. docs/switching.md lists the same. */
const EQUIVALENTS: Record<string, string> = {
  "-p --print": 'use phi run "PROMPT"',
  "--output-format": "use --json for events, or --result FILE for the result alone",
  "--include-partial-messages --verbose": "--json prints every event",
  "-o --output-last-message": "the answer alone goes to stdout, so redirect that",
  "--json-schema --output-schema": "use --schema FILE",
  "--allowedTools --allowed-tools": "use --allow RULE, as in --allow 'bash(git log *)'",
  "--disallowedTools --disallowed-tools": "use --deny RULE",
  "-s --sandbox --permission-mode": "use --mode read-only, workspace or full",
  "--full-auto -a --ask-for-approval": "a run never asks, and may edit the workspace by default",
  "--dangerously-skip-permissions --dangerously-bypass-approvals-and-sandbox --yolo": "use --mode full",
  "--max-budget-usd": "use --max-cost USD",
  "--effort": "use --thinking LEVEL",
  "--fallback-model": "use --fallback BACKEND/ID",
  "--oss --local-provider": "use --model ollama/NAME",
  "--system-prompt --system-prompt-file": "use --system TEXT",
  "--append-system-prompt --append-system-prompt-file": "use --append-system TEXT",
  "-r --resume --session-id": "use --session ID",
  "--last": "use --continue",
  "--fork-session": "use --fork",
  "--no-session-persistence --ephemeral": "use --no-session",
  "--mcp-config": "use --mcp FILE",
  "--settings --profile": "use --config FILE",
  "--bare": "use --isolated",
  "--cd": "use --cwd DIR",
  "-i --image": "use --file PATH",
  "--skip-git-repo-check": "no git repository is needed",
};

export function equivalentOf(flag: string): string | undefined {
  return Object.entries(EQUIVALENTS).find(([flags]) => flags.split(" ").includes(flag))?.[1];
}
