import * as z from "zod";
import type { Notice } from "../../core/events.ts";
import { anySignal, sleep } from "../../util/async.ts";
import { messageOf, orUndefined, PhiError } from "../../util/errors.ts";
import { httpFetch, readWhole } from "../../util/http.ts";
import { asSentence, decodeText, formatDuration, oneLine } from "../../util/text.ts";
import { isObject, type JsonObject, parseObject } from "../../util/types.ts";
import { describeIssues } from "../../util/validation.ts";
import { VERSION } from "../../util/version.ts";

const TIMEOUT_MS = 60_000;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
/** GitHub asks for a minute where it names no time. */
const DEFAULT_WAIT_MS = 60_000;
const MAX_WAIT_MS = 15 * 60_000;
const MAX_WAITS = 5;

export class ForgeError extends PhiError {
  override name = "ForgeError";
  /** Absent if there was no answer. */
  readonly status?: number;

  constructor(kind: "forge" | "rate_limit" | "server" | "network", message: string, status?: number) {
    super(kind, message);
    this.status = status;
  }
}

export interface ApiOptions {
  /** With no slash at its end. */
  url: string;
  token: string;
  signal: AbortSignal;
  notice(notice: Notice): void;
}

/** The REST API of GitHub, or of Gitea and Forgejo, which follow it in errors, limits and paging. */
export class Api {
  readonly options: ApiOptions;

  constructor(options: ApiOptions) {
    this.options = options;
  }

  /** `route` is a method and a path, such as `GET /user`. */
  async json<Value>(route: string, schema: z.ZodType<Value>, body?: JsonObject): Promise<Value> {
    return parsed(route, (await this.request(route, body)).text, schema);
  }

  /** Every page. Only the query of a link is followed, so the token goes to no other address. */
  async list<Item>(route: string, item: z.ZodType<Item>): Promise<Item[]> {
    const [path, first] = route.split("?");
    const items: Item[] = [];
    const asked = new Set<string>();
    for (let query = new URLSearchParams(first); ;) {
      if (asked.has(String(query))) {
        throw new ForgeError("forge", `The pages of ${path} link to each other in a circle.`);
      }
      asked.add(String(query));
      const { text, headers } = await this.request(`${path}?${query}`);
      const page = parsed(route, text, z.array(item).nullable()) ?? [];
      items.push(...page);
      const next = /<([^>]+)>; *rel="next"/.exec(headers.get("link") ?? "")?.[1];
      // Some of Gitea's lists give a count and no link.
      if (page.length === 0 || (!next && items.length >= Number(headers.get("x-total-count")))) return items;
      if (next) query = new URL(next, this.options.url).searchParams;
      else query.set("page", String(Number(query.get("page") ?? 1) + 1));
    }
  }

  /** Waits out a rate limit. Any other failure is thrown, since the request may have taken effect all the same. */
  async request(route: string, body?: JsonObject): Promise<{ text: string; headers: Headers }> {
    for (let waits = 0; ; waits++) {
      const { text, status, ok, headers } = await this.#send(route, body);
      if (ok) return { text, headers };
      const message = `${route.split("?")[0]} failed with ${status}: ${reasonIn(text)}`;
      const waitMs = rateLimitWait(status, headers, text);
      if (waitMs === undefined) throw new ForgeError(status >= 500 ? "server" : "forge", message, status);
      if (waitMs > MAX_WAIT_MS || waits >= MAX_WAITS) {
        throw new ForgeError("rate_limit", `${message} Try again in ${formatDuration(waitMs)}.`, status);
      }
      this.options.notice({ level: "warning", message: `Rate limited. Waiting ${formatDuration(waitMs)}.` });
      await sleep(waitMs, this.options.signal);
    }
  }

  async #send(
    route: string,
    body?: JsonObject,
  ): Promise<Pick<Response, "status" | "ok" | "headers"> & { text: string }> {
    const { url, token, signal } = this.options;
    const [method, path = ""] = route.split(" ");
    try {
      const response = await httpFetch(url + path, {
        method,
        headers: {
          authorization: `Bearer ${token}`,
          accept: "application/json",
          "content-type": "application/json",
          "user-agent": `phi/${VERSION}`,
        },
        body: body && JSON.stringify(body),
        signal: anySignal(signal, AbortSignal.timeout(TIMEOUT_MS)),
      });
      const { status, ok, headers } = response;
      return { status, ok, headers, text: decodeText(await readWhole(response, MAX_RESPONSE_BYTES)) };
    } catch (error) {
      signal.throwIfAborted();
      throw new ForgeError("network", `Cannot reach ${url}: ${asSentence(messageOf(error))}`);
    }
  }
}

function parsed<Value>(route: string, text: string, schema: z.ZodType<Value>): Value {
  const { data, error } = schema.safeParse(orUndefined((): unknown => JSON.parse(text)));
  if (error) {
    throw new ForgeError(
      "forge",
      `The answer to ${route} is not a forge's: ${describeIssues(error)}. Check --api-url.`,
    );
  }
  return data;
}

/** GitHub puts what was wrong with a request in `errors`, as text or as objects. */
function reasonIn(text: string): string {
  const { message = text, errors = [] } = parseObject(text) ?? {};
  const parts = [message, errors]
    .flat()
    .filter(Boolean)
    .map((part) => (isObject(part) ? (part.message ?? part) : part));
  return asSentence(
    oneLine(parts.map((part) => (typeof part === "string" ? part : JSON.stringify(part))).join(": "), 500),
  );
}

function rateLimitWait(status: number, headers: Headers, text: string): number | undefined {
  if (status !== 403 && status !== 429) return undefined;
  const after = headers.get("retry-after");
  if (after) {
    return /^\d+$/.test(after) ? Number(after) * 1000 : Math.max(Date.parse(after) - Date.now(), 0) || DEFAULT_WAIT_MS;
  }
  const reset = headers.get("x-ratelimit-remaining") === "0" && Number(headers.get("x-ratelimit-reset"));
  if (reset) return Math.max(reset * 1000 - Date.now(), 0) + 1000;
  return status === 429 || /rate limit/i.test(text) ? DEFAULT_WAIT_MS : undefined;
}
