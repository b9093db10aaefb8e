import { agent, type ClientCapabilities, type InitializeResponse, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import type { JobEnvironment } from "../../job/feature.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import { untilAborted } from "../../util/async.ts";
import { VERSION } from "../../util/version.ts";
import { requestError } from "./errors.ts";
import { Sessions } from "./sessions.ts";
import { type Channel, messageStream } from "./stream.ts";

const ABOUT: InitializeResponse = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: "phi", version: VERSION },
  authMethods: [],
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true, sse: true },
    sessionCapabilities: { list: {}, resume: {}, close: {}, additionalDirectories: {} },
  },
};

export interface AcpOptions extends Channel {
  /** They bind every session. */
  flags: SettingsLayer;
  environment: JobEnvironment & { signal: AbortSignal };
}

/** The SDK would answer any other error with "Internal error", and leave its message where no editor shows it. */
function explained<Context, Answer>(
  handler: (context: Context) => Promise<Answer>,
): (context: Context) => Promise<Answer> {
  return (context) =>
    handler(context).catch((error: unknown) => {
      throw requestError(error);
    });
}

/** Serves one client, until it goes away or the signal fires. By then every session is stored and closed. */
export async function serveAcp({ flags, environment, ...channel }: AcpOptions): Promise<void> {
  let capabilities: ClientCapabilities = {};
  const gone = new AbortController();
  const signal = AbortSignal.any([environment.signal, gone.signal]);
  const sessions: Sessions = new Sessions(flags, { ...environment, signal }, () => ({
    client: connection.client,
    capabilities,
  }));

  const connection = agent({ name: "phi" })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.clientCapabilities ?? {};
      return ABOUT;
    })
    .onRequest(
      "session/new",
      explained(async ({ params }) => {
        const session = await sessions.open(params);
        return { sessionId: session.id, ...(await session.greet()) };
      }),
    )
    .onRequest(
      "session/load",
      explained(async ({ params }) => {
        const session = await sessions.open(params);
        await session.replay();
        return session.greet();
      }),
    )
    .onRequest(
      "session/resume",
      explained(async ({ params }) => (await sessions.open(params)).greet()),
    )
    .onRequest(
      "session/list",
      explained(({ params }) => sessions.list(params)),
    )
    .onRequest(
      "session/close",
      explained(({ params }) => sessions.close(params.sessionId)),
    )
    .onRequest(
      "session/prompt",
      explained(async ({ params, signal: cancelled }) =>
        sessions.get(params.sessionId).prompt(params.prompt, cancelled),
      ),
    )
    .onRequest(
      "session/set_mode",
      explained(async ({ params }) => void (await sessions.get(params.sessionId).configure("mode", params.modeId))),
    )
    .onRequest(
      "session/set_config_option",
      explained(async ({ params }) => sessions.get(params.sessionId).configure(params.configId, String(params.value))),
    )
    .onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId).cancel())
    .connect(messageStream(channel));

  await untilAborted(connection.closed, signal).catch(() => {});
  gone.abort();
  await sessions.closeAll();
}
