import type { Usage } from "./usage.ts";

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

const RETRYABLE = {
  auth: false,
  quota: false,
  overflow: false,
  invalid_request: false,
  tls: false,
  rate_limit: true,
  server: true,
  /** No connection could be made: refused, or an unknown host. */
  unreachable: true,
  network: true,
  broken_stream: true,
} as const;

export type ProviderErrorKind = keyof typeof RETRYABLE;

export interface ProviderErrorDetails extends ErrorOptions {
  status?: number;
  requestId?: string;
  retryAfterMs?: number;
  /** Overrides what the kind implies. */
  retryable?: boolean;
  /** What the failed attempt is known to have used, so that it still counts toward the bill. */
  usage?: Usage;
}

/** A failed model call, classified by the adapter. Later code reads these fields, never the message. */
export class ProviderError extends PhiError {
  override name = "ProviderError";
  override readonly kind: ProviderErrorKind;
  readonly status?: number;
  readonly requestId?: string;
  readonly retryAfterMs?: number;
  readonly retryable: boolean;
  readonly usage?: Usage;

  constructor(kind: ProviderErrorKind, message: string, details: ProviderErrorDetails = {}) {
    super(kind, message, { cause: details.cause });
    this.kind = kind;
    this.status = details.status;
    this.requestId = details.requestId;
    this.retryAfterMs = details.retryAfterMs;
    this.retryable = details.retryable ?? RETRYABLE[kind];
    this.usage = details.usage;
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
