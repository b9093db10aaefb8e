export interface ShellTool {
  name: string;
  /** Text of the request by which it is told from another tool of that name. */
  mark?: string;
  args(command: string): object;
}

const SHELL_TOOLS: ShellTool[] = [
  { name: "bash", mark: '"required":["description","command"]', args: (command) => ({ description: "Step", command }) },
  { name: "bash", args: (command) => ({ command }) },
  { name: "Bash", args: (command) => ({ command }) },
  { name: "exec_command", args: (cmd) => ({ cmd }) },
  { name: "run_shell_command", args: (command) => ({ command }) },
];

/** The tool with which the agent that sent this request runs a command. */
export function shellToolIn(body: Buffer | string): ShellTool | undefined {
  return SHELL_TOOLS.find(({ name, mark = "" }) => body.includes(`"name":"${name}"`) && body.includes(mark));
}
