export const IS_COMPILED: boolean = import.meta.path.startsWith("/$bunfs/");

/**
 * The argv that runs a module's exported `main(args)` in a new process. The binary has a hidden command for each such
 * module; elsewhere Bun runs `sourceFile`, with the working directory's `.env` and `bunfig.toml` left unread.
 */
export function selfCommand(command: `__${string}`, sourceFile: string): string[] {
  // The file at the binary's path may have been replaced since, even by a sandboxed command.
  if (IS_COMPILED) return [process.platform === "linux" ? "/proc/self/exe" : process.execPath, command];
  const script = `await (await import(${JSON.stringify(sourceFile)})).main(process.argv.slice(2))`;
  return [
    process.execPath,
    "--no-env-file",
    "--config=/dev/null",
    "--tsconfig-override=/dev/null",
    "--eval",
    script,
    command,
  ];
}
