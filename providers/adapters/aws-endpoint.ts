import { partition } from "@aws-sdk/core/client";
import {
  loadConfig,
  NODE_REGION_CONFIG_FILE_OPTIONS,
  NODE_REGION_CONFIG_OPTIONS,
  NODE_USE_DUALSTACK_ENDPOINT_CONFIG_OPTIONS,
  NODE_USE_FIPS_ENDPOINT_CONFIG_OPTIONS,
} from "@smithy/core/config";

const DEFAULT_REGION = "us-east-1";

export interface AwsEndpoint {
  region: string;
  baseUrl: string;
}

/** The SDKs' order: the variable for all services, the profile's entry for this service, then the profile's own. */
async function configuredUrl(profile: string | undefined): Promise<string | undefined> {
  const ignored = await loadConfig<string>(
    {
      environmentVariableSelector: (env) => env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS,
      configFileSelector: (own) => own.ignore_configured_endpoint_urls,
      default: "false",
    },
    { profile },
  )();
  if (ignored === "true") return undefined;
  return loadConfig<string | undefined>(
    {
      environmentVariableSelector: (env) => env.AWS_ENDPOINT_URL || undefined,
      configFileSelector: (own, file) =>
        file?.[`services.${own.services}`]?.["bedrock_runtime.endpoint_url"] ?? own.endpoint_url,
      default: undefined,
    },
    { profile },
  )();
}

async function regionalUrl(region: string, profile: string | undefined): Promise<string> {
  const fips = await loadConfig(NODE_USE_FIPS_ENDPOINT_CONFIG_OPTIONS, { profile })();
  const dualStack = await loadConfig(NODE_USE_DUALSTACK_ENDPOINT_CONFIG_OPTIONS, { profile })();
  const { dnsSuffix, dualStackDnsSuffix } = partition(region);
  return `https://bedrock-runtime${fips ? "-fips" : ""}.${region}.${dualStack ? dualStackDnsSuffix : dnsSuffix}`;
}

/** Fills in the region and address of Bedrock as AWS's own SDK would, from its variables and config files. */
export async function resolveAwsEndpoint(known: Partial<AwsEndpoint>, profile?: string): Promise<AwsEndpoint> {
  const files = { ...NODE_REGION_CONFIG_FILE_OPTIONS, profile };
  const region =
    known.region ?? (await loadConfig({ ...NODE_REGION_CONFIG_OPTIONS, default: DEFAULT_REGION }, files)());
  return { region, baseUrl: known.baseUrl ?? (await configuredUrl(profile)) ?? (await regionalUrl(region, profile)) };
}
