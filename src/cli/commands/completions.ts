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

function shellCommand(shell: string, { script, example }: Shell): Command {
  return command({
    description: `Print the completion script for ${shell}`,
    example,
    async run({ cli }) {
      // eslint-disable-next-line import/no-cycle -- the script covers the tree that this command is part of
      const { ROOT } = await import("../root.ts");
      await cli.stdout.write(script(await outline(ROOT, "phi")));
    },
  });
}

export const completionsCommand = command({
  description: "Print a completion script for bash, zsh or fish",
  example: Object.values(SHELLS)
    .map(({ example }) => example)
    .join("\n"),
  subCommands: Object.fromEntries(
    Object.entries(SHELLS).map(([shell, entry]) => [shell, () => shellCommand(shell, entry)]),
  ),
});
