import { Secrets } from "../../safety/secrets/secrets.ts";
import { UsageError } from "../../util/errors.ts";
import type { OpenApiAuth, OpenApiOptions } from "./options.ts";

const SECRET_HEADER = /auth|cookie|key|pass|secret|session|signature|token/;

/** What the user adds to requests. Any header may be a credential, so all are tied to the one origin. */
export interface Credentials {
  /** The origin that the user named, if any. */
  origin?: string;
  /** With names in lower case. */
  headers: Map<string, string>;
  query: Map<string, string>;
  /** To be masked in results, since an API may echo them. */
  secrets: Secrets;
  secretValues: string[];
}

function authHeader(auth: OpenApiAuth): [string, string] | undefined {
  if (auth.type === "bearer") return ["authorization", `Bearer ${auth.token.trim()}`];
  if (auth.type === "apiKey") return "header" in auth ? [auth.header, auth.value] : undefined;
  return ["authorization", `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString("base64")}`];
}

export function credentialsOf({ auth, headers: given = {} }: OpenApiOptions, origin?: string): Credentials {
  const fromAuth = auth && authHeader(auth);
  const headers = new Headers();
  for (const [name, value] of [...Object.entries(given), ...(fromAuth ? [fromAuth] : [])]) {
    try {
      headers.set(name, value);
    } catch {
      // The platform's own message would quote the value.
      throw new UsageError(`The API header ${JSON.stringify(name)} has a character that HTTP does not allow.`);
    }
  }
  const secretValues = [
    ...[...headers].filter(([name]) => SECRET_HEADER.test(name)).map(([, value]) => value.replace(/^\w+ +/, "")),
    ...(auth?.type === "apiKey" ? [auth.value] : auth?.type === "basic" ? [auth.password] : []),
  ];
  const secrets = new Secrets();
  for (const value of secretValues) secrets.add({ name: "API credential", value });
  return {
    origin,
    headers: new Map(headers),
    query: new Map(auth && "query" in auth ? [[auth.query, auth.value]] : []),
    secrets,
    secretValues,
  };
}
