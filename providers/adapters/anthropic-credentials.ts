import { identityTokenFromFile, identityTokenFromValue } from "@anthropic-ai/sdk/lib/credentials/identity-token";
import { oidcFederationProvider } from "@anthropic-ai/sdk/lib/credentials/oidc-federation";
import { TokenCache } from "@anthropic-ai/sdk/lib/credentials/token-cache";
import type { CredentialSource } from "../../src/core/provider.ts";
import { httpFetch } from "../../src/util/http.ts";
import type { Env } from "../../src/util/types.ts";
import { byIdentity } from "../memo.ts";
import { credentialsError } from "../wire/errors.ts";

/** By address, so that the jobs of a batch share one token. */
const cachesFor = byIdentity((_env: Env) => new Map<string, TokenCache>());

/** Trades the identity token of a CI job or a cluster for a short-lived token of Anthropic's. */
export function federatedTokens(env: Env, baseUrl: string): CredentialSource {
  const { ANTHROPIC_IDENTITY_TOKEN_FILE: file, ANTHROPIC_IDENTITY_TOKEN: token = "" } = env;
  const exchange = oidcFederationProvider({
    identityTokenProvider: file ? identityTokenFromFile(file) : identityTokenFromValue(token),
    federationRuleId: env.ANTHROPIC_FEDERATION_RULE_ID ?? "",
    organizationId: env.ANTHROPIC_ORGANIZATION_ID ?? "",
    serviceAccountId: env.ANTHROPIC_SERVICE_ACCOUNT_ID,
    workspaceId: env.ANTHROPIC_WORKSPACE_ID,
    baseURL: baseUrl.replace(/(\/v1)?\/?$/, ""),
    fetch: httpFetch,
  });
  const cache = cachesFor(env).getOrInsertComputed(baseUrl, () => new TokenCache(exchange));
  return {
    current: () =>
      cache.getToken().catch((cause: unknown) => {
        throw credentialsError("Anthropic", "Check the federation rule and the identity token.", cause);
      }),
    invalidate: () => cache.invalidate(),
  };
}
