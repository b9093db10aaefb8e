import { createPrivateKeyJwtAuth } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import {
  auth,
  discoverOAuthServerInfo,
  extractWWWAuthenticateParams,
  isHttpsUrl,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from "@modelcontextprotocol/sdk/client/auth.js";
import { errorCode, messageOf } from "../../../util/errors.ts";
import { httpFetch, isLoopback, readWhole } from "../../../util/http.ts";
import type { Login, OAuthTarget } from "./logins.ts";

const REQUEST_TIMEOUT_MS = 15_000;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** What a server's 401 or 403 says about the login that it wants. */
export type Challenge = ReturnType<typeof extractWWWAuthenticateParams>;

export interface Browser {
  redirectUrl: string;
  state: string;
  /** Sends the person to the page, and gives the code that they come back with. */
  visit(page: URL): Promise<string>;
}

export function challengeOf(response: Response): Challenge | undefined {
  const challenge = extractWWWAuthenticateParams(response);
  return response.status === 401 || (response.status === 403 && challenge.error === "insufficient_scope")
    ? challenge
    : undefined;
}

export function joinScopes(...scopes: (string | undefined)[]): string | undefined {
  return [...new Set(scopes.flatMap((scope) => scope?.match(/\S+/g) ?? []))].join(" ") || undefined;
}

/** Credentials never travel in the clear, and a remote server cannot point phi at this machine. */
export function assertSafeAddress(address: string | URL, { url: server }: OAuthTarget): void {
  const { protocol, origin } = new URL(address);
  if (isLoopback(address) ? isLoopback(server) && /^https?:$/.test(protocol) : protocol === "https:") return;
  throw new Error(
    `its login would go to ${origin === "null" ? protocol : origin}, which is not a remote https address`,
  );
}

/** For the authorization server, which gets none of the headers that are meant for the MCP server. */
export async function oauthFetch(target: OAuthTarget, url: string | URL, init?: RequestInit): Promise<Response> {
  assertSafeAddress(url, target);
  const response = await httpFetch(url, {
    ...init,
    redirect: "manual",
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  return new Response(await readWhole(response, MAX_ANSWER_BYTES), response);
}

/** Keeps what the SDK learns in `login`. A secret from the config stays there, and is not stored a second time. */
function providerFor({ oauth }: OAuthTarget, login: Login, redirectUrl: string | undefined): OAuthClientProvider {
  const { clientId, clientSecret, privateKey, algorithm = "RS256", issuer } = oauth;
  const isDocument = clientId !== undefined && isHttpsUrl(clientId) && !clientSecret && !privateKey;
  const registered = clientId && !isDocument ? { client_id: clientId, client_secret: clientSecret } : undefined;
  let verifier = "";
  return {
    redirectUrl,
    clientMetadataUrl: isDocument ? clientId : undefined,
    clientMetadata: {
      client_name: "phi",
      redirect_uris: redirectUrl ? [redirectUrl] : [],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    addClientAuthentication:
      clientId && privateKey
        ? createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg: algorithm })
        : undefined,
    clientInformation: () => (registered ? { ...registered, issuer: issuer ?? login.tokens?.issuer } : login.client),
    saveClientInformation: registered ? undefined : (client) => void (login.client = client),
    tokens: () => login.tokens,
    saveTokens: (tokens) => void (login.tokens = tokens),
    invalidateCredentials: () => void (login.tokens = undefined),
    saveCodeVerifier: (given) => void (verifier = given),
    codeVerifier: () => verifier,
    redirectToAuthorization(): void {},
  };
}

function optionsFor(target: OAuthTarget, { resourceMetadataUrl, scope }: Challenge): Parameters<typeof auth>[1] {
  return { serverUrl: target.url, resourceMetadataUrl, scope, fetchFn: (url, init) => oauthFetch(target, url, init) };
}

/** Has a person log in. */
export async function logInWithBrowser(target: OAuthTarget, challenge: Challenge, browser: Browser): Promise<Login> {
  const login: Login = {};
  const options = optionsFor(target, challenge);
  let authorizationCode: string | undefined;
  const provider: OAuthClientProvider = {
    ...providerFor(target, login, browser.redirectUrl),
    ...rememberedDiscovery(),
    state: () => browser.state,
    async redirectToAuthorization(page) {
      assertSafeAddress(page, target);
      authorizationCode = await browser.visit(page);
    },
  };
  await auth(provider, options);
  await auth(provider, { ...options, authorizationCode });
  return login;
}

/** The code goes to the authorization server that issued it, whichever one the MCP server names by then. */
function rememberedDiscovery(): Pick<OAuthClientProvider, "discoveryState" | "saveDiscoveryState"> {
  let found: OAuthDiscoveryState | undefined;
  return { discoveryState: () => found, saveDiscoveryState: (state) => void (found = state) };
}

/** Renews the tokens in `login`. False if that takes a new login, and a throw if it may work another time. */
export async function refresh(target: OAuthTarget, challenge: Challenge, login: Login): Promise<boolean> {
  const provider = { ...providerFor(target, login, "http://127.0.0.1/callback"), saveClientInformation: undefined };
  // The SDK takes an outage for a reason to log in again.
  let outage: string | undefined;
  async function fetchFn(url: string | URL, init?: RequestInit): Promise<Response> {
    try {
      const response = await oauthFetch(target, url, init);
      if (response.status >= 500 || response.status === 429) outage = `it answered with HTTP ${response.status}`;
      return response;
    } catch (error) {
      outage = errorCode(error) ?? messageOf(error);
      throw error;
    }
  }
  const result = await auth(provider, { ...optionsFor(target, challenge), fetchFn }).catch(() => undefined);
  if (result !== "AUTHORIZED" && outage) throw new Error(`its authorization server failed: ${outage}`);
  return result === "AUTHORIZED";
}

/** The client credentials grant. */
export async function logInAsMachine(target: OAuthTarget, challenge: Challenge): Promise<Login> {
  const { clientId, clientSecret, privateKey, issuer, scope = challenge.scope } = target.oauth;
  if (!clientId || !(clientSecret || privateKey)) {
    throw new Error("oauth needs a clientId, and a clientSecret or privateKey");
  }
  const options = optionsFor(target, challenge);
  if (!issuer) {
    const { authorizationServerUrl } = await discoverOAuthServerInfo(target.url, options);
    throw new Error(`set oauth.issuer to the server that may be sent the secret. It names ${authorizationServerUrl}`);
  }
  const login: Login = {};
  const prepareTokenRequest = (): URLSearchParams =>
    new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) });
  await auth({ ...providerFor(target, login, undefined), prepareTokenRequest }, options);
  return login;
}
