import { ProviderError } from "../src/core/errors.ts";
import type { CredentialSource } from "../src/core/provider.ts";
import { userHome } from "../src/util/folders.ts";
import { oneLine, printable } from "../src/util/text.ts";
import type { Env } from "../src/util/types.ts";
import { byIdentity } from "./memo.ts";

const TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 64 * 1024;

/** By command, so that the jobs of a batch share one token. */
const tokensFor = byIdentity((_env: Env) => new Map<string, Promise<string>>());

async function fetchToken(command: string, env: Env): Promise<string> {
  // It runs outside the sandbox, so not in a folder that the model can write to.
  const child = Bun.spawn(["/bin/sh", "-c", command], {
    cwd: userHome(env),
    env,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
    maxBuffer: MAX_OUTPUT_BYTES,
    killSignal: "SIGKILL",
  });
  const [output, complaint, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  const token = output.trim();
  if (exitCode === 0 && /^[!-~]+$/.test(token)) return token;
  const problem =
    exitCode === 0 ? "must print one token and nothing else" : `failed (${child.signalCode ?? `exit ${exitCode}`})`;
  const said = printable(oneLine(complaint, 300));
  throw new ProviderError("auth", `The tokenCommand ${problem}${said ? `: ${said}` : "."}`);
}

/** Keeps the token that a shell command prints until a backend refuses it. `onToken` hears of each that is used. */
export function tokenCommand(command: string, env: Env, onToken: (token: string) => void): CredentialSource {
  const tokens = tokensFor(env);
  let used: Promise<string> | undefined;
  const invalidate = (): void => {
    // Another job may have replaced it already.
    if (tokens.get(command) === used) tokens.delete(command);
  };
  return {
    async current(): Promise<string> {
      tokens.set(command, (used = tokens.get(command) ?? fetchToken(command, env)));
      used.catch(invalidate);
      const token = await used;
      onToken(token);
      return token;
    },
    invalidate,
  };
}
