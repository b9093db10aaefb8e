import { textBlock } from "../../core/messages.ts";
import { errorResult, type ToolResult } from "../../core/tool.ts";
import { messageOf } from "../../util/errors.ts";
import { readUpTo } from "../../util/http.ts";
import { clip, decodeText, MAX_RESULT_BYTES } from "../../util/text.ts";
import type { Credentials } from "./credentials.ts";
import { type Outgoing, send } from "./send.ts";

const TRUNCATED = "... [truncated]";
/** Those that the next call may need: for paging, for what was made or started, for a conditional write, or for a wait. */
const USEFUL_HEADER =
  /^(?:link|etag|allow|retry-after|content-range|www-authenticate)$|location$|asyncoperation$|next|cursor|continuation|marker|pag(?:e|es|ination)\b|total|count$|has-more|rate-?limit-(?:remaining|reset)$/;
const MAX_HEADERS = 16;
const MAX_HEADER_LENGTH = 2048;

interface CallOptions {
  credentials: Credentials;
  maxResponseBytes?: number;
  signal: AbortSignal;
}

function headerLines({ headers }: Response): string[] {
  const useful = [...headers].filter(([name]) => USEFUL_HEADER.test(name));
  return useful.slice(0, MAX_HEADERS).map(([name, value]) => `${name}: ${clip(value, MAX_HEADER_LENGTH)}`);
}

async function bodyText(response: Response, maxBytes: number, { secrets }: Credentials): Promise<string> {
  const read = await readUpTo(response, maxBytes);
  if (read.includes(0)) return `[binary data of type ${response.headers.get("content-type") ?? "unknown"}]`;
  if (read.length <= maxBytes) return decodeText(read);
  // In stream mode the decoder holds back a character that the cut left unfinished.
  const start = new TextDecoder().decode(read.subarray(0, maxBytes), { stream: true });
  return secrets.maskStream().push(start) + TRUNCATED;
}

export async function callApi(
  request: Outgoing,
  { credentials, maxResponseBytes, signal }: CallOptions,
): Promise<ToolResult> {
  const asked = `${request.method} ${request.url.href}`;
  try {
    const response = await send(request, { credentials, signal });
    const { status } = response;
    const elsewhere = status >= 300 && status < 400 ? response.headers.get("location") : null;
    const note = elsewhere ? ` (the redirect to ${elsewhere} was not followed)` : "";
    const head = `${[`${asked} → ${status}${note}`, ...headerLines(response)].join("\n")}\n\n`;
    const room = maxResponseBytes ?? Math.max(MAX_RESULT_BYTES - Buffer.byteLength(head + TRUNCATED), 0);
    const text = credentials.secrets.mask(head + (await bodyText(response, room, credentials)));
    return { content: [textBlock(text)], isError: status >= 400 || Boolean(elsewhere), details: { status } };
  } catch (error) {
    signal.throwIfAborted();
    return errorResult(credentials.secrets.mask(`${asked} failed: ${messageOf(error)}`));
  }
}
