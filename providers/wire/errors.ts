import { ProviderError, type ProviderErrorKind } from "../../src/core/errors.ts";
import type { Usage } from "../../src/core/usage.ts";
import { errorCode, messageOf, orUndefined } from "../../src/util/errors.ts";
import { oneLine, printable } from "../../src/util/text.ts";
import { isObject, type JsonObject } from "../../src/util/types.ts";

const MAX_MESSAGE_LENGTH = 1000;
const REQUEST_ID_HEADERS = ["request-id", "x-request-id", "x-amzn-requestid", "apim-request-id"];

const OVERFLOW_PHRASES = [
  "prompt (is )?too long",
  "prompt exceeds max length",
  "request_too_large",
  "exceeds the (context window|available context size)",
  "context_length_exceeded",
  "context window exceed",
  "maximum (context|allowed input|prompt) length",
  "input token count.{0,40}exceeds the maximum",
  "input is too long",
  "exceed context limit",
  "reduce the length of the messages",
  "(longer than the model's|greater than the) context length",
  "range of input length should be",
  "exceeded model token limit",
];

/** The status that an error inside a stream would have had, by its type or code. Any other counts as a 500. */
const STATUS_OF_TYPE: readonly [RegExp, number][] = [
  // The model wrote a bad call, and may well not do so again.
  [/tool_use_failed/, 500],
  [/rate.?limit|throttl|RESOURCE_EXHAUSTED|too_many_requests/i, 429],
  [/authentication|permission|accessDenied/i, 401],
  [/invalid|validation|not_found|content_filter|policy/i, 400],
];

/** Limits that no wait lifts: an empty balance, a spent plan or day, or a request larger than a minute's allowance. */
const QUOTA_PHRASES = [
  "insufficient_quota|billing_error|spend_limit|exceeded_current_quota",
  "credit balance is too low|insufficient (account )?balance|credits are depleted",
  "reached your specified (workspace )?API usage limits|monthly spending (cap|limit)|budget has been exceeded",
  '"quotaId":"[^"]*PerDay',
  "Request too large.*Limit \\d+, Requested",
  // Z.ai's codes.
  "^(1113|1308|1309|1310) ",
];

const ZAI_PLAN_ADVICE = " The key of a Coding Plan needs the backend zai-coding.";
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export interface Failure {
  provider: string;
  /** Parsed if it was JSON. */
  body: unknown;
  headers: Headers;
  /** Absent for an error inside a stream. */
  status?: number;
  usage?: Usage;
}

export function parseOrKeep(text: string): unknown {
  return orUndefined((): unknown => JSON.parse(text)) ?? text;
}

export function requestIdOf(headers: Headers): string | undefined {
  return REQUEST_ID_HEADERS.map((name) => headers.get(name)).find(Boolean) ?? undefined;
}

function errorIn(body: unknown): JsonObject {
  const [outer] = [body].flat();
  if (!isObject(outer)) return { message: outer };
  return isObject(outer.error) ? outer.error : { message: outer.error, ...outer };
}

function wordsOf(error: JsonObject): string {
  const said = error.message ?? error.Message ?? error.detail ?? error;
  // OpenRouter's own message says only that the vendor behind it failed.
  const upstream = isObject(error.metadata) ? error.metadata.raw : undefined;
  const parts = [said, upstream]
    .filter(Boolean)
    .map((part) => (typeof part === "string" ? part : JSON.stringify(part)));
  return printable(oneLine(parts.join(": "), MAX_MESSAGE_LENGTH));
}

/** Reads "try again in 1m3.5s" or "retry after 20 seconds". NaN if there is no such phrase. */
function waitInWords(text: string): number {
  const [, span] = /(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:ms|[smh]))+)/i.exec(text) ?? [];
  const parts = [...(span?.toLowerCase().matchAll(/([\d.]+) ?(ms|[smh])/g) ?? [])];
  return span ? parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? NaN), 0) : NaN;
}

function retryAfterMs(headers: Headers, details: string): number | undefined {
  const after = headers.get("retry-after") ?? /"retryDelay":"([\d.]+)s"/.exec(details)?.[1] ?? "";
  const waits = [
    Number.parseFloat(headers.get("retry-after-ms") ?? ""),
    after ? Number(after) * 1000 : NaN,
    Date.parse(after) - Date.now(),
    waitInWords(details),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

function kindOf(status: number, text: string): ProviderErrorKind {
  if (status === 402 || new RegExp(QUOTA_PHRASES.join("|"), "i").test(text)) return "quota";
  // Before overflow: Bedrock throttles with "Too many tokens".
  if (status === 429) return "rate_limit";
  if (status === 413 || new RegExp(OVERFLOW_PHRASES.join("|"), "i").test(text)) return "overflow";
  if (status === 401 || status === 403 || /API_KEY_INVALID|Incorrect API key/.test(text)) return "auth";
  return status >= 500 || status === 408 || status === 409 ? "server" : "invalid_request";
}

/** Classifies what a vendor answered, keeping its words and request id. */
export function vendorError({ provider, body, headers, status, usage }: Failure): ProviderError {
  const error = errorIn(body);
  const words = wordsOf(error);
  const labels = [error.code, error.type, error.status].filter(
    (label) => typeof label === "string" || typeof label === "number",
  );
  const type = labels.join(" ");
  const text = `${type} ${words} ${JSON.stringify(error.details ?? "")}`;
  const implied =
    status ??
    labels.map(Number).find((code) => code >= 400 && code < 600) ??
    STATUS_OF_TYPE.find(([pattern]) => pattern.test(type))?.[1] ??
    500;
  const kind = provider === "cerebras" && status === 400 && !body ? "overflow" : kindOf(implied, text);
  const idInBody = isObject(body) && typeof body.request_id === "string" ? body.request_id : undefined;
  const requestId = requestIdOf(headers) ?? idInBody;
  const what = status ? `answered ${status}` : `failed in mid-reply${labels.length > 0 ? ` with ${labels[0]}` : ""}`;
  const message = `${provider} ${what}${words && `: ${words}`}${requestId ? ` (request ${requestId})` : ""}`;
  const advice = headers.get("x-should-retry");
  return new ProviderError(kind, message + (provider === "zai" && labels.includes("1113") ? ZAI_PLAN_ADVICE : ""), {
    status,
    requestId,
    usage,
    retryAfterMs: retryAfterMs(headers, text),
    retryable: status && advice && kind !== "quota" ? advice === "true" : undefined,
  });
}

/** Classifies a request that got no answer. */
export function connectionError(url: string, cause: unknown): ProviderError {
  const { origin } = new URL(url);
  const code = errorCode(cause) ?? "";
  if (/CERT|SELF_SIGNED|UNABLE_TO_(GET|VERIFY)|TLS|SSL/.test(code)) {
    const advice = "If it uses a private authority, set NODE_EXTRA_CA_CERTS to that authority's certificate file.";
    return new ProviderError("tls", `No secure connection to ${origin} (${code}). ${advice}`, { cause });
  }
  if (/Refused|FailedToOpenSocket|ECONNREFUSED|ENOTFOUND|EAI_|UNREACH/.test(code)) {
    const advice = "Check the address, and that the server is running.";
    return new ProviderError("unreachable", `Cannot connect to ${origin} (${code}). ${advice}`, { cause });
  }
  return new ProviderError("network", `The connection to ${origin} failed: ${code || messageOf(cause)}.`, { cause });
}

/** Classifies the failure of a credential chain. An outage of the token service passes, and is no lack of keys. */
export function credentialsError(service: string, advice: string, cause: unknown): ProviderError {
  const said = oneLine(messageOf(cause), 200);
  const { status, statusCode, $metadata }: JsonObject = isObject(cause) ? cause : {};
  const answered = Number(status ?? statusCode ?? (isObject($metadata) ? $metadata.httpStatusCode : undefined));
  const outage =
    /ECONN|ETIMEDOUT|EAI_AGAIN|ConnectionRefused|Unable to connect|Throttling|ServiceUnavailable|IDPCommunication/;
  if (answered >= 500 || answered === 429 || outage.test(`${errorCode(cause)} ${String(cause)}`)) {
    return new ProviderError("server", `The token service for ${service} failed: ${said}`, { cause });
  }
  return new ProviderError("auth", `No credentials for ${service}. ${advice} (${said})`, { cause });
}
