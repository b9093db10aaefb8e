export const DEFAULT_TIMEOUT_MS = 30_000;

export function isRemote(location: string): boolean {
  return /^https?:\/\//i.test(location);
}

export type OpenApiAuth =
  | { type: "bearer"; token: string }
  | { type: "basic"; username: string; password: string }
  | { type: "apiKey"; header: string; value: string }
  | { type: "apiKey"; query: string; value: string };

/** An operation is kept if it matches any entry. */
export interface OpenApiFilter {
  /** Operation ids or tool names. */
  operations?: readonly string[];
  tags?: readonly string[];
  pathPrefixes?: readonly string[];
}

export interface OpenApiOptions {
  /** A path, an HTTP URL, or the spec itself. JSON or YAML. */
  spec: string | { text: string };
  /** Replaces the spec's servers. */
  baseUrl?: string;
  /** Like `headers`, it goes only to `baseUrl`'s origin or, without one, to that of the spec's URL. */
  auth?: OpenApiAuth;
  headers?: Readonly<Record<string, string>>;
  filter?: OpenApiFilter;
  /** Tools are then named `<namePrefix>__<operation>`. */
  namePrefix?: string;
  /** Folders and origins that a `$ref` may lead to, besides the spec's own. */
  allowRefs?: readonly string[];
  /** For each download and each call; 30 seconds by default. */
  timeoutMs?: number;
  /** By default, what fits in a tool result. */
  maxResponseBytes?: number;
  /** Where digested specs are kept; `PHI_HOME/cache/openapi` by default. */
  cacheDir?: string | false;
  /** Stops a download. */
  signal?: AbortSignal;
  /** Told of each operation that is left out for a flaw. */
  onSkip?: (message: string) => void;
}
