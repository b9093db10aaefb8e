import { messageOf } from "../core/errors.ts";
import { textBlock } from "../core/messages.ts";
import { errorResult, MAX_RESULT_BYTES, type ToolResult } from "../core/tool.ts";
import { decodeText } from "../core/text.ts";
import { type Credentials, withoutSecrets } from "./credentials.ts";
import { type Outgoing, readUpTo, send } from "./send.ts";

const TRUNCATED = "... [truncated]";

interface CallOptions {
  credentials: Credentials;
  maxResponseBytes?: number;
  signal: AbortSignal;
}

async function bodyText(response: Response, maxBytes: number, credentials: Credentials): Promise<string> {
  // Reading on past the cut lets a secret that lies across it be masked whole.
  const maxRead = maxBytes + Buffer.byteLength(credentials.secrets[0] ?? "");
  const read = await readUpTo(response, maxRead);
  if (read.includes(0)) return `[binary data of type ${response.headers.get("content-type") ?? "unknown"}]`;
  const masked = Buffer.from(withoutSecrets(decodeText(read), credentials));
  if (read.length <= maxRead && masked.length <= maxBytes) return masked.toString();
  // In stream mode the decoder holds back a character that the cut left unfinished.
  return new TextDecoder().decode(masked.subarray(0, maxBytes), { stream: true }) + TRUNCATED;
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
    const head = withoutSecrets(`${asked} → ${status}${note}\n\n`, credentials);
    const room = maxResponseBytes ?? Math.max(MAX_RESULT_BYTES - Buffer.byteLength(head + TRUNCATED), 0);
    const text = head + (await bodyText(response, room, credentials));
    return { content: [textBlock(text)], isError: status >= 400 || Boolean(elsewhere), details: { status } };
  } catch (error) {
    signal.throwIfAborted();
    return errorResult(withoutSecrets(`${asked} failed: ${messageOf(error)}`, credentials));
  }
}
