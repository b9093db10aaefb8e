import { lstatSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod";
import { builtIn } from "../../providers/model.ts";
import { type ModelConfig, modelName } from "../core/provider.ts";
import { type Ceiling, isWider, MODES } from "../safety/permissions/permission-rules.ts";
import { matchesText } from "../safety/permissions/rule-syntax.ts";
import { onUserPath, UsageError } from "../util/errors.ts";
import { readUserText } from "../util/files.ts";
import { isLoopback } from "../util/http.ts";
import { asSentence } from "../util/text.ts";
import { describeIssues } from "../util/validation.ts";
import { parseYaml } from "../util/yaml.ts";
import type { SettingsLayer, SettingsSource } from "./index.ts";
import { fields } from "./providers.ts";
import { choice, dollars, httpUrl, text } from "./schemas.ts";
import { oneOrMany } from "./setting.ts";

const MACHINE_POLICY = "/etc/phi/policy.yaml";

/** What one policy file permits at most. An absent key sets no limit. */
export interface Policy extends Ceiling {
  allowHosts?: readonly string[];
  allowPorts?: readonly string[];
  deny?: readonly string[];
  backends?: readonly string[];
  baseUrls?: readonly string[];
  maxCost?: number;
}

function readPolicy(file: string): Policy {
  const list = oneOrMany(text());
  const schema = fields({
    ...{ mode: choice(MODES), network: z.boolean(), maxCost: dollars(), baseUrls: oneOrMany(httpUrl()) },
    ...{ allowHosts: list, allowPorts: list, allow: list, deny: list, backends: list },
  }).partial();
  const parsed = schema.safeParse(parseYaml(readUserText(file), file) ?? {});
  if (!parsed.success) throw new UsageError(`${file}: ${asSentence(describeIssues(parsed.error))}`);
  const policy: Policy = { file, ...parsed.data };
  if (policy.allowHosts) policy.network ??= false;
  if (policy.network !== false) return policy;
  // With no sandbox, nothing would keep commands off the network.
  const mode = policy.mode === "read-only" ? "read-only" : "workspace";
  return { allowHosts: [], allowPorts: [], ...policy, mode };
}

/** The machine's policy and that of `PHI_POLICY`. Both hold, and one that cannot be read stops phi. */
export function readPolicies({ env, cwd }: SettingsSource): Policy[] {
  const exists = onUserPath(`read ${MACHINE_POLICY}`, () => lstatSync(MACHINE_POLICY, { throwIfNoEntry: false }));
  return [...(exists ? [MACHINE_POLICY] : []), ...(env.PHI_POLICY ? [resolve(cwd, env.PHI_POLICY)] : [])].map(
    readPolicy,
  );
}

function refusal({ file }: Policy, what: string): UsageError {
  return new UsageError(`The policy in ${file} does not permit ${what}.`);
}

/** A host with a port asks for less than the host alone. */
function coversHost(listed: string, name: string): boolean {
  const spellings = [name, name.replace(/(?<=^[^:]+|\]):\d+$/, "")];
  return spellings.some((spelling) => matchesText(listed.toLowerCase(), spelling.toLowerCase()));
}

function assertPermitted(policy: Policy, given: SettingsLayer & { allowHosts?: readonly string[] }): void {
  const { mode, network, maxCost = Infinity, allowHosts, allowPorts, allow } = policy;
  const host = given.allowHosts?.find((name) => allowHosts?.every((listed) => !coversHost(listed, name)));
  const port = given.allowPorts?.find((range) => allowPorts?.includes(range) === false);
  const rule = given.allow?.find((one) => allow?.includes(one) === false);
  const excess = [
    mode && given.mode && isWider(given.mode, mode) && `--mode ${given.mode}: the widest is ${mode}`,
    network === false && given.network && "--network",
    host && `--allow-host ${host}`,
    port && `--allow-port ${port}`,
    rule && `the allow rule ${rule}`,
    (given.maxCost ?? 0) > maxCost && `--max-cost ${given.maxCost}: the most is ${maxCost}`,
  ].find(Boolean);
  if (excess) throw refusal(policy, excess);
}

/** Refuses a setting that asks for more than a policy permits, lowers the defaults that do, and adds the deny rules. */
export function withinPolicies<Given extends SettingsLayer>(given: Given, policies: readonly Policy[] = []): Given {
  if (policies.length === 0) return given;
  for (const policy of policies) assertPermitted(policy, given);
  const costs = policies.flatMap(({ maxCost }) => maxCost ?? []);
  return {
    ...given,
    mode: policies.some(({ mode }) => mode === "read-only") ? "read-only" : given.mode,
    maxCost: given.maxCost ?? (costs.length > 0 ? Math.min(...costs) : undefined),
    deny: [...new Set([...policies.flatMap(({ deny = [] }) => deny), ...(given.deny ?? [])])],
  };
}

function isBelow(address: string, base: string): boolean {
  const asFolder = (url: string): string => new URL(url).href.replace(/\/?$/, "/");
  return asFolder(address).startsWith(asFolder(base));
}

/** A backend's name alone would prove nothing, since `--base-url` can point it anywhere. */
export function assertModelPermitted(config: ModelConfig, policies: readonly Policy[] = []): void {
  const { provider, baseUrl } = config;
  for (const policy of policies) {
    const { backends, baseUrls } = policy;
    if (backends?.includes(provider) === false) {
      throw refusal(policy, `${modelName(config)}: its backends are ${backends.join(", ") || "none"}`);
    }
    if (!(backends || baseUrls) || !baseUrl || (backends && baseUrl === builtIn(provider)?.baseUrl)) continue;
    if (baseUrls ? baseUrls.some((base) => isBelow(baseUrl, base)) : isLoopback(baseUrl)) continue;
    throw refusal(policy, `a model at ${new URL(baseUrl).origin}, which its baseUrls do not list`);
  }
}
