// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- a wildcard module cannot be imported
/// <reference path="./ripgrep-binary.d.ts" />
import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { PhiError } from "../core/errors.ts";
import { fileProblem } from "../core/files.ts";
import type { SearchRequest, SearchResult, Workspace } from "../core/workspace.ts";

const MAX_STDERR_LENGTH = 4096;

/** A build folds these conditions to constants, so that it embeds its own target's ripgrep alone. */
function importRipgrep(): Promise<{ default: string }> {
  if (process.platform === "darwin") {
    return process.arch === "arm64"
      ? import("@vscode/ripgrep-darwin-arm64/bin/rg", { with: { type: "file" } })
      : import("@vscode/ripgrep-darwin-x64/bin/rg", { with: { type: "file" } });
  } else {
    return process.arch === "arm64"
      ? import("@vscode/ripgrep-linux-arm64/bin/rg", { with: { type: "file" } })
      : import("@vscode/ripgrep-linux-x64/bin/rg", { with: { type: "file" } });
  }
}

/** Runs ripgrep in `cwd`. It prints paths below `cwd` as `./relative` and others in full. */
export async function ripgrep(
  request: SearchRequest,
  { cwd, env }: Pick<Workspace, "cwd" | "env">,
): Promise<SearchResult> {
  const { path, args, signal } = request;
  const target = resolve(cwd, path);
  try {
    const stats = await stat(target);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is not a regular file or a folder");
  } catch (error) {
    throw new PhiError("file", `Cannot search ${path}: ${fileProblem(error)}.`, { cause: error });
  }
  const inside = relative(cwd, target);
  const operand = inside.split("/", 1)[0] === ".." ? target : `./${inside}`;
  // Inside a repository, this flag would also apply the .gitignore files above its root.
  const gitFlags = inRepository(target) ? [] : ["--no-require-git"];
  const { default: program } = await importRipgrep();
  signal?.throwIfAborted();

  await using child = Bun.spawn([program, "--no-config", ...gitFlags, ...args, "--no-follow", "--", operand], {
    cwd,
    env,
    signal,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const stderr = startOf(child.stderr);
  for await (const chunk of child.stdout) {
    if (request.onOutput(chunk) === false) return { exitCode: 0, stderr: "" };
  }
  const exitCode = await child.exited;
  signal?.throwIfAborted();
  return { exitCode, stderr: await stderr };
}

function inRepository(path: string): boolean {
  return existsSync(join(path, ".git")) || (path !== dirname(path) && inRepository(dirname(path)));
}

async function startOf(stream: ReadableStream<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of stream) {
    if (text.length < MAX_STDERR_LENGTH) text += decoder.decode(chunk.subarray(0, MAX_STDERR_LENGTH), { stream: true });
  }
  return text;
}
