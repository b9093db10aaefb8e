/** An expected failure. Its message is one line that says what to do next, and it is shown with no stack trace. */
export class PhiError extends Error {
  override name = "PhiError";
  readonly kind: string;

  constructor(kind: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

/** Bad flags, config or input files: exit 2 on the command line. */
export class UsageError extends PhiError {
  override name = "UsageError";

  constructor(message: string, options?: ErrorOptions) {
    super("usage", message, options);
  }
}

/** An error as it appears in events and results. */
export interface ErrorInfo {
  kind: string;
  message: string;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function errorInfo(error: unknown): ErrorInfo {
  return { kind: error instanceof PhiError ? error.kind : "internal", message: messageOf(error) };
}

/** The system's name for a failure, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "a part of the path is not a folder",
  EISDIR: "it is a folder",
  EACCES: "permission denied",
  EPERM: "permission denied",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
  ELOOP: "its symlinks form a loop",
};

/** A file system error in plain words. */
export function fileProblem(error: unknown): string {
  return FILE_PROBLEMS[errorCode(error) ?? ""] ?? messageOf(error);
}

/** For work whose failure needs no explaining, as when a file is missing or a text is not JSON. */
export function orUndefined<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** Runs file operations on a path that the user gave. A failure is a `UsageError` that starts with `action`. */
export function onUserPath<T>(action: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new UsageError(`Cannot ${action}: ${fileProblem(error)}.`, { cause: error });
  }
}
