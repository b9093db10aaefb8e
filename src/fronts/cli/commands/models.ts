import { BACKENDS } from "../../../../providers/backends.ts";
import { catalog } from "../../../../providers/catalog/index.ts";
import { builtIn, firstSet } from "../../../../providers/model.ts";
import { command, JSON_FLAG } from "../../../command/command.ts";
import type { ModelConfig } from "../../../core/provider.ts";
import { formatTable } from "../../../render/table.ts";
import { CONFIG_SETTINGS } from "../../../settings/core.ts";
import type { Settings } from "../../../settings/index.ts";
import type { ProviderEntry } from "../../../settings/providers.ts";
import { UsageError } from "../../../util/errors.ts";
import { formatTokens } from "../../../util/text.ts";
import type { Env } from "../../../util/types.ts";
import { didYouMean } from "../../../util/validation.ts";

/** Variables that give a cloud's credential chain something to go on. The chain itself is not run. */
const CHAIN_VARIABLES: Readonly<Record<string, readonly string[]>> = {
  bedrock: ["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"],
  vertex: ["GOOGLE_APPLICATION_CREDENTIALS"],
};

interface BackendStatus {
  name: string;
  api: string;
  keyVariables: readonly string[];
  needsKey: boolean;
  /** The variable that is set, or `config`. Never the value. */
  credentials: string | null;
  defaultModel: string | null;
}

type ListedModel = { name: string } & Partial<ModelConfig>;

function statusOf(name: string, entry: ProviderEntry | undefined, env: Env): BackendStatus {
  const { api = "openai-completions", keyVariables = [], keyOptional, defaultModel } = builtIn(name) ?? {};
  const variable = firstSet([...keyVariables, ...(CHAIN_VARIABLES[name] ?? [])], env);
  return {
    name,
    api: entry?.api ?? api,
    keyVariables,
    needsKey: keyVariables.length > 0 && !keyOptional,
    credentials: variable ?? (entry?.apiKey || entry?.tokenCommand ? "config" : null),
    defaultModel: defaultModel ?? null,
  };
}

/** The table's models and the config's, with what the config says of them. */
function withConfigured(listed: readonly ListedModel[], providers: Settings["providers"]): ListedModel[] {
  const models = new Map(listed.map((model) => [model.name, model]));
  for (const [backend, entry] of Object.entries(providers)) {
    const inTable = listed.flatMap(({ name }) =>
      name.startsWith(`${backend}/`) ? [name.slice(backend.length + 1)] : [],
    );
    for (const id of [...inTable, ...Object.keys(entry.models ?? {})]) {
      const name = `${backend}/${id}`;
      const { contextWindow, maxOutputTokens, images, thinkingLevels, cost } = {
        ...models.get(name),
        ...entry,
        ...entry.models?.[id],
      };
      models.set(name, { name, contextWindow, maxOutputTokens, images, thinkingLevels, cost });
    }
  }
  return [...models.values()];
}

function modelTable(models: readonly ListedModel[]): string {
  const tokens = (count?: number): string => (count ? formatTokens(count).replace(".0", "") : "-");
  const price = (usd?: number): string => (usd === undefined ? "unknown" : `$${Number(usd.toFixed(4))}`);
  const rows = models.map(({ name, contextWindow, maxOutputTokens, cost, images, thinkingLevels = [] }) => [
    name,
    tokens(contextWindow),
    tokens(maxOutputTokens),
    price(cost?.input),
    price(cost?.output),
    images ? "yes" : "",
    thinkingLevels.join(","),
  ]);
  return formatTable(["MODEL", "WINDOW", "OUTPUT", "IN/M", "OUT/M", "IMAGES", "THINKING"], rows);
}

function backendTable(backends: readonly BackendStatus[]): string {
  const rows = backends.map(({ name, api, keyVariables, needsKey, credentials, defaultModel }) => {
    const lacking = needsKey
      ? `no: set ${keyVariables.join(" or ")}`
      : name in CHAIN_VARIABLES
        ? "default chain"
        : "optional";
    return [name, api, credentials ? `yes: ${credentials}` : lacking, defaultModel ?? ""];
  });
  return formatTable(["BACKEND", "PROTOCOL", "CREDENTIALS", "DEFAULT MODEL"], rows);
}

export const modelsCommand = command({
  meta: { description: "List models with their prices, and the backends that have credentials" },
  example: "phi models\nphi models sonnet --json",
  args: { filter: { type: "positional", description: "A backend, or part of a model's name", required: false } },
  flags: { ...JSON_FLAG, ...CONFIG_SETTINGS },
  async run({
    args: { filter = "" },
    data: {
      cli,
      flags: { json, ...flags },
    },
  }): Promise<void> {
    const { providers } = await cli.enterSettings(flags);
    const { date, models: listed } = catalog();
    const names = [...new Set([...Object.keys(BACKENDS), ...Object.keys(providers)])];
    const wanted = filter.toLowerCase();
    const backend = names.find((name) => name.toLowerCase() === wanted);
    const models = withConfigured(listed, providers).filter(({ name }) =>
      backend ? name.startsWith(`${backend}/`) : name.toLowerCase().includes(wanted),
    );
    const backends = names
      .filter((name) => !filter || name === backend || models.some((model) => model.name.startsWith(`${name}/`)))
      .map((name) => statusOf(name, providers[name], cli.env));
    if (backends.length === 0) {
      throw new UsageError(`No backend or model matches "${filter}".${didYouMean(filter, names)}`);
    }
    if (json) return cli.printJson({ date, backends, models });
    const note = `Prices are USD per million tokens, as of ${date}. A model that is not listed runs too, at unknown cost.`;
    return cli.print([...(models.length > 0 ? [modelTable(models)] : []), backendTable(backends), note].join("\n\n"));
  },
});
