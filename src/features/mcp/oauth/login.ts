import type { Cli } from "../../../command/cli.ts";
import type { Authorizer } from "../../../mcp/config.ts";
import type { Settings } from "../../../settings/index.ts";
import { messageOf, UsageError } from "../../../util/errors.ts";
import { didYouMean } from "../../../util/validation.ts";
import { oauthTarget, prepareMcpServer, type ResolvedServer } from "../prepare.ts";
import { Probe } from "../probe.ts";
import { configuredMcpServers } from "../servers.ts";
import { authorizer, cannotLogIn } from "./authorizer.ts";
import { openBrowser } from "./browser.ts";
import { assertSafeAddress, type Challenge, challengeOf, joinScopes, logInWithBrowser } from "./flow.ts";
import { LoginFile, type OAuthTarget } from "./logins.ts";

async function serverNamed(
  name: string,
  settings: Settings,
  cli: Cli,
): Promise<{ probe: Probe; server: ResolvedServer; target: OAuthTarget }> {
  const servers = await configuredMcpServers(settings, cli.signal);
  const entry = Object.hasOwn(servers, name) ? servers[name] : undefined;
  if (!entry) {
    throw new UsageError(
      `No MCP server is named ${name}.${didYouMean(name, Object.keys(servers)) || " Add it with phi mcp add."}`,
    );
  }
  const probe = new Probe(settings, cli);
  const server = await prepareMcpServer(name, entry, probe);
  const target = oauthTarget(server, probe);
  if (!target) throw new UsageError(`${name} takes no login: it is a command, or has an Authorization header.`);
  return { probe, server, target };
}

/** Connects with no token, to hear what the server wants. One that refuses only calls says nothing yet. */
async function askForChallenge(probe: Probe, server: ResolvedServer): Promise<Challenge> {
  let challenge: Challenge | undefined;
  const authorize: Authorizer = async (send) => {
    const response = await send();
    challenge ??= challengeOf(response);
    return response;
  };
  await probe.toolsOf({ ...server, authorize }).catch((error: unknown) => {
    if (!challenge) throw error;
  });
  return challenge ?? {};
}

/** Returns the tools that the server offers to the new login. */
export async function logIn(name: string, settings: Settings, cli: Cli): Promise<string[]> {
  const { probe, server, target } = await serverNamed(name, settings, cli);
  if (target.oauth.grant === "client_credentials") {
    throw new UsageError(`${name} logs in by itself, with its client credentials. Try it with phi mcp list.`);
  }
  const challenge = await askForChallenge(probe, server);
  const file = new LoginFile(target);
  const scope = joinScopes(target.oauth.scope ?? challenge.scope, file.read().wantedScope);
  try {
    assertSafeAddress(target.url, target);
    await using browser = openBrowser(cli, target.oauth.callbackPort);
    const { client, tokens } = await logInWithBrowser(target, { ...challenge, scope }, browser);
    await file.update((login) => void Object.assign(login, { client, tokens }));
  } catch (error) {
    cli.signal.throwIfAborted();
    throw cannotLogIn(target, probe.safety.mask(messageOf(error) || String(error)));
  }
  return probe.toolsOf({ ...server, authorize: authorizer(target) });
}

/** False if there was no login. */
export async function logOut(name: string, settings: Settings, cli: Cli): Promise<boolean> {
  const file = new LoginFile((await serverNamed(name, settings, cli)).target);
  if (!file.exists) return false;
  await file.update((login) => void Object.assign(login, { tokens: undefined, wantedScope: undefined }));
  return true;
}
