import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { credentialsError } from "../wire/errors.ts";

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A chain keeps what it found until that expires. */
const chains = new Map<string | undefined, () => Promise<AwsKeys>>();

/** The chain would warn on the console when a profile wins over keys in the environment. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Keys from AWS's default chain. */
export async function defaultAwsKeys(profile: string | undefined): Promise<AwsKeys> {
  try {
    return await chains.getOrInsertComputed(profile, () => defaultProvider({ profile, logger: SILENT }))();
  } catch (cause) {
    const advice = "Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";
    throw credentialsError("Bedrock", advice, cause);
  }
}
