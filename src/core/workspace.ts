import type { Awaitable, Env } from "../util/types.ts";

export interface ExecRequest {
  /** Run by `bash -c`, else `sh -c`, in the workspace's directory, with stdin closed and no terminal. */
  command: string;
  timeoutMs?: number;
  /** Further variables for this command. */
  env?: Env;
  /** Aborting ends the command's process group; the call still resolves, with the output so far. */
  signal?: AbortSignal;
  /** Gets new output a few times a second while a slow command runs. A flood is thinned out. */
  onOutput?: (text: string) => void;
}

export interface ExecResult {
  /** 128 + n if signal n ended the command. */
  exitCode: number;
  /** Stdout and stderr in the order written, as well-formed text that fits in a tool result. */
  output: string;
  /** Present if phi ended the command. */
  interrupted?: "timeout" | "abort";
  /** For model and user alike, such as which flag would permit what the sandbox stopped. */
  notes?: string[];
}

export interface SearchRequest {
  /** The file or folder to search. */
  path: string;
  /** Ripgrep's arguments, without the path. */
  args: readonly string[];
  signal?: AbortSignal;
  /** Gets ripgrep's stdout as it comes. Returning false ends the search. */
  onOutput(chunk: Uint8Array): boolean | void;
}

export interface SearchResult {
  /** Ripgrep's: 0 for matches (or an early end), 1 for none, 2 for an error. */
  exitCode: number;
  stderr: string;
}

/** All that tools can touch. Relative paths resolve against `cwd`. */
export interface Workspace {
  /** Absolute. */
  readonly cwd: string;
  /** What commands get as their environment. */
  readonly env: Env;
  /** A private folder, made on first use and removed by `dispose`. */
  tempDir(): string;
  /** Opens a regular file. Nothing is read until the blob is, so it may have any size. */
  read(path: string): Promise<Blob>;
  /** Writes all or nothing. It makes parent folders, follows symlinks and keeps the file's mode. */
  write(path: string, content: string | Uint8Array): Promise<void>;
  exec(request: ExecRequest): Promise<ExecResult>;
  search(request: SearchRequest): Promise<SearchResult>;
  /** Ends the processes that commands left running. The workspace stays usable. */
  endProcesses(): Awaitable<void>;
  dispose(): Awaitable<void>;
}
