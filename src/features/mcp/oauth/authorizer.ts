import type { Authorizer } from "../../../mcp/config.ts";
import { messageOf, PhiError } from "../../../util/errors.ts";
import { asSentence, oneLine, printable } from "../../../util/text.ts";
import { assertSafeAddress, type Challenge, challengeOf, joinScopes, logInAsMachine, refresh } from "./flow.ts";
import { type Login, LoginFile, maskLogin, type OAuthTarget } from "./logins.ts";

function loginNeeded({ name }: OAuthTarget, problem: string): PhiError {
  return new PhiError("mcp", `MCP server ${name} ${problem}. Run: phi mcp login ${name}`);
}

async function renewStored(target: OAuthTarget, challenge: Challenge, rejected?: string): Promise<Login> {
  const file = new LoginFile(target);
  if (!file.exists) throw loginNeeded(target, "needs a login, or a credential in its headers");
  return file.update(async (login) => {
    // Another job, or a new login, has been quicker.
    if (login.tokens && login.tokens.access_token !== rejected) return;
    if (challenge.error === "insufficient_scope") {
      login.wantedScope = joinScopes(login.wantedScope, login.tokens?.scope, challenge.scope);
      throw loginNeeded(
        target,
        `needs a login that allows more (${oneLine(printable(challenge.scope ?? "no scope is named"), 200)})`,
      );
    }
    if (!login.tokens?.refresh_token || !(await refresh(target, challenge, login))) {
      throw loginNeeded(target, "has a login that has expired");
    }
  });
}

/** Sends the server's token, and renews it when it is refused. It never opens a browser, so no job waits for one. */
export function authorizer(target: OAuthTarget): Authorizer {
  const isMachine = target.oauth.grant === "client_credentials";
  let token = isMachine ? undefined : new LoginFile(target).read().tokens?.access_token;
  let renewing: Promise<void> | undefined;

  async function renew(challenge: Challenge): Promise<void> {
    try {
      if (isMachine) assertSafeAddress(target.url, target);
      const login = await (isMachine ? logInAsMachine(target, challenge) : renewStored(target, challenge, token));
      maskLogin(login, target);
      token = login.tokens?.access_token;
    } catch (error) {
      throw error instanceof PhiError ? error : cannotLogIn(target, error);
    } finally {
      renewing = undefined;
    }
  }

  return async (send) => {
    const sent = token;
    const response = await send(sent);
    const challenge = challengeOf(response);
    if (!challenge) return response;
    await response.body?.cancel();
    if (token === sent) await (renewing ??= Promise.resolve(challenge).then(renew));
    return send(token);
  };
}

export function cannotLogIn({ name }: OAuthTarget, error: unknown): PhiError {
  // An OAuth error has no message unless the server describes it.
  const problem = oneLine(printable(messageOf(error) || String(error)), 400);
  return new PhiError("mcp", `Cannot log in to MCP server ${name}: ${asSentence(problem)}`, { cause: error });
}
