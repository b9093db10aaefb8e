/**
 * A scripted model on loopback that is as strict as the real services. It speaks every protocol, chosen by path, and
 * refuses in the vendor's own error shape whatever that vendor refuses.
 *
 *     await using server = modelServer([
 *       call("read", { path: "a.txt" }),
 *       fail(429, { headers: { "retry-after": "0" } }),
 *       (request) => say(`It says ${request.lastResult}`),
 *     ]);
 *     // Run phi with the variables of `server.env()`, or give `server.url` to a client, and then:
 *     expect(server.requests[1].messages.at(-1)).toMatchObject({ role: "tool", isError: false });
 *
 * A script is a list of steps, one for each request, or a single `(request, index) => step`, which may be async. The
 * steps are `say`, `call`, `reply` and `fail`, and the faults `failMidStream`, `closeEarly`, `reset` and `stall`: see
 * script.ts. For what a request holds, see request.ts.
 *
 * Disposing of the server throws if it rejected a request, so no test passes on one that a real service would refuse.
 * In one respect it is stricter: reasoning under a changed prefix is refused even where the service would quietly
 * discard it.
 */
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { ApiProtocol } from "../../../src/core/provider.ts";
import { messageOf } from "../../../src/util/errors.ts";
import type { Protocol } from "./protocol.ts";
import { protocolAt, PROTOCOLS } from "./protocols/index.ts";
import { type ModelRequest, splitTerms, type WireRequest } from "./request.ts";
import { buffersArguments, completeReply, inputTokens, Responder } from "./respond.ts";
import { checkConversation, demand, parseBody, Refusal } from "./rules.ts";
import type { Reply, Script, Step, Tokens } from "./script.ts";
import { type Account, asksForFlex, refusalOf } from "./account.ts";
import { prefixHashes } from "./signatures.ts";
import { PromptCache } from "./prompt-cache.ts";
import type { JsonObject } from "../../../src/util/types.ts";

export { API_KEY } from "./protocol.ts";
export { AWS_KEYS } from "./protocols/sigv4.ts";
export type { ModelRequest } from "./request.ts";
export { REQUEST_ID } from "./respond.ts";
export { call, closeEarly, fail, failMidStream, reply, reset, say, stall } from "./script.ts";

export const PROTOCOL_NAMES: ApiProtocol[] = PROTOCOLS.map(({ name }) => name);

export interface ModelServerOptions {
  /** In tokens of four bytes. A larger request gets the vendor's overflow error and uses up no step. */
  contextWindow?: number;
  /** The only key to accept. By default any will do, and Chat Completions needs none. SigV4 takes `AWS_KEYS` alone. */
  apiKey?: string;
  /** A request that the account cannot have gets the vendor's refusal and uses up no step. */
  account?: Account;
  /** Counts the input as the vendors' prompt caches would. A reply then begins only after `latencyMs`. */
  cache?: { lifetimeMs?: number; latencyMs?: number };
  /** The test provokes rejections on purpose, so disposing does not throw. */
  expectRejections?: boolean;
}

export interface ModelServer extends AsyncDisposable {
  /** The origin, with no path. */
  url: string;
  /** Those that reached the script, in order. */
  requests: ModelRequest[];
  /** Those that were over `contextWindow`. */
  overflows: ModelRequest[];
  /** Those that the `account` refused. */
  refused: ModelRequest[];
  /** What each reply reported. */
  usages: Tokens[];
  /** Requests that broke a rule, came after the script's end or made a step throw. */
  rejections: { status: number; message: string; path: string; raw: string }[];
  /** The variables that point `phi run` at this server: model, dummy key and base URL. */
  env(protocol?: ApiProtocol): Record<string, string>;
}

export function modelServer(script: Script, options: ModelServerOptions = {}): ModelServer {
  const { contextWindow = Infinity, apiKey, expectRejections } = options;
  const requests: ModelRequest[] = [];
  const overflows: ModelRequest[] = [];
  const refused: ModelRequest[] = [];
  const usages: Tokens[] = [];
  const cache = options.cache && new PromptCache(options.cache.lifetimeMs);
  const rejections: ModelServer["rejections"] = [];

  async function nextStep(request: ModelRequest, protocol: Protocol): Promise<Step> {
    const tokens = inputTokens(request);
    if (tokens > contextWindow) {
      overflows.push(request);
      return { failure: { status: 400, ...protocol.overflow(tokens, contextWindow) } };
    }
    const failure = options.account && refusalOf(request, options.account);
    if (failure) {
      refused.push(request);
      return { failure };
    }
    const index = requests.push(request) - 1;
    const step = typeof script === "function" ? script : script[index];
    demand(step, `The script has no step for request ${index + 1}`);
    return typeof step === "function" ? step(request, index) : step;
  }

  async function billed(reply: Reply, request: ModelRequest): Promise<Reply> {
    const tier = reply.tier ?? (asksForFlex(request) ? "flex" : undefined);
    const cached = cache?.lookUp(request.model, request.body as JsonObject);
    if (!cached) return { ...reply, tier };
    await Bun.sleep(options.cache?.latencyMs ?? 0);
    cached.write();
    return { ...reply, tier, usage: { ...cached.usage, ...reply.usage } };
  }

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const wire = await receive(incoming);
    const protocol = incoming.method === "POST" ? protocolAt(wire.path) : undefined;
    if (!protocol) return void response.writeHead(404).end();
    const responder = new Responder(response, protocol);
    try {
      protocol.authenticate(wire, apiKey);
      const request = readRequest({ ...wire, body: parseBody(wire.raw) }, protocol);
      const step = await nextStep(request, protocol);
      if ("failure" in step) return responder.fail(step.failure);
      const answer = completeReply(await billed(step.reply, request), request, protocol);
      if (answer.usage) usages.push(answer.usage);
      await responder.stream(answer, step.reply, buffersArguments(request));
    } catch (error) {
      const failure = { status: error instanceof Refusal ? error.status : 400, message: messageOf(error) };
      rejections.push({ ...failure, path: wire.path, raw: wire.raw });
      responder.fail(failure);
    }
  }

  // A client that is killed while it sends leaves nobody to answer.
  const server = createServer((incoming, response) => void handle(incoming, response).catch(() => response.destroy()));
  server.keepAliveTimeout = 0;
  server.listen(0, "127.0.0.1");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    requests,
    overflows,
    refused,
    usages,
    rejections,
    env(name = "anthropic-messages") {
      const protocol = PROTOCOLS.find((each) => each.name === name);
      if (!protocol) throw new Error(`The model server has no protocol ${name}`);
      return protocol.env(url);
    },
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
      if (rejections.length === 0 || expectRejections) return;
      throw new Error(
        `The model server rejected:\n${rejections.map((each) => `${each.path}: ${each.message}`).join("\n")}`,
      );
    },
  };
}

async function receive(incoming: IncomingMessage): Promise<WireRequest> {
  const bytes = await buffer(incoming);
  const headers = Object.fromEntries(Object.entries(incoming.headers).map(([name, value]) => [name, String(value)]));
  return { path: incoming.url ?? "", headers, body: undefined, raw: bytes.toString(), bytes: bytes.length };
}

function readRequest(wire: WireRequest, protocol: Protocol): ModelRequest {
  const conversation = protocol.read(wire);
  checkConversation(conversation);
  const prefix = prefixHashes(conversation).at(-1);
  const lastResult = conversation.messages.findLast(({ role }) => role === "tool")?.text;
  return {
    ...wire,
    ...conversation,
    ...splitTerms(conversation.messages),
    protocol: protocol.name,
    lastResult,
    prefix,
  };
}
