import { createBunRedisClient, type IRedisClient } from "bullmq";
import { untilAborted } from "../../../util/async.ts";
import { errorCode, messageOf, PhiError, UsageError } from "../../../util/errors.ts";

const CONNECT_TIMEOUT_MS = 5000;

export interface QueueConnection extends Disposable {
  client: IRedisClient;
  /** From the URL's fragment, so that several fleets can share a server. */
  name: string;
  /** The URL without its login. */
  shown: string;
}

/** Throws within seconds unless the server is there and lets us in. After that, BullMQ reconnects by itself. */
export async function connectQueue(address: string, signal: AbortSignal): Promise<QueueConnection> {
  const url = URL.parse(address.trim());
  // The value is not echoed, as it may hold a password. One with a stray "/" or "#" would pass for part of the path.
  if (
    !url ||
    !/^(?:rediss?|valkeys?|redis\+unix):$/.test(url.protocol) ||
    !/^(?:#[\w-]+)?$/.test(url.hash) ||
    url.pathname.includes("@") ||
    url.search
  ) {
    throw new UsageError("--queue: expected a URL such as redis://:PASSWORD@HOST:6379, with the password URL-encoded.");
  }
  const name = url.hash.slice(1) || "phi";
  url.hash = "";
  const shown = `${url.protocol}//${url.host}${url.pathname}`;

  const raw = new Bun.RedisClient(url.href, { autoReconnect: false, connectionTimeout: CONNECT_TIMEOUT_MS });
  try {
    const answered = raw.connect().then(() => raw.ping());
    await untilAborted(answered, AbortSignal.any([signal, AbortSignal.timeout(CONNECT_TIMEOUT_MS)]));
  } catch (error) {
    raw.close();
    signal.throwIfAborted();
    const refused =
      errorCode(error) === "ERR_REDIS_AUTHENTICATION_FAILED" || /^(?:NOAUTH|WRONGPASS)/.test(messageOf(error));
    const problem = refused
      ? `The queue at ${shown} refused the login. Check the user and password in its URL.`
      : `Cannot reach the queue at ${shown} (${messageOf(error)}). Check the URL, and that Redis or Valkey runs there.`;
    throw new PhiError("queue", problem, { cause: error });
  }
  const client = createBunRedisClient(raw);
  // BullMQ passes each error on while it is open; an emitter without a listener would throw.
  client.on("error", () => {});
  return { client, name, shown, [Symbol.dispose]: () => client.disconnect() };
}
