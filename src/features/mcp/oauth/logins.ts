import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import type { OAuthSettings } from "../../../mcp/config.ts";
import { writeDurably } from "../../../util/atomic-write.ts";
import { orUndefined } from "../../../util/errors.ts";
import { phiHome } from "../../../util/folders.ts";
import { waitForLock } from "../../../util/lock.ts";
import { type Env, parseObject } from "../../../util/types.ts";

/** Longer than a refresh may take. */
const LOCK_WAIT_MS = 60_000;

/** A server that may want a login. */
export interface OAuthTarget {
  name: string;
  url: string;
  oauth: OAuthSettings;
  env: Env;
  onSecret(secret: string): void;
}

/** The SDK stamps the client and the tokens with their issuer, and shows them to no other. */
export interface Login {
  client?: OAuthClientInformationMixed;
  tokens?: OAuthTokens;
  /** What the server has asked for beyond what the tokens allow. The next login asks for it. */
  wantedScope?: string;
}

/** The login of one server. It is filed by URL: a project can give any server a name that the user has logged in to. */
export class LoginFile {
  readonly #path: string;
  readonly #target: OAuthTarget;

  constructor(target: OAuthTarget) {
    this.#target = target;
    this.#path = join(phiHome(target.env), "mcp-logins", `${Bun.SHA256.hash(target.url, "hex")}.json`);
  }

  get exists(): boolean {
    return existsSync(this.#path);
  }

  /** A damaged file is no login, and the next one replaces it. */
  read(): Login {
    const login: Login = orUndefined(() => parseObject(readFileSync(this.#path, "utf8"))) ?? {};
    maskLogin(login, this.#target);
    return login;
  }

  /** A refresh token may be good for one use only, so jobs that run at once take turns to change the file. */
  async update(change: (login: Login) => Promise<void> | void): Promise<Login> {
    using lock = await waitForLock(`${this.#path}.lock`, LOCK_WAIT_MS, 0o700);
    if (!lock) throw new Error("another process is changing its login");
    const login = this.read();
    try {
      await change(login);
    } finally {
      maskLogin(login, this.#target);
      if (login.tokens || login.wantedScope) await writeDurably(this.#path, JSON.stringify(login), { mode: 0o600 });
      else rmSync(this.#path, { force: true });
    }
    return login;
  }
}

export function maskLogin({ client, tokens }: Login, target: OAuthTarget): void {
  for (const secret of [client?.client_secret, tokens?.access_token, tokens?.refresh_token, tokens?.id_token]) {
    if (secret) target.onSecret(secret);
  }
}
