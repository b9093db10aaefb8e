import { basename } from "node:path";
import { type Command, forEachChild, parse, type Redirect, type SyntaxNode, type Word } from "unbash";

const MAX_COMMAND_LENGTH = 128 * 1024;
/** A longer word is text, and the system would refuse it as a name. */
const MAX_NAME_LENGTH = 255;
const MAX_SCRIPT_DEPTH = 8;
/** How far into a wrapper's arguments the wrapped command is looked for. */
const MAX_WRAPPER_WORDS = 16;

/** Syntax whose only effect is to run the commands in it. The rest can set variables or evaluate text. */
const PLAIN_SYNTAX = new Set<SyntaxNode["type"]>([
  ...(["Script", "Statement", "CompoundList", "Pipeline", "AndOr", "Negation", "Time", "Command"] as const),
  ...(["Subshell", "BraceGroup", "If", "Elif", "While", "Redirected", "Assignment"] as const),
  ...(["Redirect", "FileDescriptor", "HereString", "HereDoc", "HereDocDelimiter", "HereDocBody"] as const),
  ...(["Word", "Literal", "Glob", "SingleQuoted", "DoubleQuoted", "AnsiCQuoted", "BraceExpansion"] as const),
  ...(["SimpleExpansion", "ParameterExpansion", "CommandExpansion", "ProcessSubstitution"] as const),
]);
const WRAPPERS =
  /^(?:env|sudo|doas|command|builtin|exec|nohup|nice|setsid|stdbuf|time|timeout|xargs|find|watch|busybox)$/;
/** Programs that open the files named by their arguments. */
const READERS =
  /^(?:cat|tac|nl|head|tail|less|more|bat|[ef]?grep|rg|sed|g?awk|cut|sort|uniq|diff|jq|yq|base64|xxd|od|hexdump|strings|cp|source|\.)$/;
const WRITERS = /^(?:tee|rm|mv|touch|truncate|shred)$/;
const SHELLS = /^(?:ba|da|z|k|a)?sh$/;

export interface ShellScript {
  /** Each simple command as written, with its variable assignments: what an allow rule must match. */
  commands: string[];
  /** Each command that may run, unquoted and unwrapped: what a deny rule is tried on. */
  readings: string[];
  /** The same in order and word by word, with each program's name alone. */
  programs: string[][];
  /** The files that redirections open. */
  files: { kind: "read" | "write"; path: string }[];
  /** The files that well-known programs seem to open: what a deny rule for paths is tried on besides. */
  operands: ShellScript["files"];
  /** False if the script may do more than the above shows. */
  understood: boolean;
}

function isFixed(node: SyntaxNode): boolean {
  if (node.type === "Word" || node.type === "DoubleQuoted") return node.parts?.every(isFixed) ?? true;
  return node.type === "Literal" || node.type === "SingleQuoted" || node.type === "AnsiCQuoted";
}

function isPlain(node: SyntaxNode): boolean {
  if (node.type === "Script") return !node.errors?.length;
  if (node.type === "ParameterExpansion") return !node.operation && !node.index && !node.prefix;
  if (node.type === "Assignment") return !node.index;
  return PLAIN_SYNTAX.has(node.type);
}

function addRedirect(script: ShellScript, { operator, target }: Redirect): void {
  const path = target?.value ?? "";
  if (operator.endsWith("&") && /^(?:\d+-?|-)$/.test(path)) return;
  if (/^\/dev\/(?:null|stdout|stderr)$/.test(path)) return;
  if (!target || !isFixed(target) || /^(?:~|\/dev\/)/.test(path)) script.understood = false;
  else script.files.push({ kind: operator === "<" ? "read" : "write", path });
}

function addOperands({ operands }: ShellScript, program: string, args: readonly string[]): void {
  const paths = args.filter((word) => !word.startsWith("-") && word.length <= MAX_NAME_LENGTH);
  // The first is a pattern or a script, unless an option gives that.
  if (/grep$|^(?:rg|sed|g?awk|jq|yq)$/.test(program) && !args.some((word) => /^-[ef]./.test(word))) paths.shift();
  const inPlace = program === "sed" && args.some((word) => /^-[a-z]*i|^--in-place/.test(word));
  const written = WRITERS.test(program) || inPlace ? paths : program === "cp" ? paths.splice(-1) : [];
  for (const path of READERS.test(program) ? paths : []) operands.push({ kind: "read", path });
  for (const path of written) operands.push({ kind: "write", path });
}

function addCommand(script: ShellScript, { prefix, name, args }: Command, depth: number): void {
  const words = [...(name ? [name] : []), ...args];
  const shown = (word: Word): string => (isFixed(word) && !/\s|^$/.test(word.value) ? word.value : word.text);
  const assignments = prefix.flatMap((item) => (item.type === "Assignment" ? [item.text] : []));
  const written = [...assignments, ...words.map((word) => (word.type === "Word" ? shown(word) : word.text))].join(" ");
  script.commands.push(written);
  script.readings.push(written);

  const values = words.map((word) => (word.type === "Word" ? word.value : word.text));
  const starts = WRAPPERS.test(basename(values[0] ?? "")) ? Math.min(values.length, MAX_WRAPPER_WORDS) : 1;
  for (let start = 0; start < starts; start++) {
    const [path = "", ...rest] = values.slice(start);
    const program = basename(path);
    script.readings.push([program, ...rest].join(" "));
    script.programs.push([program, ...rest]);
    addOperands(script, program, rest);
    const flag = SHELLS.test(program) ? rest.findIndex((word) => /^-[a-z]*c[a-z]*$/.test(word)) : -1;
    const inner = program === "eval" ? rest.join(" ") : flag >= 0 ? rest[flag + 1] : undefined;
    if (inner === undefined) continue;
    if (depth < MAX_SCRIPT_DEPTH) {
      const { readings, programs, files, operands } = readScript(inner, depth + 1);
      for (const each of programs) script.programs.push(each);
      for (const reading of readings) script.readings.push(reading);
      for (const file of [...files, ...operands]) script.operands.push(file);
    }
    break;
  }
}

/** Takes a shell command apart, substitutions and redirections included. */
export function readScript(source: string, depth: number = 0): ShellScript {
  const script: ShellScript = {
    commands: [],
    readings: [source.trim()],
    programs: [],
    files: [],
    operands: [],
    understood: true,
  };
  if (source.length > MAX_COMMAND_LENGTH) return { ...script, understood: false };
  const visit = (node: SyntaxNode): void => {
    if (!isPlain(node)) script.understood = false;
    if (node.type === "Command") addCommand(script, node, depth);
    if (node.type === "Redirect") addRedirect(script, node);
    forEachChild(node, visit);
  };
  visit(parse(source));
  // After a change of folder, a relative path is no longer the file that it seems to be.
  const movesAway = script.readings.some((command) => /^(?:cd|pushd|popd)(?: |$)/.test(command));
  if (movesAway && script.files.some(({ path }) => !path.startsWith("/"))) script.understood = false;
  return script;
}
