import { PhiError } from "../util/errors.ts";
import type { Usage } from "./usage.ts";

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
  /** What the failed attempt used, so that it still counts toward the bill. */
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
  /** The loop puts its estimate here for a reply that was dropped. */
  usage?: Usage;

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
