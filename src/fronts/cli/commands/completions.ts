import { type Command, command } from "../../../command/command.ts";
import { bashCompletions } from "../completions/bash.ts";
import { fishCompletions } from "../completions/fish.ts";
import { zshCompletions } from "../completions/zsh.ts";
import { type Outline, outline } from "../outline.ts";

function shellCommand(root: Command, shell: string, script: (tree: Outline) => string, file: string): Command {
  return command({
    meta: { description: `Print the completion script for ${shell}` },
    example: `phi completions ${shell} > ${file}`,
    run: async ({ data: { cli } }) => cli.stdout.write(script(await outline(root, "phi"))),
  });
}

/** `root` is the tree to complete, of which this command is a part. */
export function completionsCommand(root: Command): Command {
  const bash = shellCommand(root, "bash", bashCompletions, "~/.local/share/bash-completion/completions/phi");
  const zsh = shellCommand(root, "zsh", zshCompletions, '"${fpath[1]}/_phi"');
  const fish = shellCommand(root, "fish", fishCompletions, "~/.config/fish/completions/phi.fish");
  return command({
    meta: { description: "Print a completion script for bash, zsh or fish" },
    example: [bash, zsh, fish].map(({ example }) => example).join("\n"),
    subCommands: { bash, zsh, fish },
  });
}
