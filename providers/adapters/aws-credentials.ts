import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { parseKnownFiles } from "@smithy/core/config";
import { ProviderError } from "../../src/core/errors.ts";
import { messageOf } from "../../src/util/errors.ts";
import { oneLine } from "../../src/util/text.ts";

export interface AwsKeys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A chain keeps what it found until that expires. */
const chains = new Map<string | undefined, () => Promise<AwsKeys>>();

/** Keys from AWS's default chain, and the region that the profile names. */
export async function defaultAwsAccess(profile: string | undefined): Promise<{ keys: AwsKeys; region?: string }> {
  const chain = chains.get(profile) ?? defaultProvider({ profile });
  chains.set(profile, chain);
  try {
    return { keys: await chain(), region: (await parseKnownFiles({}))[profile ?? "default"]?.region };
  } catch (cause) {
    const advice = "Set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";
    throw new ProviderError("auth", `No credentials for Bedrock. ${advice} (${oneLine(messageOf(cause), 200)})`, {
      cause,
    });
  }
}
