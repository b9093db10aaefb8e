import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { isObject } from "../../src/util/types.ts";
import { credentialsError } from "../wire/errors.ts";

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A chain keeps what it found until that expires. */
const chains = new Map<string | undefined, () => Promise<AwsKeys>>();

function chainFor(profile: string | undefined): () => Promise<AwsKeys> {
  // The SSO provider's own error drops the status of the request that failed, which only the log is told of.
  let failedRequest: unknown;
  const onError = (entry: unknown): void => void (failedRequest = isObject(entry) ? entry.error : undefined);
  // With no logger, the chain would warn on the console when a profile wins over keys in the environment.
  const logger = { debug() {}, info() {}, warn() {}, error: onError };
  const chain = defaultProvider({ profile, logger, clientConfig: { logger } });
  return () =>
    chain().catch((error: unknown) => {
      const cause = failedRequest ?? error;
      failedRequest = undefined;
      const advice = "Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";
      throw credentialsError("Bedrock", advice, cause);
    });
}

/** Keys from AWS's default chain. */
export function defaultAwsKeys(profile: string | undefined): Promise<AwsKeys> {
  return chains.getOrInsertComputed(profile, chainFor)();
}
