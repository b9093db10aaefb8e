// eslint-disable-next-line @typescript-eslint/triple-slash-reference -- a wildcard module cannot be imported
/// <reference path="./ripgrep-binary.d.ts" />
import { readFileSync, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { relative, resolve } from "node:path";
import type { SearchRequest, SearchResult } from "../core/workspace.ts";
import { once } from "../util/async.ts";
import { fileProblem, PhiError } from "../util/errors.ts";
import { inRepository } from "../util/folders.ts";
import { realPath } from "../util/paths.ts";
import { IS_COMPILED } from "../util/self.ts";
import { requireCall, systemCall } from "./kernel.ts";
import type { LocalWorkspaceOptions } from "./local.ts";
import { OutputPipe } from "./pipe.ts";

const MAX_STDERR_LENGTH = 4096;
const [MFD_CLOEXEC, MFD_ALLOW_SEALING, MFD_EXEC] = [1, 2, 0x10];
const [F_ADD_SEALS, ALL_SEALS] = [1033, 0xf];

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

/**
 * Left to itself, Bun unpacks an embedded program into TMPDIR and later runs whatever of that size it finds there. A
 * command could swap that file, so on Linux the program runs from sealed memory.
 */
const ripgrepProgram = once(async (): Promise<string> => {
  const { default: file } = await importRipgrep();
  if (!IS_COMPILED || process.platform !== "linux") return file;
  const [name, flags] = [Buffer.from("rg\0"), MFD_CLOEXEC | MFD_ALLOW_SEALING];
  // Hardened kernels need the last flag, and those before 6.3 refuse it.
  let fd = systemCall("memfd_create", name, flags | MFD_EXEC);
  if (fd < 0) fd = requireCall("memfd_create", name, flags);
  writeFileSync(fd, readFileSync(file));
  requireCall("fcntl", fd, F_ADD_SEALS, ALL_SEALS);
  return `/proc/self/fd/${fd}`;
});

/** Runs ripgrep in `cwd`. It prints paths below `cwd` as `./relative` and others in full. */
export async function ripgrep(
  request: SearchRequest,
  { cwd, env, namespace }: Pick<LocalWorkspaceOptions, "cwd" | "env" | "namespace">,
): Promise<SearchResult> {
  const { path, args, signal } = request;
  const target = resolve(cwd, path);
  try {
    const stats = await stat(namespace ? namespace.root + realPath(target, namespace.root) : target);
    if (!stats.isFile() && !stats.isDirectory()) throw new Error("it is not a regular file or a folder");
  } catch (error) {
    throw new PhiError("file", `Cannot search ${path}: ${fileProblem(error)}.`, { cause: error });
  }
  const inside = relative(cwd, target);
  const operand = inside.split("/", 1)[0] === ".." ? target : `./${inside}`;
  // Inside a repository, this flag would also apply the .gitignore files above its root.
  const gitFlags = inRepository(target) ? [] : ["--no-require-git"];
  const program = await ripgrepProgram();
  signal?.throwIfAborted();

  // The descriptor is closed as the launcher starts, so the program is handed on under another.
  const [descriptor] = (namespace && /(?<=^\/proc\/self\/fd\/)\d+$/.exec(program)) || [];
  const start = [...(namespace?.launcher(cwd) ?? []), descriptor ? "/proc/self/fd/3" : program];
  const handedOn = descriptor ? [Number(descriptor)] : [];
  const argv = [...start, "--no-config", ...gitFlags, ...args, "--no-follow", "--", operand];
  // Ripgrep writes once for each file, and waking up as often would double the time.
  const pipe = new OutputPipe();
  pipe.start();
  await using child = pipe.connect((fd) =>
    Bun.spawn(argv, {
      cwd: namespace ? "/" : cwd,
      env,
      signal,
      detached: true,
      stdio: ["ignore", fd, "pipe", ...handedOn],
    }),
  );
  const { promise: endedEarly, resolve: endEarly, reject: fail } = Promise.withResolvers<SearchResult>();
  pipe.onData = (chunk) => {
    try {
      // The pipe reuses its buffer, and the caller may keep what it gets.
      if (request.onOutput(new Uint8Array(chunk)) !== false) return;
      endEarly({ exitCode: 0, stderr: "" });
    } catch (error) {
      fail(error);
    }
    pipe.onData = undefined;
  };
  const finish = async (): Promise<SearchResult> => {
    const [exitCode, stderr] = await Promise.all([child.exited, startOf(child.stderr)]);
    await pipe.drain(0);
    signal?.throwIfAborted();
    return { exitCode, stderr };
  };
  return await Promise.race([endedEarly, finish()]);
}

async function startOf(stream: ReadableStream<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of stream) {
    if (text.length < MAX_STDERR_LENGTH) text += decoder.decode(chunk.subarray(0, MAX_STDERR_LENGTH), { stream: true });
  }
  return text;
}
