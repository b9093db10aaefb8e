import { isFor, parseRule, type Rule } from "./rule-syntax.ts";

/** What Claude Code, Gemini CLI, Cursor and Copilot call phi's tools, in lower case. */
const TOOL_NAMES: Record<string, string[]> = {
  bash: ["shell", "shelltool", "run_shell_command"],
  read: ["read_file", "readfile", "read_many_files"],
  write: ["write_file", "writefile", "writefiletool"],
  edit: ["multiedit", "replace", "edittool"],
  ls: ["glob", "list_directory"],
  grep: ["search_file_content", "grep_search"],
};

function phiName(tool: string): string {
  const [, server, name = "*"] = /^mcp__(.+?)(?:__(.+))?$/.exec(tool) ?? [];
  if (server) return `${server}__${name}`;
  return Object.keys(TOOL_NAMES).find((own) => TOOL_NAMES[own]?.includes(tool)) ?? tool;
}

/** `rm:*` is `rm *`, and so is a plain `rm` for the agents that do not call their shell `bash`. */
function commandPatterns({ tool }: Rule, pattern: string): string[] {
  if (pattern.endsWith(":*")) return [pattern, `${pattern.slice(0, -2)} *`];
  return tool === "bash" ? [pattern] : [pattern, `${pattern} *`];
}

/** Other agents read a path as `.gitignore` does: `/a` is in the project, `//a` absolute, and `a` at any depth. */
function deniedPaths(pattern: string): string[] {
  if (/^\/[^/]/.test(pattern)) return [pattern, `.${pattern}`];
  return /^[^/~$][^/]*\/?$/.test(pattern) && !/^\.\.?\/?$/.test(pattern) ? [`**/${pattern}`] : [pattern];
}

/**
 * A rule as it is written, and what it means if it is written for another agent. Where that is in doubt, a deny rule takes
 * every meaning and an allow rule the narrowest.
 */
export function readingsOf(text: string, effect: "allow" | "deny"): Rule[] {
  const rule = parseRule(text);
  const { argument } = rule;
  const tool = phiName(rule.tool);
  const isCapitalized = /^\s*[A-Z]/.test(text);
  const readings = (names: string[], patterns: (string | undefined)[]): Rule[] => [
    rule,
    ...names.flatMap((name) => patterns.map((pattern) => ({ text, tool: name, argument: pattern }))),
  ];
  if (tool.includes("__")) return readings([tool], [argument]);
  if (argument === undefined) {
    // An extension may well have a tool named `shell`.
    if (effect === "allow" && !isCapitalized) return [rule];
    return readings(rule.tool === "edit" && isCapitalized ? ["edit", "write"] : [tool], [undefined]);
  }
  if (tool === "bash") return readings([tool], commandPatterns(rule, argument));
  const paths = effect === "deny" && (isCapitalized || tool !== rule.tool) ? deniedPaths(argument) : [argument];
  if (["write", "edit", "notebookedit"].includes(tool)) return readings(["write"], paths);
  const reads = tool === "read" || (effect === "deny" && (tool === "ls" || tool === "grep"));
  return readings([reads ? "read" : tool], reads ? paths : [argument]);
}

/** Whether one of these allow rules lets a file tool write. */
export function allowsFileWrites(rules: readonly string[]): boolean {
  return rules.flatMap((text) => readingsOf(text, "allow")).some((rule) => isFor(rule, "write") || isFor(rule, "edit"));
}
