import { type Command, command } from "../command.ts";
import { bashCompletions } from "../completions/bash.ts";
import { fishCompletions } from "../completions/fish.ts";
import { zshCompletions } from "../completions/zsh.ts";
import { type Outline, outline } from "../outline.ts";

interface Shell {
  script: (tree: Outline) => string;
  example: string;
}

const SHELLS: Record<string, Shell> = {
  bash: { script: bashCompletions, example: "phi completions bash > ~/.local/share/bash-completion/completions/phi" },
  zsh: { script: zshCompletions, example: 'phi completions zsh > "${fpath[1]}/_phi"' },
  fish: { script: fishCompletions, example: "phi completions fish > ~/.config/fish/completions/phi.fish" },
};

function shellCommand(root: Command, shell: string, { script, example }: Shell): Command {
  return command({
    description: `Print the completion script for ${shell}`,
    example,
    async run({ cli }) {
      await cli.stdout.write(script(await outline(root, "phi")));
    },
  });
}

/** `root` is the tree to complete, of which this command is a part. */
export function completionsCommand(root: Command): Command {
  const shells = Object.entries(SHELLS);
  return command({
    description: "Print a completion script for bash, zsh or fish",
    example: shells.map(([, { example }]) => example).join("\n"),
    subCommands: Object.fromEntries(shells.map(([name, shell]) => [name, () => shellCommand(root, name, shell)])),
  });
}
